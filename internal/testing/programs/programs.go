// Package programs builds the programs that tests run. They go in the module's
// bin folder, as with `make build`, so that all packages share one build:
// go build leaves a program alone if it is up to date.
package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"example.com/rostrum/internal/testing/expect"
)

var (
	commands = sync.OnceValues(func() (string, error) { return build("example.com/rostrum/cmd/...", hasRaceDetector()) })
	builds   = map[string]func() (dir string, err error){
		"orchestrator": commands,
		"executor":     commands,
		"mksecrets":    sync.OnceValues(func() (string, error) { return build("example.com/rostrum/deploy/mksecrets", false) }),
		"nats-server":  sync.OnceValues(func() (string, error) { return build("github.com/nats-io/nats-server/v2", false) }),
	}
)

// Path returns the file of orchestrator, executor, mksecrets or nats-server, up to date
// with its sources. The first two have the race detector if the test has it.
func Path(t testing.TB, name string) string {
	t.Helper()
	if builds[name] == nil {
		t.Fatalf("there is no program %q", name)
	}
	dir, err := builds[name]()
	expect.NoError(t, err)
	return filepath.Join(dir, name)
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func build(pattern string, race bool) (dir string, err error) {
	goMod, err := goTool("env", "GOMOD")
	if err != nil {
		return "", err
	}
	dir = filepath.Join(filepath.Dir(goMod), "bin")
	if race {
		dir = filepath.Join(dir, "race")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// One package's tests build the program, while the others wait.
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := goTool("build", "-ldflags=-s -w", fmt.Sprint("-race=", race), "-o", dir, pattern); err != nil {
		return "", err
	}
	return dir, openSources(goMod, pattern)
}

// openSources keeps go test from reusing a result after a program has changed, which
// it can't tell from imports. It does note each file and folder that a test opens.
func openSources(goMod, pattern string) error {
	const format = `{{if and .Module .Module.Main}}{{println .Dir}}{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`
	list, err := goTool("list", "-deps", "-f", format, pattern)
	if err != nil {
		return err
	}
	for path := range strings.Lines(goMod + "\n" + list) {
		file, err := os.Open(strings.TrimSuffix(path, "\n"))
		if err != nil {
			return err
		}
		_ = file.Close()
	}
	return nil
}

func goTool(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
