//go:build slow

package e2e

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

func TestJournalIsTrimmedAndAKillLosesNothing(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	secret, revoked := newToken(r, "ci", "--scope", "read"), newToken(r, "gone", "--scope", "read")
	r.Do(0, "token", "revoke", "gone")
	done, live := r.Submit("steps: []", "--key", "done"), r.Submit(waitsForAPerson, "--key", "live")

	c, journal := r.Client(), filepath.Join(r.Data, "store/jetstream/STORE/streams/ROSTRUM_default_JOURNAL")
	// JetStream doesn't trouble to shrink a file of under 2 MiB.
	for bulky := []byte("steps: []\ndescription: " + strings.Repeat("x", 50_000)); bytesUnder(journal) < 2<<20; {
		_, err := c.Submit(t.Context(), client.Submission{Plan: bulky})
		expect.NoError(t, err)
	}
	peak := bytesUnder(journal)
	// Each call is a commit of its own, and a trim is due after 4,096.
	for range 2100 {
		_, pauseErr := c.Pause(t.Context(), live)
		if _, err := c.Resume(t.Context(), live, runs.Limits{}); err != nil || pauseErr != nil {
			t.Fatal(pauseErr, err)
		}
	}
	r.Until("the journal to shrink", func() bool { return bytesUnder(journal) < peak/4 })
	before, err := c.Ledger(t.Context(), live)
	if err != nil || len(before) < 4200 {
		t.Fatal(len(before), err)
	}

	server.Kill()
	r.Serve()
	if after, err := r.Client().Ledger(t.Context(), live); err != nil || !slices.EqualFunc(after, before, bytes.Equal) {
		t.Errorf("%d lines became %d others (%v)", len(before), len(after), err)
	}
	if r.Submit("steps: []", "--key", "done") != done || r.Submit(waitsForAPerson, "--key", "live") != live {
		t.Error("a key made a second run")
	}
	r.Do(0, "answer", r.AwaitQuestion(live).ID, "yes")
	holderOf(t, r, secret).Do(0, "verify", live).Shows("sealed")
	holderOf(t, r, revoked).Do(2, "list")
	r.Do(0, "verify", "@system")
}

// Storing so much takes longer than the step may be idle, in every attempt. The step
// has retries because on a busy machine even its script may be that slow.
func TestWorkspaceNearAndOverTheLimit(t *testing.T) {
	p := newProject(t)
	p.ExitTimeout = rig.HeavyTimeout
	p.sh("head -c 66000000 /dev/urandom >../near; head -c 68000000 /dev/urandom >../over")
	p.Serve()
	p.Executor("only", "--role", "shell")
	id := p.Submit(inRepo + `steps:
  - {id: near, idle_timeout: 1s, retries: 3, run: ln $T/near .}
  - {id: over, retries: 1, run: mv $T/over .}`)
	p.Do(1, "watch", id).Says("over the limit of 64 MiB", "over (64.8 MiB)")
	p.elsewhere()
	p.Do(0, "checkout", id, "--dir", "out")
	p.want("ls ../out | xargs; wc -c <../out/near", "base near\n66000000")
}
