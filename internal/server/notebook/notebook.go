// Package notebook has the rules of notebooks: their limits, and how changes
// from many writers each take effect once.
//
// A notebook is one record, changed by compare-and-swap. That needs no cache to
// rebuild after a takeover and no fence against a deposed orchestrator, and makes
// the limits exact. The price is that a notebook must fit in a NATS message.
package notebook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
)

// At these limits a record, read back in base64, stays within NATS's default of 1 MiB a message.
const (
	maxNotes     = 1000
	maxBytes     = 512 << 10 // of all names and contents
	maxNoteBytes = 64 << 10
	maxNameBytes = 200
	// A change that is sent again is recognised until so many others have followed it.
	rememberedChanges = 1024
)

// Refusal is the error of a change that breaks a rule.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Book is a notebook.
type Book struct {
	// Notes are in the order of their last changes.
	Notes []bus.Note `json:"notes"`
	// Changes has digests of the ids of the latest changes.
	Changes [][]byte `json:"changes"`
}

// Read returns a notebook, which is empty if it was never written.
func Read(ctx context.Context, from streams.Notebooks, name string) (Book, error) {
	_, book, err := read(ctx, from, name)
	return book, err
}

func read(ctx context.Context, from streams.Notebooks, name string) (revision uint64, book Book, err error) {
	revision, data, err := from.Get(ctx, name)
	if revision == 0 {
		return 0, book, err
	}
	if err := pack.Unmarshal(data, &book); err != nil {
		return revision, book, fmt.Errorf("%w: notebook %s can't be read: %w", ledger.Unreadable(err), name, err)
	}
	return revision, book, nil
}

// Write returns once a run's change is synced, with any note that it replaced or removed.
func Write(ctx context.Context, to streams.Notebooks, name, run string, change bus.NoteChange) ([]bus.Note, error) {
	if change.ID == "" {
		return nil, refuse("a change needs an id")
	}
	sum := sha256.Sum256([]byte(change.ID))
	id := sum[:12]
	for {
		revision, book, err := read(ctx, to, name)
		if err != nil || slices.ContainsFunc(book.Changes, func(made []byte) bool { return slices.Equal(made, id) }) {
			return nil, err
		}
		replaced, err := book.apply(change, run, time.Now().UTC())
		if err != nil {
			return nil, err
		}
		book.Changes = append(book.Changes[max(0, len(book.Changes)-rememberedChanges+1):], id)
		if swapped, err := to.Swap(ctx, name, revision, pack.Marshal(book)); swapped || err != nil {
			return replaced, err
		}
		// On a cluster, the record that won may not be readable yet.
		if !sleep.For(ctx, 5*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// Restore stores a notebook that has passed Check, over any earlier try at the same.
func Restore(ctx context.Context, to streams.Notebooks, name string, book Book) error {
	revision, _, err := to.Get(ctx, name)
	if err != nil {
		return err
	}
	swapped, err := to.Swap(ctx, name, revision, pack.Marshal(book))
	if err == nil && !swapped {
		err = errors.New("something else is writing notebook " + name + ": stop it, and restore again")
	}
	return err
}

func (b *Book) apply(change bus.NoteChange, run string, now time.Time) (replaced []bus.Note, err error) {
	note := bus.Note{Name: change.Name, Content: change.Content, Run: run, Time: now}
	if err := check(note); err != nil {
		return nil, err
	}
	if change.Append && change.Content == "" {
		return nil, refuse("there is nothing to append: the content is empty")
	}
	if i := slices.IndexFunc(b.Notes, func(n bus.Note) bool { return n.Name == note.Name }); i >= 0 {
		if old := b.Notes[i]; change.Append {
			note.Content = strings.TrimSuffix(old.Content, "\n") + "\n" + note.Content
		} else {
			replaced = []bus.Note{old}
		}
		b.Notes = slices.Delete(b.Notes, i, i+1)
	}
	if note.Content != "" {
		b.Notes = append(b.Notes, note)
	}
	return replaced, b.Check()
}

// Check returns a Refusal if the notebook breaks a rule.
func (b *Book) Check() error {
	size := 0
	for _, note := range b.Notes {
		if err := check(note); err != nil {
			return err
		}
		size += len(note.Name) + len(note.Content)
	}
	if len(b.Notes) > maxNotes || size > maxBytes {
		return refuse("the notebook is full (it holds %d notes or %d KiB): shorten some notes, or remove them by writing empty content", maxNotes, maxBytes>>10)
	}
	return nil
}

func check(note bus.Note) error {
	switch {
	case strings.TrimSpace(note.Name) == "" || len(note.Name) > maxNameBytes || strings.ContainsFunc(note.Name, unicode.IsControl):
		return refuse("a note's name must be one line of 1 to %d bytes", maxNameBytes)
	case !utf8.ValidString(note.Name) || !utf8.ValidString(note.Content):
		return refuse("a note must be UTF-8 text")
	case len(note.Content) > maxNoteBytes:
		return refuse("the note would have %d bytes, past the limit of %d KiB: shorten it, or split it into several", len(note.Content), maxNoteBytes>>10)
	}
	return nil
}
