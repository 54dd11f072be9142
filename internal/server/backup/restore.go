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
	"regexp"
	"strings"
	"time"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// ErrBad says that a file is not a whole backup.
var ErrBad = errors.New("not a usable backup")

// ErrGivenUp is an ErrBad for which the backup's writer left a reason.
var ErrGivenUp = errors.New("the orchestrator gave it up")

// sink takes a backup's parts as they are read and checked.
type sink struct {
	begin func(header) error
	blob  func(run, digest string, data []byte) error
	run   func(run string, lines [][]byte, sum *store.Summary) error
	notes func(name string, book notebook.Book) error
}

// Check reads a whole backup, and verifies every ledger and blob in it.
func Check(in io.Reader) (Contents, error) {
	return read(in, sink{
		begin: func(header) error { return nil },
		blob:  func(string, string, []byte) error { return nil },
		run:   func(string, [][]byte, *store.Summary) error { return nil },
		notes: func(string, notebook.Book) error { return nil },
	})
}

// Restore fills an unused store from a backup that has passed Check. It takes
// effect all at once, at its end, and may be repeated if it is interrupted.
func Restore(ctx context.Context, in io.Reader, to *streams.Storage, actor string) (Contents, error) {
	ledgers := store.New(store.Config{
		Journal: to.Journal, History: to.History, Summaries: to.Summaries, Writer: rand.Text(),
		Retry: func(_ context.Context, err error) error { return err },
	})
	var restoration *store.Restoration
	var made time.Time
	contents, err := read(in, sink{
		begin: func(h header) (err error) {
			made = h.Created
			restoration, err = ledgers.Restore(ctx, h.ID)
			return err
		},
		blob: func(run, digest string, data []byte) error { return to.Blobs.Put(ctx, run, digest, data) },
		run: func(run string, lines [][]byte, sum *store.Summary) error {
			return restoration.Add(ctx, run, lines, sum)
		},
		notes: func(name string, book notebook.Book) error { return notebook.Restore(ctx, to.Notebooks, name, book) },
	})
	if err != nil {
		return contents, err
	}
	now, note := time.Now(), "from a backup of "+made.Format(time.RFC3339)
	return contents, restoration.Finish(ctx, event.SystemRestored(actor, note, contents.Runs).In(ledger.System, now),
		func(run string) *ledger.Event { return event.RunRestored(actor, note).In(run, now) })
}

func bad(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrBad, fmt.Errorf(format, args...))
}

var notebookFile = regexp.MustCompile(`^notebooks/([A-Za-z0-9_-]{1,64})\.json$`)

var runFile = regexp.MustCompile(`^runs/([a-z0-9]{1,64}|@system)/(.+)$`)

func read(in io.Reader, to sink) (contents Contents, err error) {
	zipped, err := gzip.NewReader(in)
	if err != nil {
		return contents, bad("it is not a file that `orchestrator backup` wrote (%w)", err)
	}
	r := &reader{files: tar.NewReader(zipped), to: to, blobs: map[string]bool{}}
	var h header
	if name, data, err := r.next(); err != nil || name != headerFile || json.Unmarshal(data, &h) != nil || h.Format < 1 {
		return contents, bad("it is not a file that `orchestrator backup` wrote")
	}
	if h.Format > format {
		return contents, bad("%w", pack.Newer(h.Format, format))
	}
	for err = to.begin(h); err == nil; {
		var name string
		var data []byte
		if name, data, err = r.next(); err != nil {
			return contents, bad("it is cut short or damaged (%w)", err)
		}
		if name == failedFile {
			return contents, bad("%w: %.1000s", ErrGivenUp, data)
		}
		if name != endFile {
			err = r.take(name, data)
			continue
		}
		// Reading to the end is what checks gzip's checksum.
		if _, err := io.Copy(io.Discard, zipped); err != nil || json.Unmarshal(data, &contents) != nil ||
			contents.Runs != r.runs || contents.Notebooks != r.notebooks {
			return contents, bad("its end is damaged, or notebooks or runs are missing from it")
		}
		return contents, nil
	}
	return contents, err
}

type reader struct {
	files *tar.Reader
	to    sink

	runs, notebooks int

	// Of the run whose ledger comes next.
	blobs   map[string]bool
	summary *store.Summary
}

func (r *reader) next() (name string, data []byte, err error) {
	h, err := r.files.Next()
	if err != nil {
		return "", nil, err
	}
	data, err = io.ReadAll(r.files)
	return h.Name, data, err
}

func (r *reader) take(name string, data []byte) error {
	if match := notebookFile.FindStringSubmatch(name); match != nil {
		return r.notebook(match[1], data)
	}
	match := runFile.FindStringSubmatch(name)
	if match == nil {
		return bad("it holds an unknown file, %.200q", name)
	}
	run, file := match[1], match[2]
	switch digest, isBlob := strings.CutPrefix(file, blobFolder); {
	case isBlob && ledger.Digest(data) == digest:
		r.blobs[run+digest] = true
		return r.to.blob(run, digest, data)
	case file == summaryFile && json.Unmarshal(data, &r.summary) == nil:
		return nil
	case file != ledgerFile:
		return bad("%.200q is damaged", name)
	}
	lines, summary := bytes.Split(bytes.TrimSuffix(data, []byte("\n")), []byte("\n")), r.summary
	proof, err := verify(run, lines, summary)
	if err != nil {
		return bad("run %s: %w", run, err)
	}
	for _, v := range proof.Blobs {
		if !r.blobs[run+v.SHA256] {
			return bad("run %s lacks blob %.64s", run, v.SHA256)
		}
	}
	r.summary = nil
	clear(r.blobs)
	if run != ledger.System {
		r.runs++
	}
	return r.to.run(run, lines, summary)
}

func (r *reader) notebook(name string, data []byte) error {
	var book notebook.Book
	if err := errors.Join(json.Unmarshal(data, &book), book.Check()); err != nil {
		return bad("notebook %s: %w", name, err)
	}
	r.notebooks++
	return r.to.notes(name, book)
}
