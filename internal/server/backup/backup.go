// Package backup is the format of a backup: a gzipped tar of ledger exports,
// their blobs, and notebooks. It says nothing of how streams are laid out, so it can
// move runs between the embedded bus and a cluster, and tar alone can open it.
//
//	backup.json                 first: the format's version, and an id
//	runs/ID/blobs/DIGEST        then for each run: its blobs,
//	runs/ID/summary.json        its summary if it has ended,
//	runs/ID/ledger.jsonl        and its lines
//	notebooks/NAME.json         then each notebook
//	end.json                    last: what the backup holds
//	failed.txt                  or in its place: why the backup was given up
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

const format = 1

const (
	headerFile  = "backup.json"
	endFile     = "end.json"
	failedFile  = "failed.txt"
	summaryFile = "summary.json"
	ledgerFile  = "ledger.jsonl"
	blobFolder  = "blobs/"
)

type header struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
}

// Contents says what a backup holds.
type Contents struct {
	Runs      int `json:"runs"`
	Notebooks int `json:"notebooks,omitempty"`
	// Damaged lists the runs and notebooks that were left out, because the store no longer has them whole.
	Damaged []string `json:"damaged,omitempty"`
}

type writer struct {
	tar      *tar.Writer
	created  time.Time
	blobs    streams.Blobs
	contents Contents
}

// Write writes a backup of a snapshot, and of the notebooks as they are now.
func Write(ctx context.Context, out io.Writer, snapshot *store.Backup, from *streams.Storage) error {
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	w := &writer{tar: tar.NewWriter(zipped), created: time.Now().UTC(), blobs: from.Blobs}
	if err := w.file(headerFile, jsonv.Must(header{format, rand.Text(), w.created})); err != nil {
		return err
	}
	err := snapshot.Each(ctx, func(run string, lines [][]byte, sum *store.Summary) error {
		err := w.run(ctx, run, lines, sum)
		if damaged(err) { // one bad run must not cost the others their backup
			w.contents.Damaged = append(w.contents.Damaged, run)
			return nil
		}
		return err
	})
	if err == nil {
		err = w.notebooks(ctx, from.Notebooks)
	}
	if err != nil {
		// The reason goes in the file, because an HTTP response that has begun can't carry an error.
		_ = errors.Join(w.file(failedFile, []byte(err.Error())), w.tar.Flush(), zipped.Flush())
		return err
	}
	return errors.Join(w.file(endFile, jsonv.Must(w.contents)), w.tar.Close(), zipped.Close())
}

// damaged reports whether a backup may leave something out. What a newer release wrote is not damaged.
func damaged(err error) bool {
	return errors.Is(err, ledger.ErrDamaged) && !errors.Is(err, pack.ErrNewer)
}

func (w *writer) run(ctx context.Context, run string, lines [][]byte, sum *store.Summary) error {
	proof, err := verify(run, lines, sum)
	if err != nil {
		return fmt.Errorf("%w: %w", ledger.ErrDamaged, err)
	}
	folder := "runs/" + run + "/"
	for _, v := range proof.Blobs {
		data, err := w.blobs.Get(ctx, run, v.SHA256)
		if err == nil {
			err = w.file(folder+blobFolder+v.SHA256, data)
		}
		if err != nil {
			return err
		}
	}
	if sum != nil {
		if err := w.file(folder+summaryFile, jsonv.Must(sum)); err != nil {
			return err
		}
	}
	if run != ledger.System {
		w.contents.Runs++
	}
	return w.file(folder+ledgerFile, append(bytes.Join(lines, []byte("\n")), '\n'))
}

func verify(run string, lines [][]byte, sum *store.Summary) (*ledger.Proof, error) {
	proof, err := ledger.Verify(lines)
	switch {
	case err != nil:
		return nil, err
	case proof.Run != run || sum != nil && sum.Run != run:
		return nil, errors.New("it holds another run's records")
	case sum != nil && proof.Signer == nil:
		return nil, errors.New("it has ended, but has no seal")
	case sum != nil && !endsAs(lines, sum.Status):
		return nil, errors.New("its summary has another outcome than its ledger")
	}
	return proof, nil
}

// endsAs checks a summary's status, which no signature covers, against the event before the seal.
func endsAs(lines [][]byte, status string) bool {
	var outcome ledger.Event
	return len(lines) > 1 && json.Unmarshal(lines[len(lines)-2], &outcome) == nil && string(outcome.Type) == "run."+status
}

func (w *writer) file(name string, data []byte) error {
	err := w.tar.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600, ModTime: w.created})
	if err == nil {
		_, err = w.tar.Write(data)
	}
	return err
}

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
