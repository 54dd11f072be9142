package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

// newer is a record or a message of the next format, and byName how a refusal names that.
var (
	newer  = []byte{pack.Version + 1, 0x80}
	byName = fmt.Sprintf("format version %d, but this build reads version %d: upgrade it", pack.Version+1, pack.Version)
)

// inStore opens the sample's streams, which nothing else may have open.
func (s *sample) inStore(use func(*streams.Storage)) {
	server := expect.Must(embedded.Start(embedded.Config{Dir: home.Folder(s.Data).Streams(), Log: slog.New(slog.DiscardHandler)}))
	defer server.Stop()
	storage := expect.Must(streams.Open(s.t.Context(), server.Storage(), server.Files()))
	defer storage.Close()
	use(storage)
}

func (s *sample) inLedgers(use func(*store.Store)) {
	s.inStore(func(in *streams.Storage) {
		ledgers := store.New(store.Config{Journal: in.Journal, History: in.History, Summaries: in.Summaries, Writer: "newer"})
		check(ledgers.CatchUp(s.t.Context()))
		use(ledgers)
	})
}

// commit adds an event to a run, as a later release might, and returns the run's lines.
func (s *sample) commit(e ledger.Event) (lines [][]byte) {
	s.inLedgers(func(ledgers *store.Store) {
		var chain ledger.Chain
		for _, line := range expect.Must(ledger.Collect(ledgers.Read(s.t.Context(), e.Run, 0))) {
			expect.Must(chain.Accept(line))
		}
		e.Time = time.Now().UTC()
		line := chain.Append(&e)
		check(ledgers.Commit(s.t.Context(), []store.Entry{{Run: e.Run, First: e.Seq, Lines: [][]byte{line}}}))
		lines = expect.Must(ledger.Collect(ledgers.Read(s.t.Context(), e.Run, 0)))
	})
	return lines
}

// wantLast checks that the newest record of a stream is still the one of the next format.
func (s *sample) wantLast(stream store.Stream) {
	s.t.Helper()
	_, data, err := stream.Next(s.t.Context(), "", expect.Must(stream.Last(s.t.Context())))
	if err != nil || !bytes.Equal(data, newer) {
		s.t.Errorf("the stream now ends with %.80q (%v)", data, err)
	}
}

// refusesToOpen tries a server and a plain command.
func (s *sample) refusesToOpen(says ...string) {
	s.Do(3, "serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Says(says...)
	s.Do(3, "list").Says(says...)
}

func TestNewerFolderIsLeftUntouched(t *testing.T) {
	s := openSample(t, currentSample)
	files{"format": fmt.Appendln(nil, pack.Version+1)}.writeFolder(s.Data)
	before := readFolder(s.Data)
	s.refusesToOpen(s.Data, byName)
	s.Do(3, "run", "finished.yaml").Says(byName)
	s.Do(3, "restore", "backup.tar.gz").Says(byName)
	if !reflect.DeepEqual(readFolder(s.Data), before) {
		t.Error("the folder was changed")
	}
}

func TestNewerJournalRecordStopsTheStart(t *testing.T) {
	s := openSample(t, currentSample)
	s.inStore(func(in *streams.Storage) {
		if first, _, _ := in.Journal.Next(t.Context(), "", 1); first <= 1 {
			t.Error("the sample's journal was never trimmed")
		}
		check(in.Journal.Append(t.Context(), store.Record{Key: "frames", Data: newer}))
	})
	s.refusesToOpen("journal record", byName)
	s.inStore(func(in *streams.Storage) { s.wantLast(in.Journal) })
}

func TestNewerSegmentIsRefusedForItsRunAlone(t *testing.T) {
	s := openSample(t, currentSample)
	id := s.id("finished")
	s.inStore(func(in *streams.Storage) {
		check(in.History.Erase(t.Context(), 0, "run."+id))
		check(in.History.Append(t.Context(), store.Record{Key: "run." + id, Data: newer}))
	})
	server := s.Serve()
	s.Do(3, "status", id).Says(id, byName)
	s.Do(3, "ledger", id).Says(id, byName)
	s.wantNoBackup()
	s.Do(0, "verify", s.id("question"))
	server.Kill()
	s.inStore(func(in *streams.Storage) {
		if _, data, err := in.History.Next(t.Context(), "run."+id, 1); !bytes.Equal(data, newer) {
			t.Errorf("the segment is now %.80q (%v)", data, err)
		}
	})
}

// wantNoBackup checks that what a newer build could save is not left out as damaged.
func (s *sample) wantNoBackup() {
	s.Do(3, "backup", "partial.tar.gz").Says(byName)
	if s.Read("partial.tar.gz") != "" {
		s.t.Error("a partial backup was left")
	}
}

func TestNewerSummaryIsNeitherListedNorPruned(t *testing.T) {
	s := openSample(t, currentSample)
	const id = "aaaaaaaaaaaaaaaa"
	s.Do(0, "list") // archives whatever had ended just before the kill
	s.inStore(func(in *streams.Storage) {
		check(in.Summaries.Append(t.Context(), store.Record{Key: id, Data: newer}))
	})
	server := s.Serve()
	for _, command := range [][]string{{"list"}, {"status", id}, {"prune", id}} {
		s.Do(3, command...).Says("run summary", byName)
	}
	s.wantNoBackup()
	server.Kill()
	s.inStore(func(in *streams.Storage) { s.wantLast(in.Summaries) })
}

func TestRunOfANewerReleaseIsSetAside(t *testing.T) {
	for name, event := range map[string]func(*sample) ledger.Event{
		"run.foretold": func(s *sample) ledger.Event { return ledger.Event{Run: s.id("question"), Type: "run.foretold"} },
		"step.foretold": func(s *sample) ledger.Event {
			return ledger.Event{Run: s.id("question"), Type: "step.foretold", Step: "ask"}
		},
		"foresight": func(*sample) ledger.Event {
			return ledger.Event{Run: "aaaaaaaaaaaaaaaa", Type: ledger.RunSubmitted, Data: ledger.Data{
				Plan: ledger.NewValue([]byte(`{"steps":[{"id":"a","foresight":true}]}`)), Inputs: ledger.NewValue([]byte("{}")),
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openSample(t, currentSample)
			e := event(s)
			before := s.commit(e)
			s.Serve().Await(name)
			c := s.Client()
			run := expect.Must(c.Run(t.Context(), e.Run))
			if why := run.Error + run.Reason; run.Status != runs.Paused || run.Cause != runs.CauseSetAside ||
				!strings.Contains(why, name) || !strings.Contains(why, "upgrade it") {
				t.Errorf("the run is %s (%s): %s", run.Status, run.Cause, why)
			}
			if _, err := c.Cancel(t.Context(), e.Run); !strings.Contains(fmt.Sprint(err), name) {
				t.Errorf("an order got %v", err)
			}
			if !slices.EqualFunc(expect.Must(c.Ledger(t.Context(), e.Run)), before, bytes.Equal) {
				t.Error("its ledger was changed")
			}
			expect.Must(c.Cancel(t.Context(), s.id("approval"))) // the others go on
		})
	}
}

func TestNewerSystemEventStopsTheStart(t *testing.T) {
	s := openSample(t, currentSample)
	before := s.commit(ledger.Event{Run: ledger.System, Type: "token.expired"})
	s.refusesToOpen("token.expired", "upgrade it")
	s.inLedgers(func(ledgers *store.Store) {
		if !slices.EqualFunc(expect.Must(ledger.Collect(ledgers.Read(t.Context(), ledger.System, 0))), before, bytes.Equal) {
			t.Error("the ledger was changed")
		}
	})
}

func TestNewerCheckpointPausesItsRun(t *testing.T) {
	s := openSample(t, currentSample)
	id := s.id("half-done")
	saved := s.Events(id, ledger.CheckpointSaved, ledger.ModelCalled, ledger.ToolCalled)
	e := saved[len(saved)-1]
	e.Type, e.Data = ledger.CheckpointSaved, ledger.Data{Count: e.Data.Count + 1, Checkpoint: ledger.NewValue([]byte(`[{"foresee":{}}]`))}
	s.commit(e)
	server := s.Serve("--lease", "1s")
	s.AwaitStep(id, "agent", runs.Queued)
	server.Kill()
	s.Serve("--roles", "roles.yaml")
	run := rig.JSON[runs.Run](s.Do(4, "watch", id, "--json"))
	if !strings.Contains(run.Reason, "checkpoint") || !strings.Contains(run.Reason, "upgrade the executor") {
		t.Errorf("the run is paused because %s", run.Reason)
	}
	// A failure would have discarded the conversation.
	if failures, calls := s.Events(id, ledger.AttemptFailed), s.model.Requests(); len(failures)+len(calls) > 0 {
		t.Errorf("%d attempts failed, and the model was called %d times", len(failures), len(calls))
	}
}

func TestNewerNotebookIsNotOverwritten(t *testing.T) {
	s := openSample(t, currentSample)
	s.inStore(func(in *streams.Storage) {
		revision, _, err := in.Notebooks.Get(t.Context(), "team")
		check(err)
		expect.Must(in.Notebooks.Swap(t.Context(), "team", revision, newer))
	})
	server := s.Serve("--roles", "roles.yaml")
	s.Do(0, "submit", s.Write("recall.yaml", recallPlan), "--wait").Shows("notebook team", byName)
	s.wantNoBackup()
	server.Kill()
	s.inStore(func(in *streams.Storage) {
		if _, err := notebook.Write(t.Context(), in.Notebooks, "team", "run", bus.NoteChange{ID: "1", Name: "a", Content: "b"}); !errors.Is(err, pack.ErrNewer) {
			t.Errorf("a write got %v", err)
		}
		if _, data, err := in.Notebooks.Get(t.Context(), "team"); !bytes.Equal(data, newer) {
			t.Errorf("the notebook is now %.80q (%v)", data, err)
		}
	})
}

func TestNewerBackupRestoresNothing(t *testing.T) {
	s := openSample(t, currentSample)
	check(os.RemoveAll(s.Data))
	s.Write("newer.tar.gz", string(files{"backup.json": []byte(`{"format": 3, "id": "x"}`)}.zip()))
	s.Do(2, "restore", "newer.tar.gz").Says("format version 3", "upgrade it")
	s.Do(0, "restore", "backup.tar.gz") // so the folder was still unused
}

func TestNewerSealIsNotTakenForAForgery(t *testing.T) {
	s := openSample(t, currentSample)
	lines := splitLines(s.Read("export.jsonl"))
	var seal map[string]any
	check(json.Unmarshal([]byte(lines[len(lines)-1]), &seal))
	seal["data"] = map[string]any{"version": 2, "signature": "of another kind"}
	lines[len(lines)-1] = string(expect.Must(json.Marshal(seal)))
	s.Do(1, "verify", s.Write("newer.jsonl", strings.Join(lines, "\n"))).Says("the seal can't be checked", "format version 2")
}
