package streamfiles_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/internal/server/streamfiles"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

var quiet = slog.New(slog.DiscardHandler)

// files is a data folder's content, by path within it.
type files map[string][]byte

func readFiles(t *testing.T, folder home.Folder) files {
	t.Helper()
	found := files{}
	expect.NoError(t, fs.WalkDir(os.DirFS(string(folder)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[path], err = os.ReadFile(filepath.Join(string(folder), path))
		}
		return err
	}))
	return found
}

func (f files) write(t *testing.T) home.Folder {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	for path, content := range f {
		expect.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		expect.NoError(t, os.WriteFile(filepath.Join(dir, path), content, 0o600))
	}
	return home.Folder(dir)
}

// blocks lists the blocks of a kind of stream, in order.
func (f files) blocks(kind string) (paths []string) {
	for number := range 100 {
		if path := filepath.Join(streamfiles.Dir("store", kind), "msgs", fmt.Sprint(number, ".blk")); len(f[path]) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// sample is a store with several blocks in each stream, and all that it has acknowledged.
type sample struct {
	stopped, killed files
	submissions     map[string]client.Submission // by run
	ids, pruned     []string
	unfinished      []string
	ledgers         map[string][][]byte
	// reads has the answer to each of the questions that ask puts.
	reads map[string]string
}

var notebooks = []string{"one", "two", "three"}

// withStreams opens the streams, with no orchestrator.
func withStreams(t *testing.T, folder home.Folder, use func(*streams.Storage)) {
	t.Helper()
	server := expect.Must(embedded.Start(embedded.Config{Dir: folder.Streams(), Log: quiet}))
	defer server.Stop()
	storage := expect.Must(streams.Open(t.Context(), server.Storage(), server.Files()))
	defer storage.Close()
	use(storage)
}

func start(t *testing.T, folder home.Folder) (*node.Node, error) {
	n, err := node.Own(t.Context(), folder, node.Config{Log: quiet})
	if err == nil {
		t.Cleanup(n.Close)
	}
	return n, err
}

func newSample(t *testing.T) *sample {
	ctx, folder := t.Context(), home.Folder(filepath.Join(t.TempDir(), "data"))
	s := &sample{submissions: map[string]client.Submission{}, ledgers: map[string][][]byte{}}
	n := expect.Must(start(t, folder))
	s.addRuns(t, n.Client, 8)
	// So many that CATALOG is saved.
	for range 32 {
		expect.Must(n.Client.Submit(ctx, client.Submission{Plan: runs.Source("steps: []")}))
	}
	for _, name := range []string{"kept", "revoked"} {
		expect.Must(n.Client.CreateToken(ctx, runs.Token{Name: name, Scopes: []string{"read"}}))
	}
	s.prune(t, n.Client, 1)
	s.addRuns(t, n.Client, 3)
	n.Close()
	withStreams(t, folder, func(storage *streams.Storage) {
		for i, name := range []string{"one", "two", "one", "three", "two", "one"} {
			expect.Must(notebook.Write(ctx, storage.Notebooks, name, "run", bus.NoteChange{ID: fmt.Sprint(i), Name: "note", Content: fmt.Sprint("change ", i)}))
		}
	})
	for _, kind := range streamfiles.Kinds {
		expect.NoError(t, streamfiles.Split(streamfiles.Dir(folder.Streams(), kind), 4))
	}

	n = expect.Must(start(t, folder))
	expect.NoError(t, n.Client.RevokeToken(ctx, "revoked"))
	s.addRuns(t, n.Client, 1)
	s.prune(t, n.Client, 4)
	s.addRuns(t, n.Client, 3)
	s.answer(t, n.Client, s.unfinished[0])
	// This waits for the archiver, after which nothing is written: a copy is what a kill would leave.
	expect.Must(n.Client.Prune(ctx, client.PruneOptions{OlderThan: 1 << 60, DryRun: true}))
	for _, id := range append(slices.Clone(s.ids), ledger.System) {
		s.ledgers[id] = expect.Must(n.Client.Ledger(ctx, id))
	}
	s.killed = readFiles(t, folder)
	s.reads = map[string]string{}
	s.ask(ctx, n.Client, func(what, got string, err error) {
		expect.NoError(t, err)
		s.reads[what] = got
	})
	n.Close()
	s.stopped = readFiles(t, folder)
	s.askNotebooks(t, folder, func(what, got string, _ error) { s.reads[what] = got })
	return s
}

// addRuns leaves every third one unfinished. Each has a submit key and a child, and every other one a blob.
func (s *sample) addRuns(t *testing.T, c *client.Client, count int) {
	const plan = `{"inputs": {"text": {"type": "string"}}, "steps": [
		{"id": "a", "ask": "First?"},
		{"id": "b", "needs": "a", "plan": {"steps": [{"id": "c", "ask": "Second?"}]}},
		{"id": "d", "needs": "b", "ask": "Third?"}]}`
	for range count {
		i := len(s.submissions)
		submission := client.Submission{
			Plan: runs.Source(plan), Key: fmt.Sprint("key", i), Inputs: runs.Inputs{"text": strings.Repeat(fmt.Sprintf("%07d ", i), 1+i%2*8300)},
		}
		id := expect.Must(c.Submit(t.Context(), submission)).ID
		s.submissions[id], s.ids = submission, append(s.ids, id)
		s.answer(t, c, id)
		if i%3 == 2 {
			s.unfinished = append(s.unfinished, id)
			continue
		}
		s.answer(t, c, id)
		s.answer(t, c, id)
	}
}

func (s *sample) answer(t *testing.T, c *client.Client, id string) {
	expect.NoError(t, c.AnswerText(t.Context(), expect.Must(c.Questions(t.Context(), id))[0].ID, "yes"))
}

func (s *sample) prune(t *testing.T, c *client.Client, index int) {
	for slices.Contains(s.unfinished, s.ids[index]) {
		index++
	}
	s.pruned = append(s.pruned, expect.Must(c.Prune(t.Context(), client.PruneOptions{Runs: s.ids[index : index+1]}))...)
	s.ids = slices.Delete(s.ids, index, index+1)
}

// ask reads all that a user could.
func (s *sample) ask(ctx context.Context, c *client.Client, answer func(what, got string, err error)) {
	for _, id := range s.ids {
		askRun(ctx, c, id, answer)
		again, err := c.Submit(ctx, s.submissions[id])
		answer("key of "+id, string(jsonv.Must(again != nil && again.ID == id)), err)
	}
	for _, id := range s.pruned {
		_, err := c.Outline(ctx, id)
		if err != nil && strings.Contains(err.Error(), "there is no run") {
			answer("pruned "+id, "gone", nil)
		} else {
			answer("pruned "+id, "back", err)
		}
	}
	listed, err := c.List(ctx, client.ListOptions{Limit: 100})
	var ids []string
	for _, run := range listed {
		ids = append(ids, run.ID)
	}
	answer("list", fmt.Sprint(ids), err)
	tokens, err := c.Tokens(ctx)
	answer("tokens", string(jsonv.Must(tokens)), err)
}

// askRun reads a run's status, ledger and blobs, and those of its children.
func askRun(ctx context.Context, c *client.Client, id string, answer func(what, got string, err error)) {
	run, err := c.Outline(ctx, id)
	if err != nil {
		answer("status of "+id, "", err)
	} else {
		answer("status of "+id, string(run.Status)+run.Error, nil)
	}
	lines, err := c.Ledger(ctx, id)
	answer("ledger of "+id, string(bytes.Join(lines, []byte("\n"))), err)
	var verifier ledger.Verifier
	for _, line := range lines {
		e := expect.Must(verifier.Add(line))
		for _, blob := range e.Blobs() {
			data, err := c.Blob(ctx, id, blob.SHA256)
			answer("blob "+blob.SHA256, ledger.Digest(data), err)
		}
		if e.Type == ledger.ChildStarted {
			askRun(ctx, c, e.Data.Child, answer)
		}
	}
}

func (s *sample) askNotebooks(t *testing.T, folder home.Folder, answer func(what, got string, err error)) {
	withStreams(t, folder, func(storage *streams.Storage) {
		for _, name := range notebooks {
			book, err := notebook.Read(t.Context(), storage.Notebooks, name)
			answer("notebook "+name, string(jsonv.Must(book)), err)
		}
	})
}
