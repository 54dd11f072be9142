// Package backup is the format of a backup: a gzipped tar of ledger exports,
// their blobs, and notebooks. It says nothing of how streams are laid out, so it can
// move runs between the embedded bus and a cluster, and tar alone can open it.
//
//	backup.json                 first: the format's version, and an id
//	runs/ID/blobs/DIGEST        then for each run: its blobs that are new, under the run that owns them,
//	runs/ID/summary.json        its summary if it has ended,
//	runs/ID/ledger.jsonl        and its lines
//	notebooks/NAME.json         then each notebook
//	end.json                    last: what the backup holds
//	failed.txt                  or in its place: why the backup was given up
package backup

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// format 2 lets a ledger name the blobs of another run. Format 1 reads as it does.
const format = 2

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
	written  blobSet
	contents Contents
}

// Write writes a backup of a snapshot, and of the notebooks as they are now. Of a run that can't
// be read, pruned says whether that is because it has been removed since the snapshot.
func Write(ctx context.Context, out io.Writer, snapshot *store.Backup, from *streams.Storage, pruned func(run string) bool) error {
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	w := &writer{tar: tar.NewWriter(zipped), created: time.Now().UTC(), blobs: from.Blobs, written: blobSet{}}
	if err := w.file(headerFile, jsonv.Must(header{format, rand.Text(), w.created})); err != nil {
		return err
	}
	err := snapshot.Each(ctx, func(run string, lines ledger.Batches, sum *store.Summary) error {
		err := w.run(ctx, run, lines, sum)
		switch gone := err != nil && pruned(run); {
		case gone && damaged(err):
			return nil
		case gone:
			return fmt.Errorf("run %s was pruned while it was being written; make the backup again", run)
		case damaged(err): // one bad run must not cost the others their backup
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

// run reads what is large twice, to keep none of it: a tar states a file's size
// before its bytes, and can't take back a file that turns out to be damaged.
func (w *writer) run(ctx context.Context, run string, lines ledger.Batches, sum *store.Summary) error {
	check := checker{run: run, sum: sum}
	text, err := measure(func(to io.Writer) error { return writeLines(to, check.passing(lines)) })
	if err != nil {
		return err
	}
	folder, owner := "runs/"+run+"/", check.proof.BlobOwner
	for _, v := range check.proof.Blobs {
		if w.written[owner][v.SHA256] {
			continue
		}
		write := func(to io.Writer) error { return w.blobs.Copy(ctx, to, owner, v.SHA256) }
		blob, err := measure(write)
		if err == nil {
			err = w.measuredFile("runs/"+owner+"/"+blobFolder+v.SHA256, blob, write)
		}
		if err != nil {
			return err
		}
		w.written.add(owner, v.SHA256)
	}
	w.written.passed(run, sum)
	if sum != nil {
		if err := w.file(folder+summaryFile, jsonv.Must(sum)); err != nil {
			return err
		}
	}
	if run != ledger.System {
		w.contents.Runs++
	}
	return w.measuredFile(folder+ledgerFile, text, func(to io.Writer) error { return writeLines(to, lines) })
}

func writeLines(to io.Writer, lines ledger.Batches) error {
	newline := []byte("\n")
	return ledger.EachLine(lines, func(line []byte) error {
		_, err := to.Write(line)
		if err == nil {
			_, err = to.Write(newline)
		}
		return err
	})
}

// maxKept is the size up to which a file is kept from its first reading, as most are.
const maxKept = 1 << 20

// measured is what the first reading of a file found.
type measured struct {
	size     int64
	checksum uint32
	kept     []byte // all of it, up to maxKept
}

func measure(write func(io.Writer) error) (*measured, error) {
	m := new(measured)
	return m, write(m)
}

func (m *measured) Write(p []byte) (int, error) {
	m.size, m.checksum = m.size+int64(len(p)), crc32.Update(m.checksum, crc32.IEEETable, p)
	if m.size <= maxKept {
		m.kept = append(m.kept, p...)
	} else {
		m.kept = nil
	}
	return len(p), nil
}

func (w *writer) measuredFile(name string, first *measured, write func(io.Writer) error) error {
	if first.size <= maxKept {
		return w.file(name, first.kept)
	}
	if err := w.header(name, first.size); err != nil {
		return err
	}
	second, err := measure(func(to io.Writer) error { return write(io.MultiWriter(w.tar, to)) })
	if err == nil && (second.size != first.size || second.checksum != first.checksum) {
		err = errors.New("it changed between two readings")
	}
	if err == nil {
		return nil
	}
	// The file is filled up, so that the reason can follow it. That is never passed on as damage, which would only leave the run out.
	for zeros := make([]byte, 32<<10); ; {
		if _, full := w.tar.Write(zeros); full != nil {
			return fmt.Errorf("%s: %s", name, err.Error())
		}
	}
}

func (w *writer) header(name string, size int64) error {
	return w.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: w.created})
}

func (w *writer) file(name string, data []byte) error {
	err := w.header(name, int64(len(data)))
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
