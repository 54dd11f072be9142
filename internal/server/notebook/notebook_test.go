package notebook

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

// Two connections with no lock between them are an owner and one that it has deposed.
func TestWritersAtOnceLoseAndRepeatNothing(t *testing.T) {
	bustest.Each(t, func(t *testing.T, b *bustest.Bus) {
		cfg := b.Config()
		stores := []*streams.Storage{bustest.Storage(t, cfg), bustest.Storage(t, cfg)}
		want := strings.Fields("a b c d e f g h")
		var writers sync.WaitGroup
		for _, line := range want {
			for _, s := range stores {
				writers.Go(func() {
					if _, err := Write(t.Context(), s.Notebooks, "team", "run", bus.NoteChange{ID: line, Name: "log", Content: line, Append: true}); err != nil {
						t.Error(err)
					}
				})
			}
		}
		writers.Wait()
		book, err := Read(t.Context(), stores[0].Notebooks, "team")
		expect.NoError(t, err)
		if len(book.Notes) != 1 || !slices.Equal(slices.Sorted(strings.SplitSeq(book.Notes[0].Content, "\n")), want) {
			t.Errorf("got %+v", book.Notes)
		}
	})
}

func TestALateCopyOfAChangeUndoesNothing(t *testing.T) {
	shelf := bustest.Storage(t, bustest.Start(t, 1).Config()).Notebooks
	var replaced []string
	for _, content := range []string{"old", "new", "old"} {
		gone, err := Write(t.Context(), shelf, "team", "run", bus.NoteChange{ID: content, Name: "port", Content: content})
		expect.NoError(t, err)
		for _, note := range gone {
			replaced = append(replaced, note.Content)
		}
	}
	book, err := Read(t.Context(), shelf, "team")
	if err != nil || len(book.Notes) != 1 || book.Notes[0].Content != "new" || !slices.Equal(replaced, []string{"old"}) {
		t.Errorf("got %+v, %v, having replaced %q", book.Notes, err, replaced)
	}
}

func TestLimits(t *testing.T) {
	ctx, shelf := t.Context(), bustest.Storage(t, bustest.Start(t, 1).Config()).Notebooks
	// As large a record as the limits allow must still come back from the bus.
	full := Book{Changes: slices.Repeat([][]byte{make([]byte, 12)}, rememberedChanges)}
	for i := range maxNotes {
		full.Notes = append(full.Notes, bus.Note{
			Name: fmt.Sprintf("%04d", i), Content: strings.Repeat("x", maxBytes/maxNotes-4), Run: strings.Repeat("r", 64), Time: time.Now(),
		})
	}
	expect.NoError(t, errors.Join(full.Check(), Restore(ctx, shelf, "full", full)))

	for want, change := range map[string]bus.NoteChange{
		"holds 1000 notes":  {Name: "new", Content: "x"},
		"or 512 KiB":        {Name: "0001", Content: strings.Repeat("x", 2000)},
		"limit of 64 KiB":   {Name: "0001", Content: strings.Repeat("x", maxNoteBytes), Append: true},
		"one line":          {Name: "a\nb", Content: "x"},
		"1 to 200 bytes":    {Name: " ", Content: "x"},
		"UTF-8":             {Name: "0001", Content: "\xff"},
		"nothing to append": {Name: "0001", Append: true},
	} {
		change.ID = want
		_, err := Write(ctx, shelf, "full", "run", change)
		if refusal, _ := errors.AsType[Refusal](err); !strings.Contains(string(refusal), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	for _, change := range []bus.NoteChange{{ID: "1", Name: "0000"}, {ID: "2", Name: "new", Content: "fits"}} {
		_, err := Write(ctx, shelf, "full", "run", change)
		expect.NoError(t, err)
	}
	book, err := Read(ctx, shelf, "full")
	expect.NoError(t, err)
	if notes := book.Notes; len(notes) != maxNotes || notes[0].Content != full.Notes[1].Content || notes[maxNotes-1].Content != "fits" || len(book.Changes) != rememberedChanges {
		t.Errorf("got %d notes from %s, and %d changes", len(notes), notes[0].Name, len(book.Changes))
	}
}

func TestADamagedNotebookIsNotTakenForAnEmptyOne(t *testing.T) {
	shelf := bustest.Storage(t, bustest.Start(t, 1).Config()).Notebooks
	_, err := shelf.Swap(t.Context(), "team", 0, []byte("junk"))
	expect.NoError(t, err)
	if _, err := Write(t.Context(), shelf, "team", "run", bus.NoteChange{ID: "1", Name: "a", Content: "b"}); !errors.Is(err, ledger.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
