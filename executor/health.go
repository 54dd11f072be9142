package executor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/rostrum/internal/base/diskcheck"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/workspace"
)

// An executor is sick while one of its own checks fails. No check looks at a task, so
// nothing that a task says or names can make an executor sick, however that task fails.

const (
	// checkEvery is how often an executor checks itself, and recheckEvery how often while it is sick.
	checkEvery   = time.Second
	recheckEvery = 250 * time.Millisecond
	// forgetAfter is how long a fault counts in something that only some tasks need. It must not
	// count for ever, or one run with a workspace would stop a fleet that has nowhere to keep any.
	forgetAfter = time.Minute
)

// health is whether the executor can work.
type health struct {
	dir     string          // the working folder's path, when that was last there
	needs   taskstate.Needs // of all its roles
	had     taskstate.Needs // the folders that could be used at the start
	fault   atomic.Pointer[string]
	written atomic.Int64 // when a check last wrote in the temporary folder

	mu      sync.Mutex // held through a check that may change fault
	lacking taskstate.Needs
	since   time.Time
}

// Fault says why the executor is sick, and is empty while it is well. A sick executor
// takes no task, and checks again several times a second.
func (e *Executor) Fault() string {
	if fault := e.health.fault.Load(); fault != nil {
		return *fault
	}
	return ""
}

// checkAtStart comes before any worker, so an executor that starts sick never takes a task.
func (e *Executor) checkAtStart(ctx context.Context) {
	h := &e.health
	for _, r := range e.roles {
		h.needs |= r.Needs
	}
	if h.enterWorkingFolder() == nil {
		h.had |= taskstate.WorkingFolder
	}
	if diskcheck.Look(os.TempDir()) == nil {
		h.had |= taskstate.TempFolder
	}
	e.examine(ctx, h.needs&^taskstate.Processes)
}

func (e *Executor) checkLoop(ctx context.Context) {
	for wait := recheckEvery; sleep.For(ctx, wait); {
		wait = checkEvery
		if (e.Fault() != "" || !looksWell(e.roles...)) && e.examine(ctx, e.health.needs) {
			wait = recheckEvery
		}
	}
}

// looksWell costs a few system calls, and so can come before each attempt.
func looksWell(roles ...*role) bool {
	return !slices.ContainsFunc(roles, func(r *role) bool {
		if r.Needs&taskstate.WorkingFolder != 0 {
			if _, err := os.Getwd(); err != nil {
				return true
			}
		}
		return r.Needs&taskstate.TempFolder != 0 && diskcheck.Look(os.TempDir()) != nil || r.Check != nil && r.Check() != nil
	})
}

// fitFor reports whether an attempt of r may begin.
func (e *Executor) fitFor(ctx context.Context, r *role) bool {
	if e.Fault() != "" {
		return false
	}
	h, now := &e.health, time.Now().UnixNano()
	mustWrite := r.Needs&taskstate.TempFolder != 0 && now-h.written.Load() > int64(checkEvery)
	return !mustWrite && looksWell(r) || !e.examine(ctx, r.Needs&^taskstate.Processes)
}

// examine checks the given needs and any that was lacking, and reports whether the executor is sick.
func (e *Executor) examine(ctx context.Context, needs taskstate.Needs) bool {
	h := &e.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if e.Fault() != "" {
		needs |= h.needs
	}
	if time.Since(h.since) < forgetAfter {
		needs |= h.lacking
	}
	lacking, err := e.check(context.WithoutCancel(ctx), needs)
	if lacking != h.lacking {
		h.lacking, h.since = lacking, time.Now()
	}
	fault := ""
	if err != nil {
		fault = err.Error()
	}
	if fault == e.Fault() {
		return err != nil
	}
	h.fault.Store(&fault)
	e.slots.setSick(err != nil)
	if log := e.cfg.Logger.With("executor", e.cfg.Name); err != nil {
		log.Error("this executor is sick, and takes no task until that is mended", "fault", fault)
	} else {
		log.Warn("this executor is well again")
	}
	for _, w := range e.workers {
		w.conn.Nudge()
	}
	return err != nil
}

// check returns the first fault, with the need that it is in.
func (e *Executor) check(ctx context.Context, needs taskstate.Needs) (taskstate.Needs, error) {
	h := &e.health
	if needs&taskstate.Processes != 0 {
		if errno := shortage(startProcess(ctx)); errno != 0 {
			return taskstate.Processes, fmt.Errorf("it can't start a process (%w): raise its limits on open files, processes and memory, or give it fewer slots", errno)
		}
	}
	if needs&taskstate.WorkingFolder != 0 {
		if err := h.enterWorkingFolder(); err != nil {
			return taskstate.WorkingFolder, err
		}
	}
	if needs&taskstate.TempFolder != 0 {
		if err := diskcheck.Try(os.TempDir()); err != nil {
			return taskstate.TempFolder, fmt.Errorf("its temporary folder %s can't be written (%w): mend that, or set TMPDIR", os.TempDir(), err)
		}
		h.written.Store(time.Now().UnixNano())
	}
	if needs&taskstate.WorkspaceCache != 0 {
		if err := workspace.CheckCache(ctx, e.roles[0].data); err != nil {
			return taskstate.WorkspaceCache, err
		}
	}
	for _, r := range e.roles {
		if r.Check != nil {
			if err := r.Check(); err != nil {
				return 0, fmt.Errorf("role %s: %w", r.name, err)
			}
		}
	}
	return 0, nil
}

// enterWorkingFolder moves the process, if its folder has been removed, to a new one of the same path.
func (h *health) enterWorkingFolder() error {
	dir, err := os.Getwd()
	switch {
	case err == nil:
		h.dir = dir
	case h.dir == "":
		return errors.New("its working folder is gone: start it again in another")
	case os.Chdir(h.dir) != nil:
		return fmt.Errorf("its working folder %s is gone: make that again, or start it in another", h.dir)
	}
	return nil
}

// startProcess takes as many descriptors as the start of a script does.
func startProcess(ctx context.Context) error {
	for range 3 {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer r.Close()
		defer w.Close()
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", ":")
	cmd.Dir, cmd.Env = "/", []string{}
	return cmd.Run()
}

func isAny(err error, errnos ...syscall.Errno) bool {
	return slices.ContainsFunc(errnos, func(errno syscall.Errno) bool { return errors.Is(err, errno) })
}

// scarce reports whether err is for lack of descriptors, processes or memory.
func scarce(err error) bool { return shortage(err) != 0 }

// shortage names such a lack. Before an exec, Go moves a pipe above the child's highest
// descriptor. If that one is the last under the limit, the error is EBADF, not EMFILE.
func shortage(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Op == "fork/exec" && errno == syscall.EBADF {
		return syscall.EMFILE
	}
	if !isAny(err, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM) {
		return 0
	}
	return errno
}

func full(err error) bool { return isAny(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG) }

func unusable(err error) bool {
	return isAny(err, syscall.ENOENT, syscall.ENOTDIR, syscall.EROFS, syscall.EACCES, syscall.EPERM, syscall.EIO, syscall.ESTALE)
}
