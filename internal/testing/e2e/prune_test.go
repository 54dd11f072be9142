package e2e

import (
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/ledger"
)

const waitsForAPerson = "steps: [{id: a, ask: 'Well?'}]"

func bytesUnder(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestPruneFreesRunsKeysAndSpace(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Serve("--role", "shell")
	// Blobs of runs that stay lie on both sides, so that the space can't come back just by emptying the stream.
	const small = "steps: [{id: a, run: head -c 100000 /dev/urandom | base64}, {id: b, needs: a, ask: 'Well?'}]"
	first := r.Submit(small)
	r.AwaitQuestion(first)
	large := r.Submit("steps: [{id: a, run: head -c 15000000 /dev/urandom | base64}]", "--key", "k")
	r.Do(0, "watch", large)
	last := r.Submit(small)
	r.AwaitQuestion(last)

	r.Do(2, "prune").Says("--older-than")
	r.Do(2, "prune", large, first).Says("has not ended")
	r.Do(0, "prune", "--older-than", "1d").Prints("")
	r.Do(0, "prune", "--older-than", "1ms", "--dry-run").Prints(large + "\n")
	r.Do(0, "verify", large)
	before := bytesUnder(r.Data)
	r.Do(0, "prune", "--older-than", "1ms").Prints(large + "\n")
	// What was in the stream's newest file, of up to 8 MiB, stays until another is begun.
	r.Until("the space to come back", func() bool { return bytesUnder(r.Data) < before/2 })
	t.Logf("the folder went from %d to %d bytes", before, bytesUnder(r.Data))

	r.Do(2, "status", large).Says("there is no run")
	r.Do(2, "ledger", large)
	reused := r.Submit("steps: []", "--key", "k")
	server.Kill()
	if got := listed(r); !slices.Equal(got, []string{reused, last, first}) {
		t.Errorf("runs: %v", got)
	}
	r.Do(0, "submit", r.Write("plan.yaml", "steps: []"), "--key", "k").Prints(reused + "\n")
	r.Do(0, "verify", first).Shows("1 blob")
	r.Do(0, "verify", last).Shows("1 blob")
	r.Do(0, "prune", reused).Prints(reused + "\n") // with no server
	wantActors(t, r.Events(ledger.System), "system.prune_started admin", "system.pruned admin", "system.prune_started admin", "system.pruned admin")
}

func TestRetentionTakesOnlyFinishedRuns(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Do(2, "serve", "--retain", "30").Says("with a unit")
	r.Serve("--retain", "1s")
	live, done := r.Submit(waitsForAPerson), r.Submit("steps: []")
	c := r.Client()
	r.Until("the finished run to go", func() bool { _, err := c.Outline(t.Context(), done); return err != nil })
	if got := listed(r); !slices.Equal(got, []string{live}) {
		t.Errorf("runs: %v", got)
	}
}
