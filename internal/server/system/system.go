// Package system is the state machine of all that lies outside runs: tokens,
// prunes, stored plans, the signer and notifications. Its ledger is @system. Like the engine,
// it does no I/O and reads no clock, and its memory runs ahead of storage.
package system

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// System is not safe for concurrent use. The zero value has an empty ledger.
type System struct {
	state  state
	batch  Batch
	timers timers
}

// state is the fold of the ledger. Its JSON goes in the journal's marks, so
// that a start doesn't replay every takeover that ever was.
type state struct {
	Tip    ledger.Tip `json:"tip"`
	Tokens []token    `json:"tokens,omitempty"`
	// Pruning are runs whose removal has been recorded, and may be unfinished.
	Pruning []ledger.Pruned `json:"pruning,omitempty"`
	// Signer is the public key of the latest owner.
	Signer string `json:"signer,omitempty"`
	// Notifications are those not yet settled, oldest first.
	Notifications []Notification `json:"notifications,omitempty"`
	plans
	accounts
}

// Batch is what the inputs since the last one led to.
type Batch struct {
	// Lines are to be committed, and First is the sequence of the first.
	First uint64
	Lines [][]byte
	// Queued are the notifications that the lines queue, and Dropped those that make room for them.
	Queued, Dropped []Notification
	// Fired counts what triggers have done, recorded or not. Refusals are those that the lines record.
	Fired    map[Fired]int
	Refusals []Refusal
}

// Uncommitted reports whether there are lines that no batch has taken yet.
func (s *System) Uncommitted() bool { return len(s.batch.Lines) > 0 }

// HasWork reports whether Flush has anything to return.
func (s *System) HasWork() bool { return s.Uncommitted() || len(s.batch.Fired) > 0 }

// Flush returns the batch so far, and starts the next.
func (s *System) Flush() Batch {
	b := s.batch
	s.batch = Batch{}
	return b
}

// record adds an event to the ledger.
func (s *System) record(now time.Time, e event.Event) {
	next := e.In(ledger.System, now)
	if !s.Uncommitted() {
		s.batch.First = s.Seq() + 1
	}
	chain := ledger.ChainAt(s.state.Tip)
	s.batch.Lines = append(s.batch.Lines, chain.Append(next))
	if err := s.state.apply(next, chain.Tip()); err != nil {
		panic(err) // committed, the line would keep every later start from reading the ledger
	}
}

func (s *state) apply(e *ledger.Event, tip ledger.Tip) error {
	switch d := e.Data; e.Type {
	case ledger.SystemTakeover:
		s.Signer = d.PublicKey
	case ledger.TokenCreated:
		s.Tokens = append(s.Tokens, token{runs.Token{Name: d.Name, Scopes: d.Scopes, Roles: d.Roles, Created: e.Time}, d.Digest})
	case ledger.TokenRevoked:
		s.Tokens = slices.DeleteFunc(s.Tokens, func(t token) bool { return t.Name == d.Name })
	case ledger.SystemPruneStarted:
		s.Pruning = append(s.Pruning, d.Runs...)
	case ledger.SystemPruned:
		s.Pruning = nil
	case ledger.NotificationQueued:
		var n Notification
		if err := json.Unmarshal(d.Notification, &n); err != nil {
			return err
		}
		s.Notifications = append(s.Notifications, n)
	case ledger.BudgetSet, ledger.BudgetRemoved, ledger.BudgetReached, ledger.SpendingCounted:
		s.accounts.apply(e)
	case ledger.NotificationSettled:
		s.removeNotification(d.Name)
	case ledger.PlanApplied, ledger.PlanScheduled, ledger.PlanEnabled, ledger.PlanDisabled, ledger.PlanRemoved, ledger.TriggerFired:
		if err := s.applyToPlan(e); err != nil {
			return err
		}
	case ledger.SystemRestored:
		s.disableAll()
	default:
		return fmt.Errorf("event %d is a %s, which this build of Rostrum doesn't know: upgrade it", e.Seq, e.Type)
	}
	s.Tip = tip
	return nil
}

// Seq is the number of lines in the ledger.
func (s *System) Seq() uint64 { return s.state.Tip.Seq }

// Snapshot is what a trim must keep of the ledger.
func (s *System) Snapshot() []byte { return jsonv.Must(s.state) }

// Restore skips ahead to a snapshot, if there is one and it is newer.
func (s *System) Restore(snapshot []byte) error {
	if snapshot == nil {
		return nil
	}
	var stored state
	if err := json.Unmarshal(snapshot, &stored); err != nil {
		return fmt.Errorf("%w: %s: %w", ledger.ErrDamaged, ledger.System, err)
	}
	if stored.Tip.Seq > s.Seq() {
		s.state = stored
		s.state.index()
	}
	return nil
}

// Follow folds the next committed lines.
func (s *System) Follow(lines [][]byte) error {
	chain := ledger.ChainAt(s.state.Tip)
	for _, line := range lines {
		e, err := chain.Accept(line)
		if err == nil {
			err = s.state.apply(e, chain.Tip())
		}
		if err != nil {
			return fmt.Errorf("%w: %s, line %d: %w", ledger.ErrDamaged, ledger.System, s.Seq()+1, err)
		}
	}
	return nil
}

// RecordTakeover records a new owner, and the public key, in hex, that it seals with.
func (s *System) RecordTakeover(now time.Time, name, signer string) {
	s.record(now, event.SystemTakeover(name, signer))
}

// Signer is the public key of the last owner that recorded its takeover.
func (s *System) Signer() string { return s.state.Signer }

// StartPrune records which runs are to go. It must be committed before any is
// touched, so that the next owner can finish what a crash cuts short.
func (s *System) StartPrune(now time.Time, runs []ledger.Pruned, actor string) {
	const each = 200 // keeps a line well within its size
	for some := range slices.Chunk(runs, each) {
		s.record(now, event.SystemPruneStarted(actor, some))
	}
}

// FinishPrune records that the runs of Pruning are gone.
func (s *System) FinishPrune(now time.Time, actor string) {
	s.record(now, event.SystemPruned(actor, len(s.state.Pruning)))
}

// Pruning lists the runs whose removal has started, and not finished. The caller must not change the list.
func (s *System) Pruning() []ledger.Pruned { return s.state.Pruning }
