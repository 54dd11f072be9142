//go:build slow

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestDamagedCopyThatLeadsAStreamIsPassedOverAndNamed(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(content []byte) []byte{
		"cut short":     func(content []byte) []byte { return content[:len(content)/3] },
		"a bit flipped": func(content []byte) []byte { content[len(content)-20] ^= 4; return content },
	} {
		t.Run(name, func(t *testing.T) {
			r, ctx := parallelRig(t), t.Context()
			servers := r.Cluster()
			start := func() (*rig.Process, *client.Client) {
				p := r.Replica(servers[0].URL(), "--role", "shell").AwaitReady()
				r.Until("the takeover", p.Owns)
				return p, p.Client(rig.AdminToken)
			}
			owner, api := start()
			finished := client.Submission{Key: "k", Plan: []byte("steps: [{id: a, run: yes | head -c 200000}]")}
			old := expect.Must(api.Wait(ctx, expect.Must(api.Submit(ctx, finished)).ID)).ID
			live := expect.Must(api.Submit(ctx, client.Submission{Plan: []byte(waitsForAPerson)})).ID
			want := map[string][][]byte{old: expect.Must(api.Ledger(ctx, old)), live: expect.Must(api.Ledger(ctx, live))}
			owner.Signal(syscall.SIGTERM).Exits(0)

			bad, streams := servers[2], []string{"JOURNAL", "HISTORY", "SUMMARIES", "BLOBS"}
			lead := func() {
				for _, stream := range streams {
					bad.AwaitLead("ROSTRUM_default_" + stream)
				}
			}
			lead() // so it has every record
			bad.Process().Signal(syscall.SIGTERM)
			r.Until("the server to stop", func() bool { _, ended := bad.Process().Ended(); return ended })
			for _, stream := range streams {
				block := filepath.Join(bad.Store, "jetstream/$G/streams/ROSTRUM_default_"+stream, "msgs/1.blk")
				expect.NoError(t, os.WriteFile(block, damage(expect.Must(os.ReadFile(block))), 0o600))
			}
			bad.Start()

			wantWhole := func() {
				t.Helper()
				for run, lines := range want {
					got := expect.Must(api.Ledger(ctx, run))
					if len(got) < len(lines) || !slices.EqualFunc(got[:len(lines)], lines, bytes.Equal) {
						t.Errorf("run %s has %d lines, and had %d", run, len(got), len(lines))
					}
					for _, blob := range expect.Must(ledger.Verify(got)).Blobs {
						expect.Must(api.Blob(ctx, run, blob.SHA256))
					}
				}
				if again := expect.Must(api.Submit(ctx, finished)); again.ID != old || again.Status != runs.Succeeded {
					t.Errorf("the key of %s got %s, which is %s", old, again.ID, again.Status)
				}
			}
			lead()
			owner, api = start()
			wantWhole()
			streams = streams[1:] // under a running owner, only those that it reads
			lead()
			wantWhole()
			for _, stream := range streams {
				owner.Await("stream=ROSTRUM_default_" + stream + " server=[" + bad.Name + "]")
			}
			if log := owner.Stderr(); strings.Contains(log, "server=[nats0") || strings.Contains(log, "server=[nats1") {
				t.Errorf("a sound server is blamed:\n%s", log)
			}

			// The manual's way to replace a copy.
			bad.Process().Signal(syscall.SIGTERM)
			r.Until("the server to stop", func() bool { _, ended := bad.Process().Ended(); return ended })
			sound := map[string]rig.Copy{}
			for _, stream := range streams {
				sound[stream], _ = servers[0].Copy("ROSTRUM_default_" + stream)
				for _, folder := range sound[stream].Folders {
					expect.NoError(t, os.RemoveAll(filepath.Join(bad.Store, folder)))
				}
			}
			bad.Start()
			for stream, want := range sound {
				r.Until("a whole copy of "+stream, func() bool {
					got, ok := bad.Copy("ROSTRUM_default_" + stream)
					return ok && want.Last > 0 && got.Last >= want.Last && got.Lacks == want.Lacks
				})
			}
		})
	}
}
