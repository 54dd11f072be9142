package core

import (
	"time"

	"example.com/rostrum/internal/server/engine"
)

// Signal gives a run a value for a step that waits for one.
type Signal struct{ Signal engine.Signal }

func (o Signal) apply(c *Core, now time.Time, r *engine.Run) error {
	return c.Engine.Signal(now, r, o.Signal)
}
