// Package taskstate is what package executor shares with Rostrum's own handlers, and
// keeps out of its public API.
package taskstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/workspace"
	"example.com/rostrum/ledger"
)

// A log keeps its start, which says what was tried, and its end, which says
// how that went.
const (
	logHead = 1 << 20
	logTail = 3 << 20
)

// State gathers what an attempt produces besides its result. Its methods are safe for concurrent use.
type State struct {
	// Clone is set before the handler starts, if the run has a workspace.
	Clone *workspace.Clone
	// OnError, if set, is told of an error that the attempt survives, in case its executor is at fault.
	OnError func(error)
	secrets redact.Variables

	begun, dropsFiles atomic.Bool

	mu         sync.Mutex
	masked     redact.Stream // all that is written passes through it
	head, tail []byte
	written    int64
	active     time.Time
	idlePauses int
	status     string
	waits      []*string     // the statuses of those under way, oldest first
	waited     time.Duration // in those, up to counted
	counted    time.Time
	usage      ledger.Usage
}

// Of returns the state of an executor.Task, which is the writer of its log. A task
// that was made by hand gets an empty one.
func Of(task interface{ Log() io.Writer }) *State {
	if s, ok := task.Log().(*State); ok {
		return s
	}
	return new(State)
}

// SetSecrets says what to mask. It must be called before the handler starts.
func (s *State) SetSecrets(v redact.Variables) { s.secrets, s.masked.Mask = v, v.Mask }

// Secrets returns the values that the executor masks in the attempt's log, error,
// findings and question. Mask them in text before cutting it or sending it elsewhere.
func (s *State) Secrets() []string { return slices.Clone(s.secrets.Values) }

// Mask hides the Secrets. It must not be changed.
func (s *State) Mask() redact.Mask { return s.secrets.Mask }

// RefuseSecret returns an error if value, which is to be stored and computed with, holds one of the Secrets.
func (s *State) RefuseSecret(what string, value json.RawMessage) error {
	if name := s.secrets.HeldIn(value); name != "" {
		return fmt.Errorf("%s holds the secret in the executor's variable %s, so it was not stored: "+
			"leave it out, and have later steps read the variable; or if it is no secret, rename the variable", what, name)
	}
	return nil
}

// DropFiles keeps the workspace from being saved if the attempt is suspended. It is for
// a program that starts again from its top, and would make its changes a second time.
func (s *State) DropFiles() { s.dropsFiles.Store(true) }

// DropsFiles reports whether DropFiles has been called.
func (s *State) DropsFiles() bool { return s.dropsFiles.Load() }

// Begin must come before anything of the task's own runs. Until then, a sick
// executor can hand the task back with no risk that it is done twice.
func (s *State) Begin() { s.begun.Store(true) }

// Begun reports whether Begin has been called.
func (s *State) Begun() bool { return s.begun.Load() }

// Write adds to the log, and restarts the idle timeout.
func (s *State) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = time.Now()
	s.keep(s.masked.Next(p))
	return len(p), nil
}

func (s *State) keep(p []byte) {
	s.written += int64(len(p))
	room := min(len(p), logHead-len(s.head))
	s.head = append(s.head, p[:room]...)
	s.tail = append(s.tail, p[room:]...)
	if len(s.tail) > 2*logTail {
		s.tail = append(s.tail[:0], s.tail[len(s.tail)-logTail:]...)
	}
}

// Log returns the whole log, with a note in place of any part that was dropped.
func (s *State) Log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keep(s.masked.Rest())
	tail := s.tail[max(0, len(s.tail)-logTail):]
	if dropped := s.written - int64(len(s.head)+len(tail)); dropped > 0 {
		return fmt.Sprintf("%s\n[%d bytes left out]\n%s", s.head, dropped, tail)
	}
	return string(s.head) + string(tail)
}

// LogSince returns at most the last limit bytes written after offset, and the
// offset of their end.
func (s *State) LogSince(offset int64, limit int) (text []byte, end int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := int(min(s.written-offset, int64(limit)))
	fromTail := min(n, len(s.tail))
	text = append(text, s.head[len(s.head)-(n-fromTail):]...)
	return append(text, s.tail[len(s.tail)-fromTail:]...), s.written
}

// Idle is how long the handler has shown no progress.
func (s *State) Idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idlePauses > 0 {
		return 0
	}
	return time.Since(s.active)
}

// PauseIdleTimeout stops the idle timeout until done is called, for work that is the executor's and not the handler's.
func (s *State) PauseIdleTimeout() (done func()) {
	add := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.idlePauses += n
		s.active = time.Now()
	}
	add(1)
	return func() { add(-1) }
}

// AddUsage adds to the usage that the attempt's report carries.
func (s *State) AddUsage(u ledger.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usage = s.usage.Plus(u)
}

// Usage is the sum of what AddUsage was given.
func (s *State) Usage() ledger.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}

// SetStatus masks text, and then cuts it to length.
func (s *State) SetStatus(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = s.line(text)
}

func (s *State) line(text string) string { return fmt.Sprintf("%.500s", s.masked.Mask.Hide(text)) }

// Waiting has the step's timeouts stand still, and puts text in front of its status, until done is called. Waits may overlap.
func (s *State) Waiting(text string) (done func()) {
	resume := s.PauseIdleTimeout()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.countWait()
	shown := new(s.line(text))
	s.waits = append(s.waits, shown)
	return func() {
		resume()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.countWait()
		s.waits = slices.DeleteFunc(s.waits, func(other *string) bool { return other == shown })
	}
}

func (s *State) countWait() {
	now := time.Now()
	if len(s.waits) > 0 {
		s.waited += now.Sub(s.counted)
	}
	s.counted = now
}

// TakeWaited returns the time spent in Waiting since it was last called.
func (s *State) TakeWaited() (waited time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.countWait()
	waited, s.waited = s.waited, 0
	return waited
}

// Status is what the next heartbeat says of the attempt.
func (s *State) Status() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waits) > 0 {
		return *s.waits[0]
	}
	return s.status
}

// ForReview reports whether t is a review, or is done for one. It should then take
// no instructions from files that the run may have changed.
func ForReview(t bus.Task) bool { return t.Review != nil || t.ForReview }

// BaseFiles returns a folder that has the given paths of the workspace as they
// were before any step of the run. They are relative to the clone, and may be folders.
// It lasts for the attempt. It is an error if the run has no workspace.
func (s *State) BaseFiles(ctx context.Context, paths ...string) (dir string, err error) {
	if s.Clone == nil {
		return "", errors.New("the run has no workspace, and so no base")
	}
	defer s.PauseIdleTimeout()()
	return s.Clone.Base(ctx, paths...)
}

// RevertToBase puts every file and folder of the clone that has one of the given names
// back as it was before any step of the run, and returns the files that differed.
// It is only for a task that is ForReview, and does nothing if the run has no workspace.
func (s *State) RevertToBase(ctx context.Context, names ...string) (differed []string, err error) {
	if s.Clone == nil {
		return nil, nil
	}
	defer s.PauseIdleTimeout()()
	return s.Clone.Revert(ctx, names...)
}
