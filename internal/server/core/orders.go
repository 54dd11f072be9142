package core

import (
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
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
	if only := c.cfg.Only; only != "" && only != r.Root() {
		return engine.Refuse(engine.ErrConflict, "the data folder is held by the local run %s, which runs nothing else: wait for it to end", only)
	}
	if o.Raise.Tokens < 0 || o.Raise.USD < 0 {
		return engine.Refuse(engine.ErrInvalid, "a limit can't be negative")
	}
	return c.Engine.Resume(now, r, o.Actor, o.Raise)
}

// Tell leaves a message for a step's agent.
type Tell struct{ Step, Text, Actor string }

func (o Tell) apply(c *Core, now time.Time, r *engine.Run) error {
	return c.Engine.Tell(now, r, o.Step, o.Text, o.Actor)
}

// KeyUse is the run that a submit key belongs to. The zero value says that the key is free.
//
// A driver asks Core.KeyUse first and HISTORY second, because a run leaves memory
// only once its key is stored. It lets no other submission with that key in
// until it has called Engine.Submit.
type KeyUse struct{ Run, request string }

// KeyUse looks for the digest of a submit key among the live runs.
func (c *Core) KeyUse(key string) KeyUse {
	if r := c.Engine.RunByKey(key); r != nil {
		return KeyUse{r.ID(), r.Request()}
	}
	return KeyUse{}
}

// ArchivedKeyUse is KeyUse for the summary that HISTORY has under a key, or nil.
func ArchivedKeyUse(summary *store.Summary) KeyUse {
	if summary == nil {
		return KeyUse{}
	}
	return KeyUse{summary.Run, summary.Request}
}

// Check refuses a submission whose key was used with another plan or other inputs. It needs no lock.
func (u KeyUse) Check(s engine.Submission) error {
	if u.Run != "" && u.request != engine.RequestDigest(ledger.NewValue(s.Stored), ledger.NewValue(s.Bound)) {
		return engine.Refuse(engine.ErrConflict, "the key belongs to run %s, which has another plan or other inputs: use a new key", u.Run)
	}
	return nil
}
