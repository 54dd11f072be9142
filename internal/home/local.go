package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/rostrum/internal/base/sleep"
)

// localDir has two empty files for each local run, which its process keeps locked: RUN, so that no other
// process does the same run, and RUN.EXECUTOR. The kernel drops the locks when a process dies and keeps
// them while it is suspended, which no heartbeat could tell apart.
const localDir = "local"

// ErrRunning says that another process is doing a run.
var ErrRunning = errors.New("another process is doing that run")

// Presence shows the folder's other users that this process is doing a local run.
type Presence struct {
	folder Folder
	run    string
	locked []*os.File
}

// Enter reserves a root run for this process, until Leave.
func (f Folder) Enter(ctx context.Context, run string) (*Presence, error) {
	if err := f.create(); err != nil {
		return nil, err
	}
	p := &Presence{folder: f, run: run}
	if err := p.lock(ctx, run); err != nil {
		return nil, err
	}
	return p, nil
}

// Announce names the executor that is to have the run's tasks. An owner takes any claim
// under that name to be this process's, so those of an earlier one must have been settled.
func (p *Presence) Announce(ctx context.Context, executor string) error {
	return p.lock(ctx, p.run+"."+executor)
}

func (p *Presence) lock(ctx context.Context, name string) error {
	dir := p.folder.path(localDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A process that is looking for local runs holds the lock for an instant, and may remove the file.
	for range briefly / poll {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		locked, err := tryLock(file, syscall.LOCK_EX)
		if locked && inPlace(file) {
			p.locked = append(p.locked, file)
			return nil
		}
		_ = file.Close()
		if err != nil {
			return err
		}
		if !sleep.For(ctx, poll) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("%w: follow it with `orchestrator watch %s`", ErrRunning, p.run)
}

// Leave may be repeated.
func (p *Presence) Leave() {
	for _, file := range slices.Backward(p.locked) {
		_ = os.Remove(file.Name()) // or else the next owner does
		_ = file.Close()
	}
	p.locked = nil
}

// LocalRuns returns the executor of each root run that a living process is doing. It is empty for one that is starting.
func (f Folder) LocalRuns() (map[string]string, error) { return f.localRuns(false) }

// LocalRuns also removes the files of processes that have died. Two at once could remove a new one's.
func (h *Hold) LocalRuns() (map[string]string, error) { return h.localRuns(true) }

func (f Folder) localRuns(tidy bool) (map[string]string, error) {
	entries, err := os.ReadDir(f.path(localDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("look for local runs: %w", err)
	}
	executors := map[string]string{}
	for _, entry := range entries { // in order of name, so RUN comes before RUN.EXECUTOR
		file, err := os.Open(filepath.Join(f.path(localDir), entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var free bool
		if err == nil {
			free, err = tryLock(file, syscall.LOCK_SH)
			if free && tidy && inPlace(file) {
				_ = os.Remove(file.Name())
			}
			_ = file.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("look for local runs: %w", err)
		}
		if !free {
			run, executor, _ := strings.Cut(entry.Name(), ".")
			executors[run] = executor
		}
	}
	return executors, nil
}

func tryLock(file *os.File, how int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// inPlace reports whether file's name still leads to it.
func inPlace(file *os.File) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(file.Name())
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}
