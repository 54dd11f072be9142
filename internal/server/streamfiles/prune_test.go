package streamfiles_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// flipAt damages every copy of a text in some kinds of stream, and reports whether there was any.
func (f files) flipAt(text string, kinds ...string) (found bool) {
	for _, kind := range kinds {
		for _, path := range f.blocks(kind) {
			found = found || bytes.Contains(f[path], []byte(text))
			f[path] = bytes.ReplaceAll(f[path], []byte(text), append([]byte{text[0] ^ 1}, text[1:]...))
		}
	}
	return found
}

func TestPruneThatMeetsDamageIsRefusedAndStopsNothingElse(t *testing.T) {
	ctx, s := t.Context(), newSample(t)
	// Its input is a blob, in a file that a start doesn't read.
	victim := s.ids[2]
	f := maps.Clone(s.stopped)
	if !f.flipAt(s.submissions[victim].Inputs["text"].(string), "BLOBS") {
		t.Fatal("the run has no blob")
	}
	n := expect.Must(start(t, f.write(t)))
	_, err := n.Client.Prune(ctx, client.PruneOptions{Runs: []string{victim}})
	expect.Error(t, err, "orchestrator salvage --to")
	expect.Equal(t, expect.Must(n.Client.Outline(ctx, victim)).Status, runs.Succeeded)
	expect.Must(n.Client.Prune(ctx, client.PruneOptions{Runs: s.ids[:1]}))
}

// A salvage can leave a child unfinished though its root has ended or is lost. The child's blobs are under the root's id.
func TestPruneKeepsTheBlobsOfASalvagedChild(t *testing.T) {
	const plan = `{"inputs": {"text": {"type": "string"}}, "steps": [{"id": "first", "ask": "Start?"},
		{"id": "each", "needs": "first", "for_each": [1, 2], "input": {"text": "${{ inputs.text }}"},
		"plan": {"inputs": {"text": {"type": "string"}}, "steps": [{"id": "a", "ask": "Well?"}]}}]}`
	ctx, folder := t.Context(), home.Folder(filepath.Join(t.TempDir(), "data"))
	n := expect.Must(start(t, folder))
	root := expect.Must(n.Client.Submit(ctx, client.Submission{Plan: runs.Source(plan), Inputs: runs.Inputs{"text": strings.Repeat("x", ledger.MaxInline)}})).ID
	expect.NoError(t, n.Client.AnswerText(ctx, expect.Must(n.Client.Questions(ctx, root))[0].ID, "yes"))
	expect.Until(t, "both children ask", func() bool { return len(expect.Must(n.Client.Questions(ctx, root))) == 2 })
	for _, q := range expect.Must(n.Client.Questions(ctx, root)) {
		expect.NoError(t, n.Client.AnswerText(ctx, q.ID, "yes"))
		expect.Must(n.Client.Prune(ctx, client.PruneOptions{OlderThan: 1 << 60, DryRun: true})) // which archives each apart
	}
	n.Close()
	whole, child := readFiles(t, folder), engine.ChildID(root, 2)

	for name, rootToo := range map[string]bool{"root has ended": false, "root is lost": true} {
		t.Run(name, func(t *testing.T) {
			f, to := maps.Clone(whole), home.Folder(filepath.Join(t.TempDir(), "saved"))
			f.flipAt(child+`","type":"question.answered"`, "JOURNAL", "HISTORY")
			if rootToo {
				f.flipAt(root+`","type":"run.submitted"`, "JOURNAL", "HISTORY")
			}
			if report := expect.Must(node.Salvage(ctx, f.write(t), nil, to, quiet)); !slices.Equal(report.Paused, []string{child}) {
				t.Fatalf("the child is not the one unfinished run: %+v", report)
			}
			c := expect.Must(start(t, to)).Client
			pruneKeepsBlobs := func(olderThan time.Duration) {
				t.Helper()
				expect.Must(c.Prune(ctx, client.PruneOptions{OlderThan: olderThan}))
				blobs := expect.Must(ledger.Verify(expect.Must(c.Ledger(ctx, child)))).Blobs
				expect.Equal(t, len(blobs) > 0, true)
				for _, blob := range blobs {
					_, err := c.Blob(ctx, child, blob.SHA256)
					expect.NoError(t, err)
				}
			}
			pruneKeepsBlobs(time.Nanosecond)
			if !rootToo {
				_, err := c.Prune(ctx, client.PruneOptions{Runs: []string{root}})
				expect.Error(t, err, child+" has not ended")
			}
			expect.Must(c.Cancel(ctx, child))
			expect.Must(c.Prune(ctx, client.PruneOptions{OlderThan: time.Nanosecond}))
			_, err := c.Outline(ctx, child)
			expect.Error(t, err, "there is no run")
		})
	}
}

// A server has the lines of an unfinished run in memory, so it can archive and prune one whose record has since been damaged.
func TestPruneErasesARecordThatWasDamagedSinceTheStart(t *testing.T) {
	const secret = "the text of the question"
	ctx, folder := t.Context(), home.Folder(filepath.Join(t.TempDir(), "data"))
	n := expect.Must(start(t, folder))
	submit := func(text string) string {
		return expect.Must(n.Client.Submit(ctx, client.Submission{Plan: runs.Source("steps: [{id: a, ask: " + text + "}]")})).ID
	}
	victim, kept := submit("Is "+secret), submit("Well?")
	f := readFiles(t, folder)
	journal := f.blocks("JOURNAL")[0]
	file := expect.Must(os.OpenFile(filepath.Join(string(folder), journal), os.O_WRONLY, 0))
	expect.Must(file.WriteAt([]byte("Js"), int64(bytes.Index(f[journal], []byte("Is "+secret)))))
	expect.NoError(t, file.Close())

	expect.Must(n.Client.Cancel(ctx, victim))
	expect.Must(n.Client.Prune(ctx, client.PruneOptions{Runs: []string{victim}}))
	for path, content := range readFiles(t, folder) {
		if bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s still has the pruned run's text", path)
		}
	}
	n.Close()
	expect.Equal(t, expect.Must(expect.Must(start(t, folder)).Client.Outline(ctx, kept)).Status, runs.Running)
}
