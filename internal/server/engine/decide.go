package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// decision is the answer to one input, as events. Each is applied as it is
// emitted, because the next depends on it; they are committed together.
type decision struct {
	*Run
	share  *share // its tree's
	now    time.Time
	events []*ledger.Event
	facts  []Fact
}

// An input checks what it needs before it emits anything, and may refuse.
type input func(*decision) error

// guard sets the run aside if f breaks an invariant or meets a damaged value,
// so that one run's fault doesn't stop the others.
func (r *Run) guard(f func() error) (err error) {
	if r.broken != nil {
		return r.broken
	}
	defer func() {
		if p := recover(); p != nil {
			r.broken = fmt.Errorf("run %s is set aside until the orchestrator restarts: %v", r.id, p)
			err = r.broken
			if e := r.engine; e != nil {
				e.batch.SetAside = append(e.batch.SetAside, err)
				e.scheduler.RemoveRun(r.id)
				e.hide(r)
				e.retally(r)
				r.touchedHolds = nil // by events that will never be committed
				if e.leading {
					e.together(e.now, func() { e.book(e.now, r); e.trackHolds(e.now, r) })
				}
			}
		}
	}()
	return f()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (d *decision) emit(next event.Event) {
	e := next.In(d.id, d.now)
	e.Data.Error, e.Data.Reason = clip(e.Data.Error), clip(e.Data.Reason)
	d.events = append(d.events, e)
	d.spend(eventCost)
	d.applyObserved(e)
}

// clip keeps an error short enough for a line of the ledger and of a table.
func clip(text string) string {
	const most = 2000
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// after returns the zero time if there is no timeout.
func (d *decision) after(timeout time.Duration) time.Time {
	if timeout <= 0 {
		return time.Time{}
	}
	return d.now.Add(timeout)
}

// The kinds of refusal. A refused input changes nothing.
var (
	ErrUnknown  = errors.New("unknown")
	ErrConflict = errors.New("conflict")
	ErrInvalid  = errors.New("invalid")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// Refuse returns an error of the given kind, whose text is for the user.
func Refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}
