package core

import (
	"errors"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

// Order is what a person tells a run to do.
type Order interface {
	apply(c *Core, now time.Time, r *engine.Run) error
}

// Order gives a run an order. Its answer always waits for an append, because an
// order that changes nothing here might under a later owner.
func (c *Core) Order(now time.Time, r *engine.Run, o Order) error {
	c.ConfirmOwnership()
	return o.apply(c, now, r)
}

// Cancel ends a run, or one step of it if Step is not empty.
type Cancel struct{ Step, Actor string }

func (o Cancel) apply(c *Core, now time.Time, r *engine.Run) error {
	return c.Engine.Cancel(now, r, o.Step, o.Actor)
}

// Pause lets no further attempt or model call start in a run.
type Pause struct{ Reason, Actor string }

func (o Pause) apply(c *Core, now time.Time, r *engine.Run) error {
	return c.Engine.Pause(now, r, o.Actor, o.Reason)
}

// Resume carries a run on, with any limits on spending that Raise sets.
type Resume struct {
	Raise runs.Limits
	Actor string
}

func (o Resume) apply(c *Core, now time.Time, r *engine.Run) error {
	if c.cfg.OnlyLocal && !c.drives(r.Root()) {
		return engine.Refuse(engine.ErrConflict, "there is no server to do this run, only local runs of their own: give `orchestrator resume %s` in their directory", r.ID())
	}
	if o.Raise.Tokens < 0 || o.Raise.USD < 0 {
		return engine.Refuse(engine.ErrInvalid, "a limit can't be negative")
	}
	return c.Engine.Resume(now, r, o.Actor, o.Raise)
}

// Tell leaves a message for a step's agent.
type Tell struct {
	Step, Text, Actor string
	// AwaitFleet asks for engine.ErrFleetUnknown, where otherwise the step would be taken to hear.
	AwaitFleet bool
}

func (o Tell) apply(c *Core, now time.Time, r *engine.Run) error {
	if err := c.Engine.CheckHears(r, o.Step); err != nil && (o.AwaitFleet || !errors.Is(err, engine.ErrFleetUnknown)) {
		return err
	}
	return c.Engine.Tell(now, r, o.Step, o.Text, o.Actor)
}

// SummaryByKey is store.Store.SummaryByKey for the live runs, and fills in only Run and Request.
//
// A driver asks here first and HISTORY second, because a run leaves memory
// only once its key is stored. It lets no other submission with that key in
// until it has called Engine.Submit.
func (c *Core) SummaryByKey(digest string) *store.Summary {
	if r := c.Engine.RunByKey(digest); r != nil {
		return &store.Summary{Run: r.ID(), Request: r.Request()}
	}
	return nil
}

// CheckRepeat refuses a submission whose key an earlier run used with another plan or other inputs. It needs no lock.
func CheckRepeat(earlier *store.Summary, s engine.Submission) error {
	if earlier.Request != s.Request() {
		return engine.Refuse(engine.ErrConflict, "the key belongs to run %s, which has another plan or other inputs, labels or priority: use a new key", earlier.Run)
	}
	return nil
}
