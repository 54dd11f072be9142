package executor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/workspace"
	"example.com/rostrum/ledger"
)

// Task is one attempt at a step or a review, with the step's input decoded.
// Its methods are safe for concurrent use.
type Task[In any] struct {
	bus.Task
	Input In `json:"input,omitzero"`

	record *record
}

// Log returns the attempt's log. Writing to it counts as progress.
func (t *Task[In]) Log() io.Writer {
	if t.record == nil {
		return io.Discard
	}
	return t.record
}

// Logf writes a line to the attempt's log.
func (t *Task[In]) Logf(format string, args ...any) {
	_, _ = fmt.Fprintf(t.Log(), format+"\n", args...)
}

// Secrets returns the values that the executor masks in the attempt's log, error,
// findings and question. Mask them in text before cutting it or sending it elsewhere.
func (t *Task[In]) Secrets() []string {
	if t.record == nil {
		return nil
	}
	return slices.Clone(t.record.secrets)
}

// Progress restarts the step's idle timeout.
func (t *Task[In]) Progress() { _, _ = t.Log().Write(nil) }

// SetStatus says in a line what the attempt is doing or waiting for. People see
// it while the attempt runs; the ledger doesn't keep it. Empty text clears it.
func (t *Task[In]) SetStatus(text string) {
	if t.record == nil {
		return
	}
	t.record.mu.Lock()
	defer t.record.mu.Unlock()
	t.record.status = fmt.Sprintf("%.500s", t.record.masked.Mask.Hide(text))
}

// AddUsage adds to the usage that is reported when the attempt ends, however it
// does. Record, unlike this, counts at once and survives a crash.
func (t *Task[In]) AddUsage(u ledger.Usage) {
	if t.record == nil {
		return
	}
	t.record.mu.Lock()
	defer t.record.mu.Unlock()
	t.record.usage = t.record.usage.Plus(u)
}

// A log keeps its start, which says what was tried, and its end, which says
// how that went.
const (
	logHead = 1 << 20
	logTail = 3 << 20
)

// record gathers what an attempt produces besides its output.
type record struct {
	draining *atomic.Bool // the executor's
	send     func(context.Context, wire.Call) (wire.UpdateReply, error)
	worker   *worker
	attempt  *attempt

	recording sync.Mutex // held until a Record is acknowledged, to keep them in order
	records   int

	// These are set before the handler starts.
	clone   *workspace.Clone // if the run has a workspace
	secrets []string

	mu         sync.Mutex
	masked     redact.Stream // all that is written passes through it
	head, tail []byte
	written    int64
	active     time.Time
	occupied   int
	status     string
	usage      ledger.Usage
}

func (r *record) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.active = time.Now()
	r.keep(r.masked.Next(p))
	return len(p), nil
}

func (r *record) keep(p []byte) {
	r.written += int64(len(p))
	room := min(len(p), logHead-len(r.head))
	r.head = append(r.head, p[:room]...)
	r.tail = append(r.tail, p[room:]...)
	if len(r.tail) > 2*logTail {
		r.tail = append(r.tail[:0], r.tail[len(r.tail)-logTail:]...)
	}
}

// log returns the whole log, with a note in place of any part that was dropped.
func (r *record) log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keep(r.masked.Rest())
	tail := r.tail[max(0, len(r.tail)-logTail):]
	if dropped := r.written - int64(len(r.head)+len(tail)); dropped > 0 {
		return fmt.Sprintf("%s\n[%d bytes left out]\n%s", r.head, dropped, tail)
	}
	return string(r.head) + string(tail)
}

// since returns at most the last limit bytes written after offset, and the
// offset of their end.
func (r *record) since(offset int64, limit int) (text []byte, end int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := int(min(r.written-offset, int64(limit)))
	fromTail := min(n, len(r.tail))
	text = append(text, r.head[len(r.head)-(n-fromTail):]...)
	return append(text, r.tail[len(r.tail)-fromTail:]...), r.written
}

func (r *record) idle() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.occupied > 0 {
		return 0
	}
	return time.Since(r.active)
}

// occupy stops the idle timeout, for work that is the executor's and not the handler's.
func (r *record) occupy() (done func()) {
	add := func(n int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.occupied, r.active = r.occupied+n, time.Now()
	}
	add(1)
	return func() { add(-1) }
}

func (r *record) used() ledger.Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.usage
}

func (r *record) currentStatus() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}
