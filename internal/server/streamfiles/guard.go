package streamfiles

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"

	"example.com/rostrum/ledger"
)

// Guard watches over the store of one embedded server. It is safe for concurrent use.
//
// Its note is written after NATS has synced a record and before anyone hears of that, but is
// itself synced only now and then: a second sync would halve the speed of commits. So the
// note never says too much, and says too little only after the machine itself has failed.
type Guard struct {
	store   string
	streams [len(Kinds)]*stream

	mu       sync.Mutex
	file     *os.File // nil until the first Check has passed
	extents  extents
	unsynced bool
}

// NewGuard is for the store in a folder, which the caller must have locked.
func NewGuard(store string) *Guard {
	g := &Guard{store: store}
	for i, kind := range Kinds {
		g.streams[i] = newStream(store, kind)
	}
	return g
}

// Check must pass before each start of NATS. Its error is ledger.ErrDamaged if anything that was
// acknowledged is missing, or NATS would drop records. It then changes nothing, so it will fail again.
func (g *Guard) Check() (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	noted, first := &g.extents, g.file == nil
	if first {
		if noted, err = readNote(g.store); err != nil {
			return err
		}
	}
	var have extents
	var buffer Block
	for i, s := range g.streams {
		have[i], err = s.check(noted.of(i), &buffer)
		if s.derived() && first && errors.Is(err, ledger.ErrDamaged) {
			have[i], s.unread, err = Extent{}, nil, os.RemoveAll(s.dir)
		}
		if err != nil {
			return err
		}
	}
	if noted == nil {
		err = createNote(g.store, &have)
	}
	if first && err == nil {
		g.file, err = os.OpenFile(notePath(g.store), os.O_WRONLY, 0)
	}
	if err != nil {
		return err
	}
	return g.write(have)
}

func (g *Guard) write(e extents) error {
	if _, err := g.file.WriteAt(e.encode(), 0); err != nil {
		return fmt.Errorf("note what is acknowledged: %w", err)
	}
	g.extents, g.unsynced = e, true
	return nil
}

func (g *Guard) change(kind string, f func(*Extent)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	e := g.extents
	f(&e[slices.Index(Kinds[:], kind)])
	if e == g.extents {
		return nil
	}
	return g.write(e)
}

func (g *Guard) stream(kind string) *stream { return g.streams[slices.Index(Kinds[:], kind)] }

// Stored notes that a record is synced. It may be repeated.
func (g *Guard) Stored(kind, subject string, seq uint64) error {
	return g.change(kind, func(e *Extent) {
		if seq > e.Last {
			e.Last, e.Bytes = seq, 0
		}
		if revisions := g.stream(kind).revisions; revisions != nil && seq > revisions[subject] {
			e.Revisions += seq - revisions[subject]
			revisions[subject] = seq
		}
	})
}

// Removing notes, durably, that a stream from which some records are gone is about to lose more.
func (g *Guard) Removing(kind string, gone, more uint64) error {
	g.stream(kind).pruned.Store(true)
	if err := g.change(kind, func(e *Extent) { e.Removed, e.Bytes = min(e.Removed, gone)+more, 0 }); err != nil {
		return err
	}
	return g.file.Sync()
}

// BeforeRead must pass before NATS is asked for the records of a subject, from a sequence on, or to remove them.
func (g *Guard) BeforeRead(kind, subject string, from uint64) error {
	s := g.stream(kind)
	err := s.beforeRead(subject, from)
	if s.derived() && errors.Is(err, ledger.ErrDamaged) {
		// No stream is that long, so the next start finds this one short, and drops it.
		_ = g.Stored(kind, subject, math.MaxUint64)
		return fmt.Errorf("%w (it is only an index, which a restart of the orchestrator makes again)", err)
	}
	return err
}

// Sync makes the note durable.
func (g *Guard) Sync() error {
	g.mu.Lock()
	file, unsynced := g.file, g.unsynced
	g.unsynced = false
	g.mu.Unlock()
	if !unsynced {
		return nil
	}
	return file.Sync()
}

// Close follows the end of NATS. It notes the streams' sizes, by which the next start sees that a file was cut short.
func (g *Guard) Close() error {
	if g.file == nil {
		return nil
	}
	var errs []error
	for _, s := range g.streams {
		if _, _, total, err := s.sizes(); err == nil {
			errs = append(errs, g.change(s.kind, func(e *Extent) { e.Bytes = total }))
		}
	}
	return errors.Join(append(errs, g.Sync(), g.file.Close())...)
}
