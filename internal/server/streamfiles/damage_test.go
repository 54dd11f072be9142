package streamfiles_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/server/salvage"
	"example.com/rostrum/internal/server/streamfiles"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// How a damaged store may end.
const (
	whole          = "whole"
	refusedAtStart = "refused at the start"
	refusedAtRead  = "refused when read"
)

func TestDamageEndsWholeOrRefused(t *testing.T) {
	s := newSample(t)
	for _, kind := range []string{"HISTORY", "SUMMARIES", "BLOBS", "NOTEBOOKS"} {
		if len(s.killed.blocks(kind)) < 3 {
			t.Fatalf("%s has no first, middle and last file", kind)
		}
	}
	var mu sync.Mutex
	ends := map[string]int{}
	t.Cleanup(func() { t.Log(ends) })
	for seed := range uint64(optional.Seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			damaged, stop := maps.Clone(s.stopped), "a clean stop"
			if seed%2 == 1 {
				damaged, stop = maps.Clone(s.killed), "a kill"
			}
			t.Log("after", stop, damaged.spoil(t, rand.New(rand.NewPCG(seed, 0))))
			end := s.check(t, damaged)
			mu.Lock()
			defer mu.Unlock()
			ends[end]++
		})
	}
}

// spoil damages one thing, and says what.
func (f files) spoil(t *testing.T, random *rand.Rand) string {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(path string) bool {
		return !strings.HasPrefix(path, "store") || len(f[path]) == 0
	})
	path := paths[random.IntN(len(paths))]
	if blocks := f.blocks(streamfiles.Kinds[random.IntN(len(streamfiles.Kinds))]); len(blocks) > 0 && random.IntN(5) > 0 {
		path = blocks[random.IntN(len(blocks))]
	}
	content := bytes.Clone(f[path])
	at := random.IntN(max(1, len(content)))
	record := at
	if found := records(t, path, content); len(found) > 0 {
		record = found[random.IntN(len(found))].Offset
	}
	switch way := random.IntN(20); {
	case way < 10 && len(content) > 0:
		if way < 5 { // in the sizes, sequence and subject by which NATS finds its way
			at = min(record+random.IntN(64), len(content)-1)
		}
		content[at] ^= 1 << random.IntN(8)
		f[path] = content
		return fmt.Sprintf("a bit of byte %d of %s is flipped", at, path)
	case way < 11:
		clear(content[at/512*512 : min(at/512*512+512, len(content))])
		f[path] = content
		return fmt.Sprintf("the sector at %d of %s is blank", at, path)
	case way < 16:
		at = []int{at, record, max(0, len(content)-1)}[random.IntN(3)]
		f[path] = content[:at]
		return fmt.Sprintf("%s is cut from %d bytes to %d", path, len(content), at)
	case way < 19 || !strings.HasSuffix(path, ".blk"):
		delete(f, path)
		return path + " is missing"
	}
	dir := []string{filepath.Dir(path), filepath.Dir(filepath.Dir(path)), "store"}[random.IntN(3)]
	maps.DeleteFunc(f, func(path string, _ []byte) bool { return strings.HasPrefix(path, dir+"/") })
	return dir + " is missing"
}

// records lists those of a block, or none for another file.
func records(t *testing.T, path string, content []byte) (found []streamfiles.Record) {
	var number uint64
	if _, err := fmt.Sscanf(filepath.Base(path), "%d.blk", &number); err != nil {
		return nil
	}
	var b streamfiles.Block
	expect.NoError(t, b.Read(filepath.Join(string(files{path: content}.write(t)), filepath.Dir(filepath.Dir(path))), number))
	b.Walk(func(r streamfiles.Record) { found = append(found, r) })
	return found
}

// check starts an orchestrator on the files and reads everything. Whatever is refused must name salvage, which must then work.
func (s *sample) check(t *testing.T, f files) (end string) {
	t.Helper()
	folder := f.write(t)
	n, err := start(t, folder)
	if err != nil {
		t.Log(err)
		expect.Error(t, err, "orchestrator salvage --to")
		_, err = node.Visit(t.Context(), visit(t, folder), quiet)
		expect.Error(t, err, "orchestrator salvage --to")
		s.checkSalvage(t, f, folder)
		return refusedAtStart
	}
	end = whole
	compare := func(what, got string, err error) {
		if err != nil {
			end = refusedAtRead
			expect.Error(t, fmt.Errorf("%s: %w", what, err), "orchestrator salvage --to")
		} else if got != s.reads[what] {
			t.Errorf("%s is silently different:\n%.300s\nwant\n%.300s", what, got, s.reads[what])
		}
	}
	s.ask(t.Context(), n.Client, compare)
	if lines, err := n.Client.Ledger(t.Context(), ledger.System); err != nil {
		compare("ledger of "+ledger.System, "", err)
	} else if !hasPrefix(lines, s.ledgers[ledger.System]) {
		t.Errorf("%s is silently different", ledger.System)
	}
	n.Close()
	if end == whole {
		s.askNotebooks(t, folder, compare)
	} else {
		s.checkSalvage(t, f, folder)
	}
	return end
}

func visit(t *testing.T, folder home.Folder) *home.Hold {
	_, hold, err := folder.Visit(t.Context())
	expect.NoError(t, err)
	return hold
}

func hasPrefix(lines, prefix [][]byte) bool {
	return len(lines) >= len(prefix) && slices.EqualFunc(lines[:len(prefix)], prefix, bytes.Equal)
}

// checkSalvage holds a salvage to its report. The starts that came before must have destroyed nothing that it could use.
func (s *sample) checkSalvage(t *testing.T, damaged files, folder home.Folder) salvage.Report {
	t.Helper()
	ctx, to, before := t.Context(), home.Folder(filepath.Join(t.TempDir(), "saved")), readFiles(t, folder)
	for path, content := range damaged {
		if strings.HasSuffix(path, ".blk") && !strings.Contains(path, "CATALOG") && !strings.Contains(path, "JOURNAL") && !bytes.HasPrefix(before[path], content) {
			t.Errorf("starting on the damaged store changed %s", path)
		}
	}
	report, err := node.Salvage(ctx, folder, nil, to, quiet)
	expect.NoError(t, err)
	t.Logf("%+v", report)
	if !maps.EqualFunc(readFiles(t, folder), before, bytes.Equal) {
		t.Error("the salvage changed the old folder")
	}
	lost := map[string]salvage.Loss{}
	for _, loss := range report.Lost {
		lost[loss.Run+loss.Notebook] = loss
	}
	n := expect.Must(start(t, to))
	for _, id := range s.ids {
		s.checkSalvaged(t, n.Client, id, report, lost)
	}
	for _, id := range s.pruned {
		_, err := n.Client.Outline(ctx, id)
		expect.Error(t, err, "there is no run")
	}
	if _, listed := lost[ledger.System]; !listed {
		expect.Equal(t, len(expect.Must(n.Client.Tokens(ctx))), 1)
		expect.Equal(t, hasPrefix(expect.Must(n.Client.Ledger(ctx, ledger.System)), s.ledgers[ledger.System]), true)
	}
	n.Close()
	s.askNotebooks(t, to, func(what, got string, err error) {
		expect.NoError(t, err)
		_, listed := lost[strings.TrimPrefix(what, "notebook ")]
		if gone := strings.Contains(got, `"notes":null`) && len(report.Damage) > 0; got != s.reads[what] && !listed && !gone {
			t.Errorf("%s has changed, and is not listed", what)
		}
	})
	return report
}

func (s *sample) checkSalvaged(t *testing.T, c *client.Client, id string, report salvage.Report, lost map[string]salvage.Loss) {
	t.Helper()
	ctx := t.Context()
	loss, listed := lost[id]
	lines, err := c.Ledger(ctx, id)
	if problem, ok := errors.AsType[*runs.Problem](err); ok && problem.Status == 404 {
		if listed && loss.Kept > 0 || !listed && len(report.Damage) == 0 { // a run that has left no trace can't be named
			t.Errorf("run %s is gone, which the report doesn't say", id)
		}
		return
	}
	expect.NoError(t, err)
	want := s.ledgers[id]
	if listed {
		want = want[:loss.Kept]
	}
	if !hasPrefix(lines, want) {
		t.Errorf("run %s lacks some of the %d events that the report claims", id, len(want))
	}
	for _, blob := range expect.Must(ledger.Verify(lines)).Blobs {
		if _, err := c.Blob(ctx, id, blob.SHA256); (err != nil) != slices.Contains(loss.Blobs, blob.SHA256) {
			t.Errorf("blob %s of run %s is not as the report says: %v", blob.SHA256, id, err)
		}
	}
	if !slices.Contains(report.Paused, id) {
		expect.Equal(t, expect.Must(c.Outline(ctx, id)).Status, runs.Succeeded)
		expect.Equal(t, expect.Must(c.Submit(ctx, s.submissions[id])).ID, id)
		return
	}
	// Only the loss of a child that it waits for can end it meanwhile.
	run := expect.Must(c.Outline(ctx, id))
	if run.Status == runs.Failed && strings.Contains(run.Error, "child run") && len(report.Damage) > 0 {
		return
	}
	expect.Equal(t, run.Status, runs.Paused)
	for run = expect.Must(c.Resume(ctx, id, runs.Limits{})); !run.Status.Ended(); run = expect.Must(c.Outline(ctx, id)) {
		questions := expect.Must(c.Questions(ctx, id))
		if len(questions) == 0 {
			t.Fatalf("run %s is %s, and waits for nothing: %s", id, run.Status, run.Error)
		}
		expect.NoError(t, c.AnswerText(ctx, questions[0].ID, "yes"))
	}
	expect.Equal(t, run.Status, runs.Succeeded)
}

func TestWhatIsNoDamage(t *testing.T) {
	s := newSample(t)
	for name, f := range map[string]files{"stopped": s.stopped, "killed": s.killed} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, s.check(t, f), whole) })
	}
	// Each is the next record, as a crash may leave it. Nobody has been told of it.
	for name, tear := range map[string]func(next []byte) []byte{
		"half a head":        func(next []byte) []byte { return next[:11] },
		"half a record":      func(next []byte) []byte { return next[:len(next)/2] },
		"an end not written": func(next []byte) []byte { clear(next[len(next)/2:]); return next },
		"nothing but zeros":  func(next []byte) []byte { clear(next); return next },
	} {
		t.Run(name, func(t *testing.T) {
			f := maps.Clone(s.killed)
			for _, kind := range []string{"JOURNAL", "HISTORY", "BLOBS"} {
				path, next := f.nextRecord(t, kind)
				f[path] = slices.Concat(f[path], tear(next))
			}
			expect.Equal(t, s.check(t, f), whole)
		})
	}
	t.Run("a store with no note of what was acknowledged", func(t *testing.T) {
		f := maps.Clone(s.killed)
		delete(f, "store.acknowledged")
		expect.Equal(t, s.check(t, f), whole)
	})
}

// nextRecord returns a stream's last block, and a record that could follow it but for its checksum.
func (f files) nextRecord(t *testing.T, kind string) (path string, next []byte) {
	blocks := f.blocks(kind)
	path = blocks[len(blocks)-1]
	var last streamfiles.Record
	for _, r := range records(t, path, f[path]) {
		if !r.Tombstone {
			last = r
		}
	}
	next = bytes.Clone(f[path][last.Offset : last.Offset+last.Size])
	next[4]++
	return path, next
}

func TestWhereDamageIsNoticed(t *testing.T) {
	s := newSample(t)
	flip := func(f files, path string, at int) {
		f[path] = bytes.Clone(f[path])
		f[path][at] ^= 0x40
	}
	t.Run("in the archive, only when it is read", func(t *testing.T) {
		// NATS would cut the file off at a wrong size, and fill its memory to reach a wrong sequence.
		for _, at := range []int{3, 8} {
			f := maps.Clone(s.stopped)
			flip(f, f.blocks("SUMMARIES")[0], at)
			expect.Equal(t, s.check(t, f), refusedAtRead)
		}
	})
	t.Run("in the start of a live run's ledger, at the start", func(t *testing.T) {
		f := maps.Clone(s.stopped)
		for _, path := range f.blocks("HISTORY") {
			if at := bytes.Index(f[path], []byte(s.unfinished[0]+`","type":"run.submitted"`)); at >= 0 {
				flip(f, path, at)
			}
		}
		expect.Equal(t, s.check(t, f), refusedAtStart)
	})
	t.Run("a shorter file of the archive, at the start", func(t *testing.T) {
		for _, path := range s.stopped.blocks("SUMMARIES") {
			f := maps.Clone(s.stopped)
			f[path] = f[path][:len(f[path])-1]
			expect.Equal(t, s.check(t, f), refusedAtStart)
		}
	})
	t.Run("the last file of a store that has no note", func(t *testing.T) {
		f, blocks := maps.Clone(s.stopped), s.stopped.blocks("SUMMARIES")
		delete(f, "store.acknowledged")
		delete(f, blocks[len(blocks)-1])
		_, err := start(t, f.write(t))
		expect.Error(t, err, "SUMMARIES ends at record")
	})
	t.Run("a whole last record that the note has not caught up with", func(t *testing.T) {
		f := maps.Clone(s.killed)
		path, next := f.nextRecord(t, "JOURNAL")
		f[path] = slices.Concat(f[path], next)
		expect.Equal(t, s.check(t, f), refusedAtStart)
	})
	t.Run("one record of the journal costs only its own runs", func(t *testing.T) {
		f := maps.Clone(s.killed)
		path, victim := f.blocks("JOURNAL")[len(f.blocks("JOURNAL"))-1], s.ids[len(s.ids)-3]
		flip(f, path, bytes.Index(f[path], []byte(victim+`","type":"question.answered"`))+20)
		for _, loss := range s.checkSalvage(t, f, f.write(t)).Lost {
			if id := loss.Run; id != victim && len(s.ledgers[id]) > int(loss.Kept) {
				t.Errorf("run %s lost %s", id, loss.What)
			}
		}
	})
}
