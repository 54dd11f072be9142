// Package rig runs real orchestrator and executor processes for tests. Each Rig
// has its own folders and a bare environment, listens on loopback ports that
// the system chooses, and ends the processes that it started.
package rig

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

const programs = "example.com/rostrum/cmd/..."

var (
	buildFlags = []string{"-buildvcs=false"}
	binDir     string
	// sources are the files and folders of this module that the programs are built from.
	sources []string
)

// Main is the TestMain of a package that uses a Rig. It builds both programs,
// with the race detector if the test has it.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "rostrum-rig-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(dir)
	}
	if err != nil {
		panic(err)
	}
	// These tests mostly wait, so the default of one a core leaves a small machine idle.
	if parallel := flag.Lookup("test.parallel"); len(parallel.DefValue) == 1 && parallel.DefValue < "4" {
		_ = parallel.Value.Set("4") // the command line is parsed later, and outranks it
	}
	m.Run()
}

func build(dir string) error {
	if _, err := goTool(append(append([]string{"build", "-o", dir}, buildFlags...), programs)...); err != nil {
		return err
	}
	const format = `{{if and .Module .Module.Main}}{{println .Module.GoMod}}{{println .Dir}}` +
		`{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`
	list, err := goTool("list", "-deps", "-f", format, programs)
	binDir, sources = dir, strings.FieldsFunc(list, func(r rune) bool { return r == '\n' })
	return err
}

func goTool(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return string(out), nil
}

// touchSources keeps go test from reusing a result after the programs change,
// which it can't tell from imports. It notes what a test opens, with the entries
// of a folder, but only once m.Run has begun.
var touchSources = sync.OnceFunc(func() {
	for _, path := range sources {
		if file, err := os.Open(path); err == nil {
			_ = file.Close()
		}
	}
})
