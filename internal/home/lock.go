package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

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
)

// ErrOwned says that a server or a local run has the folder.
var ErrOwned = errors.New("another orchestrator owns the data folder")

// Hold is the right to open a folder's store.
type Hold struct {
	Folder
	store, owner *flock.Flock
}

// Own takes the folder for a server or a local run. It waits for commands that
// have the store open, but not for another owner.
func (f Folder) Own(ctx context.Context) (*Hold, error) {
	if err := f.create(); err != nil {
		return nil, err
	}
	h := &Hold{Folder: f, store: flock.New(f.path(storeLock)), owner: flock.New(f.path(ownerLock))}
	// A command that is looking for an owner holds this lock for an instant.
	brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if _, err := h.owner.TryLockContext(brief, poll); err != nil {
		if ctx.Err() == nil && brief.Err() != nil {
			return nil, f.owned()
		}
		return nil, err
	}
	h.Withdraw()
	_, err := h.store.TryLockContext(ctx, poll)
	if err == nil {
		err = h.writeFormat()
	}
	if err != nil {
		h.Release()
		return nil, err
	}
	return h, nil
}

func (f Folder) owned() error {
	who := "it is starting or stopping"
	if owner, _ := f.readOwner(); owner != nil && owner.Run != "" {
		who = fmt.Sprintf("process %d, which is running %s", owner.PID, owner.Run)
	} else if owner != nil {
		who = fmt.Sprintf("process %d, which serves %s", owner.PID, owner.API)
	}
	return fmt.Errorf("%w %s (%s): wait for it, stop it, or use another folder with --data", ErrOwned, f, who)
}

// Visit returns the folder's owner, or if it has none, a hold on its store for
// the length of one command.
func (f Folder) Visit(ctx context.Context) (*Owner, *Hold, error) {
	const timeout = time.Minute
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); {
		owner, owned, err := f.Owner()
		if err != nil || owner != nil {
			return owner, nil, err
		}
		if !owned {
			if err := f.create(); err != nil {
				return nil, nil, err
			}
			h := &Hold{Folder: f, store: flock.New(f.path(storeLock))}
			held, err := h.store.TryLock()
			if err != nil {
				return nil, nil, err
			}
			if held {
				if err := h.writeFormat(); err != nil {
					h.Release()
					return nil, nil, err
				}
				return nil, h, nil
			}
		}
		if !sleep.For(ctx, poll) {
			return nil, nil, ctx.Err()
		}
	}
	return nil, nil, fmt.Errorf("the data folder %s has been busy for %s: is another orchestrator command stuck?", f, timeout)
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
	_ = h.store.Unlock()
	if h.owner != nil {
		h.Withdraw()
		_ = h.owner.Unlock()
	}
}
