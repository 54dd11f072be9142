// Package core joins the engine of runs to the system's state machine.
package core

import (
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// Core is not safe for concurrent use.
type Core struct {
	Engine *engine.Engine
	System system.System
	// Notify says that somebody receives notifications.
	Notify bool

	followed uint64 // the journal's position at the last CatchUp
}

// Ready is what the inputs since the last one led to. Its Entries include the system's lines.
type Ready struct {
	engine.Batch
	System system.Batch
}

// Uncommitted reports whether there are events that no Ready has taken yet.
func (c *Core) Uncommitted() bool { return c.Engine.Uncommitted() || c.System.Uncommitted() }

// HasReady reports whether Ready may have anything to return.
func (c *Core) HasReady() bool { return c.Engine.Stirred() || c.System.Uncommitted() }

// Ready returns the work so far.
func (c *Core) Ready() Ready {
	rd := Ready{Batch: c.Engine.Flush()}
	for i := 0; c.Notify && i < len(rd.Facts); i++ {
		c.System.Announce(&rd.Facts[i])
	}
	rd.System = c.System.Flush()
	if len(rd.System.Lines) > 0 {
		rd.Entries = append(rd.Entries, store.Entry{Run: ledger.System, First: rd.System.First, Lines: rd.System.Lines})
	}
	return rd
}
