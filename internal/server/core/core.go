// Package core makes every decision of an orchestrator's term as the journal's
// owner. It joins the engine of runs to the system's state machine. It writes
// nothing, starts no goroutine, takes no lock and reads no clock: inputs come in
// with the time, and work comes out as data. The service drives it in
// production, and the simulation drives the same code.
//
// A driver calls CatchUp until it has won the journal by an append, and then
// TakeOver. From then on it has these duties:
//
//   - After an input or a read, ask AnswerAfter which commit the answer must wait
//     for. Memory runs ahead of storage, so nothing may be shown before then.
//   - While HasReady, take a Ready, carry it out, and pass it to Advance.
//   - Do each of a Ready's Jobs while other inputs go on, and pass it to Engine.Finish.
//   - Do each of its Firings likewise, and pass it to Fire.
//   - While HasUpkeep, take an Upkeep, carry it out, and pass it to Archived.
//   - Call Tick at NextTick, which any input or Advance may bring forward.
//   - Call PrepareSweep and Sweep, as often as Sweep says.
//   - If a commit fails, discard the Core and every answer that was waiting.
package core

import (
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger/store"
)

// Config describes a Core.
type Config struct {
	// Store is only read, and only CatchUp reads it with I/O.
	Store *store.Store
	Blobs engine.Blobs
	// Key seals ledgers.
	Key   ed25519.PrivateKey
	Lease time.Duration
	// Dispatch is false for an orchestrator that only answers commands.
	Dispatch bool
	// OnlyLocal is true for a local run, which drives no run but those in Locals.
	OnlyLocal bool
	// Locals is as in engine.Config.
	Locals map[string]string
	// Replicated says that another orchestrator may take over at any time.
	Replicated bool
	// Notify says that somebody receives notifications.
	Notify bool
	// Room, if set, refuses a scheduled run of so many bytes. Only a Firing's Do calls it.
	Room func(need int) error
	// TrimCommits is how many commits the journal gains between trims. Zero is the default.
	TrimCommits int
	// Share is engine.Config's.
	Share int
}

// Core is not safe for concurrent use.
type Core struct {
	// Engine and System may be read freely. They also take directly any input
	// that Core has no method for.
	Engine *engine.Engine
	System system.System

	cfg       Config
	followed  uint64 // the journal's position at the last CatchUp
	restored  []byte // the snapshot of the latest mark that it has seen
	commits   commits
	clock     clock
	archive   archive
	schedules schedules
}

// New returns a core that has read nothing yet.
func New(cfg Config) *Core {
	c := &Core{cfg: cfg, archive: archive{trimCommits: cmp.Or(cfg.TrimCommits, trimCommits), trimBytes: trimBytes}}
	c.Engine = engine.New(engine.Config{
		Lease: cfg.Lease, Key: cfg.Key, Blobs: cfg.Blobs, Drives: c.drives, Locals: cfg.Locals, Share: cfg.Share,
	})
	return c
}

func (c *Core) drives(root string) bool {
	return c.cfg.Dispatch && (!c.cfg.OnlyLocal || c.Engine.Local(root) != "")
}

// TakeOver starts to drive what CatchUp has read. The driver must first append to
// the journal, directly after that, which fences every earlier owner. The journal's
// position is then its term, and System.Notifications are those that it must deliver.
func (c *Core) TakeOver(now time.Time, name string) {
	c.clock = clock{ticked: now, listeningSince: now}
	c.Engine.SetBudgets(now, c.System.Spent, c.System.Budgets()...)
	c.Engine.TakeOver(now)
	c.startSchedules(now)
	if c.cfg.Dispatch {
		c.System.RecordTakeover(now, name, hex.EncodeToString(c.cfg.Key.Public().(ed25519.PublicKey)))
	}
}
