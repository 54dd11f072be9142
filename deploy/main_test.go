//go:build slow

package deploy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

var roles = []string{"agent", "echo", "shell"}

func TestMain(m *testing.M) { rig.Main(m) }

func read(path ...string) string { return string(expect.Must(os.ReadFile(filepath.Join(path...)))) }

// documents decodes every YAML document in the files that match pattern.
func documents[T any](t *testing.T, pattern string) (all []T) {
	t.Helper()
	for _, file := range expect.Must(filepath.Glob(pattern)) {
		for decoder := yaml.NewDecoder(strings.NewReader(read(file))); ; {
			var document T
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				break
			}
			expect.NoError(t, err)
			all = append(all, document)
		}
	}
	if len(all) == 0 {
		t.Fatalf("nothing in %s", pattern)
	}
	return all
}

// makeSecrets runs the documented command, and returns its folder.
func makeSecrets(r *rig.Rig, flags ...string) string {
	dir := filepath.Join(r.Dir, "secrets")
	r.Command("mksecrets", append(flags, dir)...).Start().Exits(0)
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
