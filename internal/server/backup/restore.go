package backup

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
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
	blob  func(run, digest string, data io.Reader) error
	// run must range over the lines, which checks them, and pass on their error.
	run   func(run string, lines ledger.Batches, sum *store.Summary) error
	notes func(name string, book notebook.Book) error
}

// Check reads a whole backup, and verifies every ledger and blob in it.
func Check(in io.Reader) (Contents, error) {
	return read(in, sink{
		begin: func(header) error { return nil },
		blob:  func(string, string, io.Reader) error { return nil },
		run: func(_ string, lines ledger.Batches, _ *store.Summary) error {
			return ledger.EachLine(lines, func([]byte) error { return nil })
		},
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
		blob: func(run, digest string, data io.Reader) error { return to.Blobs.PutFrom(ctx, run, digest, data) },
		run: func(run string, lines ledger.Batches, sum *store.Summary) error {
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

func read(in io.Reader, to sink) (Contents, error) {
	zipped, err := gzip.NewReader(in)
	if err != nil {
		return Contents{}, bad("it is not a file that `orchestrator backup` wrote (%w)", err)
	}
	r := &reader{files: tar.NewReader(zipped), to: to, blobs: blobSet{}}
	var h header
	if name, err := r.next(); err != nil || name != headerFile || r.decode(&h) != nil || h.Format < 1 {
		return Contents{}, bad("it is not a file that `orchestrator backup` wrote")
	}
	if h.Format > format {
		return Contents{}, bad("%w", pack.Newer(h.Format, format))
	}
	for err = to.begin(h); err == nil; {
		var name string
		switch name, err = r.next(); {
		case err != nil:
		case name == failedFile:
			err = r.givenUp()
		case name == endFile:
			return r.end(zipped)
		default:
			// A writer that fails within a file fills it up, and says why in the next.
			if err = r.take(name); errors.Is(err, ErrBad) {
				if name, _ := r.next(); name == failedFile {
					err = r.givenUp()
				}
			}
		}
	}
	return Contents{}, err
}

type reader struct {
	files *tar.Reader
	to    sink

	runs, notebooks int

	blobs   blobSet
	summary *store.Summary // of the run whose ledger comes next
}

func cutShort(err error) error { return bad("it is cut short or damaged (%w)", err) }

// next moves to the next file, and returns its name.
func (r *reader) next() (string, error) {
	h, err := r.files.Next()
	if err != nil {
		return "", cutShort(err)
	}
	return h.Name, nil
}

// Read reads the present file.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.files.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cutShort(err)
	}
	return n, err
}

// maxWhole bounds what is read into memory whole: a line, a summary or a notebook.
const maxWhole = 2 * jsonv.MaxBytes

func (r *reader) decode(v any) error {
	data, err := io.ReadAll(io.LimitReader(r, maxWhole))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

func (r *reader) givenUp() error {
	reason, _ := io.ReadAll(io.LimitReader(r, 1000)) // any part of it will do
	return bad("%w: %s", ErrGivenUp, reason)
}

func (r *reader) end(zipped io.Reader) (contents Contents, err error) {
	if err = r.decode(&contents); err == nil {
		_, err = io.Copy(io.Discard, zipped) // reading to the end is what checks gzip's checksum
	}
	if err != nil || contents.Runs != r.runs || contents.Notebooks != r.notebooks {
		return contents, bad("its end is damaged, or notebooks or runs are missing from it")
	}
	return contents, nil
}

func (r *reader) take(name string) error {
	if match := notebookFile.FindStringSubmatch(name); match != nil {
		return r.notebook(match[1])
	}
	match := runFile.FindStringSubmatch(name)
	if match == nil {
		return bad("it holds an unknown file, %.200q", name)
	}
	run, file := match[1], match[2]
	switch digest, isBlob := strings.CutPrefix(file, blobFolder); {
	case isBlob && hexDigest.MatchString(digest):
		return r.blob(name, run, digest)
	case file == ledgerFile:
		return r.ledger(run)
	case file == summaryFile:
		if err := r.decode(&r.summary); err == nil || errors.Is(err, ErrBad) {
			return err
		}
	}
	return bad("%.200q is damaged", name)
}

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (r *reader) blob(name, run, digest string) error {
	hash := sha256.New()
	err := r.to.blob(run, digest, io.TeeReader(r, hash))
	if err == nil {
		_, err = io.Copy(hash, r)
	}
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != digest {
		err = bad("%.200q is damaged", name)
	}
	r.blobs.add(run, digest)
	return err
}

func (r *reader) ledger(run string) error {
	check := checker{run: run, sum: r.summary, blobs: r.blobs}
	err := r.to.run(run, check.passing(ledger.ReadLines(r, maxWhole)), r.summary)
	if check.fault != nil {
		return bad("run %s: %w", run, check.fault)
	}
	if errors.Is(err, bufio.ErrTooLong) {
		return bad("run %s: a line of its ledger is too long", run)
	}
	r.blobs.passed(run, r.summary)
	r.summary = nil
	if run != ledger.System {
		r.runs++
	}
	return err
}

func (r *reader) notebook(name string) error {
	var book notebook.Book
	if err := errors.Join(r.decode(&book), book.Check()); err != nil {
		return bad("notebook %s: %w", name, err)
	}
	r.notebooks++
	return r.to.notes(name, book)
}
