package deploy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"example.com/rostrum/internal/testing/e2e/rig"
)

var roles = []string{"agent", "echo", "shell"}

// tools holds nats-server and mksecrets.
var tools string

func TestMain(m *testing.M) {
	var err error
	if tools, err = os.MkdirTemp("", "rostrum-deploy-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(tools)
	build := exec.Command("go", "build", "-buildvcs=false", "-o", tools, "./mksecrets", "github.com/nats-io/nats-server/v2")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	rig.Main(m)
}

// must is for errors in a test's own set-up.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(path ...string) string { return string(must(os.ReadFile(filepath.Join(path...)))) }

// documents decodes every YAML document in the files that match pattern.
func documents[T any](t *testing.T, pattern string) (all []T) {
	t.Helper()
	for _, file := range must(filepath.Glob(pattern)) {
		for decoder := yaml.NewDecoder(strings.NewReader(read(file))); ; {
			var document T
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				break
			}
			check(t, err)
			all = append(all, document)
		}
	}
	if len(all) == 0 {
		t.Fatalf("nothing in %s", pattern)
	}
	return all
}

// command prepares any shipped program, with the rig's environment.
func command(r *rig.Rig, args ...string) *rig.Process {
	p := r.Command(args[0], args[1:]...)
	if args[0] == "nats-server" || args[0] == "mksecrets" {
		p.Cmd.Path = filepath.Join(tools, args[0])
	}
	return p
}

// makeSecrets runs the documented command, and returns its folder.
func makeSecrets(r *rig.Rig, flags ...string) string {
	// Opening the folder keeps go test from reusing a result after the command changes.
	must(os.ReadDir("mksecrets"))
	dir := filepath.Join(r.Dir, "secrets")
	command(r, append(append([]string{"mksecrets"}, flags...), dir)...).Start().Exits(0)
	return dir
}

// flagValue returns VALUE from --name=VALUE, or "".
func flagValue(args []string, name string) string {
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}
