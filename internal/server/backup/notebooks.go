package backup

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/internal/server/streams"
)

var notebookFile = regexp.MustCompile(`^notebooks/([A-Za-z0-9_-]{1,64})\.json$`)

// notebooks come after the snapshot, so they have every change that its runs know of.
func (w *writer) notebooks(ctx context.Context, from streams.Notebooks) error {
	names, err := from.Names(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		book, err := notebook.Read(ctx, from, name)
		if damaged(err) {
			w.contents.Damaged = append(w.contents.Damaged, "notebook "+name)
			continue
		}
		if err == nil {
			err = w.file("notebooks/"+name+".json", jsonv.Must(book))
		}
		if err != nil {
			return err
		}
		w.contents.Notebooks++
	}
	return nil
}

func (r *reader) notebook(name string, data []byte) error {
	var book notebook.Book
	if err := errors.Join(json.Unmarshal(data, &book), book.Check()); err != nil {
		return bad("notebook %s: %w", name, err)
	}
	r.notebooks++
	return r.to.notes(name, book)
}
