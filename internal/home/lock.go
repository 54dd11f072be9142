package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/silence"
	"example.com/rostrum/internal/base/sleep"
)

// There are two locks. Whoever has the store open holds the store's, because
// NATS takes none. A server or local run also holds the owner's, which tells
// commands to talk to it and not to wait their turn. The kernel drops both when
// a process dies, so neither can go stale.
const (
	storeLock = "store.lock"
	ownerLock = "owner.lock"

	poll = 5 * time.Millisecond
	// briefly outlasts the instant for which a process that only looks at a lock holds it.
	briefly = 500 * time.Millisecond
)

// ErrOwned says that a server or a local run has the folder.
var ErrOwned = errors.New("another orchestrator owns the data folder")

// ErrBusy says that a process which can't be called has had the store open for too long.
var ErrBusy = errors.New("the data folder is busy")

// Hold is the right to open a folder's store.
type Hold struct {
	Folder
	store, owner *flock.Flock
	announced    atomic.Bool
	release      context.CancelFunc // nil until it has the store
}

// Own takes the folder for a server. It waits for commands that have the store
// open, but not for another owner, nor for local runs, which pass it among themselves.
func (f Folder) Own(ctx context.Context) (*Hold, error) {
	if err := f.create(); err != nil {
		return nil, err
	}
	lock := flock.New(f.path(ownerLock))
	brief, cancel := awake.WithTimeout(ctx, briefly)
	defer cancel()
	if _, err := lock.TryLockContext(brief, poll); err != nil {
		if ctx.Err() == nil && brief.Err() != nil {
			return nil, f.owned()
		}
		return nil, err
	}
	running, err := f.LocalRuns()
	if len(running) > 0 {
		err = f.ownedBy("the local run " + slices.Min(slices.Collect(maps.Keys(running))))
	}
	if err != nil {
		_ = lock.Unlock()
		return nil, err
	}
	return f.own(ctx, lock)
}

// Join returns the local run that owns the folder or, if it has no owner, a hold as that. The
// caller must have entered the folder, so that no server takes it from then on.
func (f Folder) Join(ctx context.Context) (*Owner, *Hold, error) {
	for {
		lock := flock.New(f.path(ownerLock))
		free, err := lock.TryLock()
		if err != nil {
			return nil, nil, err
		}
		if free {
			hold, err := f.own(ctx, lock)
			return nil, hold, err
		}
		owner, _, err := f.Owner()
		if owner != nil && owner.Run == "" {
			return nil, nil, f.owned()
		}
		if owner != nil || err != nil {
			return owner, nil, err
		}
		if !sleep.For(ctx, poll) {
			return nil, nil, ctx.Err()
		}
	}
}

// own adds the store's lock to the owner's, or else releases that.
func (f Folder) own(ctx context.Context, owner *flock.Flock) (*Hold, error) {
	h := &Hold{Folder: f, store: flock.New(f.path(storeLock)), owner: owner}
	h.Withdraw()
	_, err := h.store.TryLockContext(ctx, poll)
	if err == nil {
		err = h.begin()
	}
	if err != nil {
		h.Release()
		return nil, err
	}
	return h, nil
}

// begin follows the taking of the store's lock. For as long as the holder can't be asked whether it
// is frozen, it touches that lock each second.
func (h *Hold) begin() error {
	var held context.Context
	held, h.release = context.WithCancel(context.Background())
	go func() {
		for sleep.For(held, time.Second) {
			if !h.announced.Load() {
				_ = os.Chtimes(h.path(storeLock), time.Time{}, time.Now()) // or else others give up sooner
			}
		}
	}()
	return h.writeFormat()
}

func (f Folder) touched() time.Time {
	info, err := os.Stat(f.path(storeLock))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (f Folder) owned() error {
	who := "it is starting or stopping"
	if owner, _ := f.readOwner(); owner != nil && owner.Run != "" {
		who = fmt.Sprintf("process %d, which is running %s", owner.PID, owner.Run)
	} else if owner != nil {
		who = fmt.Sprintf("process %d, which serves %s", owner.PID, owner.API)
	}
	return f.ownedBy(who)
}

func (f Folder) ownedBy(who string) error {
	return fmt.Errorf("%w %s (%s): wait for it, stop it, or use another folder with --data", ErrOwned, f, who)
}

// Visit returns the folder's owner, or if it has none, a hold on its store for
// the length of one command. After a long wait the error is ErrBusy.
func (f Folder) Visit(ctx context.Context) (*Owner, *Hold, error) {
	const timeout = time.Minute
	// Unless they are all suspended, one of the local runs takes over within this time.
	const handover = time.Second
	var waited, quiet time.Duration
	for touched := f.touched(); waited < timeout && quiet < silence.Limit; {
		owner, owned, err := f.Owner()
		if err != nil || owner != nil {
			return owner, nil, err
		}
		if !owned && waited < handover {
			running, _ := f.LocalRuns() // whoever opens the store reports the error
			owned = len(running) > 0
		}
		if !owned {
			if hold, err := f.tryStore(); hold != nil || err != nil {
				return nil, hold, err
			}
		}
		began := time.Now()
		if !sleep.For(ctx, poll) {
			return nil, nil, ctx.Err()
		}
		slept := min(time.Since(began), time.Second) // any longer, and this process was suspended
		waited, quiet = waited+slept, quiet+slept
		if now := f.touched(); !now.Equal(touched) {
			touched, quiet = now, 0
		}
	}
	return nil, nil, fmt.Errorf("%w: %s has been held for %s; is another orchestrator command suspended or stuck?", ErrBusy, f, waited.Round(time.Second))
}

// tryStore returns nil if another process has the store open.
func (f Folder) tryStore() (*Hold, error) {
	if err := f.create(); err != nil {
		return nil, err
	}
	h := &Hold{Folder: f, store: flock.New(f.path(storeLock))}
	if held, err := h.store.TryLock(); !held {
		return nil, err
	}
	if err := h.begin(); err != nil {
		h.Release()
		return nil, err
	}
	return h, nil
}

// Owner returns the folder's owner, without waiting. An owner that is starting or stopping has no addresses, and
// then only owned is true.
func (f Folder) Owner() (owner *Owner, owned bool, err error) {
	lock := flock.New(f.path(ownerLock), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, nil
	case err != nil:
		return nil, false, fmt.Errorf("open the data folder: %w; name another with --data", err)
	case free:
		return nil, false, lock.Unlock()
	}
	owner, err = f.readOwner()
	return owner, true, err
}

// SettledOwner is Owner, but waits for one that is starting or stopping.
func (f Folder) SettledOwner(ctx context.Context) (*Owner, error) {
	if owner, owned, err := f.Owner(); !owned || owner != nil {
		return owner, err
	}
	owner, hold, err := f.Visit(ctx)
	if hold != nil {
		hold.Release()
	}
	return owner, err
}

// Release gives the folder up. The store must be closed first.
func (h *Hold) Release() {
	if h.release != nil {
		h.release()
	}
	_ = h.store.Unlock()
	if h.owner != nil {
		h.Withdraw()
		_ = h.owner.Unlock()
	}
}
