package taskstate

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
)

// Role is how a role's tasks are served. An executor.RoleOption changes it.
type Role struct {
	// Slots, if positive, caps how many of the executor's slots the role may fill.
	Slots int
	// Scripts lets the role take run steps. Without it, such a step fails and the handler is not called.
	Scripts bool
	// Deaf says that the handler never reads what people tell a step, so that they are refused.
	Deaf bool
	// Clones and Secrets are as given to the options of those names.
	Clones, Secrets []string
	// Needs is what every task needs of its executor, which is sick without that. A role
	// that has any must call State.Begin. For any other, a task begins when its handler is called.
	Needs Needs
	// Check, if set, finds a fault that is the role's own. It is called often.
	Check func() error
	// Start, if set, starts what the role keeps from one task to the next. ctx bounds only the start.
	Start func(context.Context, *slog.Logger) (stop func(), err error)
	// Alone says that no other executor serves its runs, so a subtask for a role that this one lacks would never start.
	Alone bool
}

// Needs is a set of things that tasks need of their executor.
type Needs uint8

// What tasks may need.
const (
	WorkingFolder Needs = 1 << iota
	TempFolder
	Processes
	WorkspaceCache
)

// Suspension is an error that ends an attempt with neither success nor failure.
type Suspension interface {
	error
	// Describe fills in the attempt's report.
	Describe(*wire.Report)
}

// Suspends reports whether err ends an attempt that is to be carried on later: whether
// it is from executor's Ask, AskApproval, Delegate, Pause, Defer or Yield, or from Reserve or Permit at a limit, a pause or a long wait.
func Suspends(err error) bool {
	_, ok := errors.AsType[Suspension](err)
	return ok
}

// Midway marks a suspension as one that came in the middle of work which no checkpoint covers. A step whose
// on_lost is ask or fail then starts again only after a person's approval. Any other error is returned as it is.
func Midway(err error) error {
	if s, ok := errors.AsType[Suspension](err); ok {
		return midway{s}
	}
	return err
}

type midway struct{ Suspension }

func (m midway) Unwrap() error { return m.Suspension }

func (m midway) Describe(r *wire.Report) {
	m.Suspension.Describe(r)
	r.Midway = true
}

// Permanent is the error of executor.Permanent.
type Permanent struct{ Err error }

func (p Permanent) Error() string { return p.Err.Error() }
func (p Permanent) Unwrap() error { return p.Err }

// Lost is the error of an attempt whose process died under it, and says how. The step's on_lost decides what follows.
type Lost string

func (l Lost) Error() string { return string(l) }

// Crowded is the suspension of a task that is to ask again, after Delay, for a part of what is left of its run's limits and budgets.
type Crowded struct {
	Reason string
	Delay  time.Duration
	// Needs is the Least of a call for which a budget has too little left.
	Needs ledger.Amount
}

func (c Crowded) Error() string { return "deferred: " + c.Reason }

// Describe fills in the attempt's report.
func (c Crowded) Describe(r *wire.Report) {
	r.Outcome, r.Awaits, r.Error, r.Backoff = wire.Deferred, wire.Room, c.Reason, c.Delay
}
