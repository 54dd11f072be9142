package workspace

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

// largeRepository has 10,000 files of about 2 kB, in 100 folders.
func largeRepository(b *testing.B) string {
	dir := b.TempDir()
	for i := range 10_000 {
		var text strings.Builder
		for line := range 60 {
			fmt.Fprintf(&text, "const value%d_%d = %d\n", i, line, i*7919*(line+104729))
		}
		expect.NoError(b, writeFile(dir, fmt.Sprintf("pkg%d/file%d.go", i/100, i), text.String()))
	}
	sh(b, dir, "git init -qb main; git add .; git -c gc.auto=0 commit -qm Base; git gc -q")
	return dir
}

// BenchmarkStart alternates the start of an attempt with a git clone, so that a busy machine slows both alike.
func BenchmarkStart(b *testing.B) {
	dir := largeRepository(b)
	r := startRun(b, dir)
	r.cache = newCache(b)
	change := r.step("warm", "echo '// one line' >>pkg50/file5000.go")
	var start, clone, finish, checkpoint time.Duration
	timed := func(total *time.Duration, f func() error) {
		began := time.Now()
		expect.NoError(b, f())
		*total += time.Since(began)
	}
	for b.Loop() {
		var c *Clone
		timed(&start, func() (err error) {
			c, err = r.try("a", "", bus.Workspace{Merge: []runs.Head{change}})
			return err
		})
		target := filepath.Join(b.TempDir(), "clone")
		timed(&clone, exec.Command("git", "clone", "-q", dir, target).Run)
		sh(b, c.Dir(), "echo '// another' >>pkg7/file700.go")
		timed(&finish, func() error { _, err := c.Finish(b.Context()); return err })
		_, err := c.Save(b.Context())
		expect.NoError(b, err)
		timed(&checkpoint, func() error { _, err := c.Save(b.Context()); return err })
		b.Cleanup(c.Close) // not now: a file system is slow to reuse what has just been freed
	}
	for unit, total := range map[string]time.Duration{"start-ms": start, "git-clone-ms": clone, "finish-ms": finish, "idle-checkpoint-ms": checkpoint} {
		b.ReportMetric(float64(total.Milliseconds())/float64(b.N), unit)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(start)/float64(clone), "start/git-clone")
	b.ReportMetric(float64(len(r.bundles[change.Commit])), "change-bytes")
	b.ReportMetric(float64(len(r.bundles[r.base])), "snapshot-bytes")
}

// BenchmarkJoin merges 300 steps that each added a file, on an executor that has none of them.
func BenchmarkJoin(b *testing.B) {
	r := runOf(b, repository)
	r.cache = newCache(b)
	var heads []runs.Head
	for i := range 300 {
		heads = append(heads, r.step(fmt.Sprintf("each[%d]", i), fmt.Sprint("touch f", i)))
	}
	r.cache = ""
	for b.Loop() {
		r.step("join", "test $(ls | wc -l) = 301", heads...)
	}
}
