package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// maxCheckpoints keeps a task small enough to be delivered.
const maxCheckpoints = 256 << 20

// CheckUpdate does the work on an update that needs no state, and so no lock.
func CheckUpdate(u wire.Update) (_ wire.Update, err error) {
	record, ok := u.Call.(wire.Record)
	if !ok {
		return u, nil
	}
	if record.Checkpoint != nil {
		if record.Checkpoint, err = jsonv.Clean(record.Checkpoint); err != nil {
			return u, fmt.Errorf("the checkpoint is %w", err)
		}
	}
	if record.Model != nil {
		err = record.Model.Usage.Check()
	}
	return wire.Update{Claim: u.Claim, Call: record}, err
}

// Update takes a running attempt's call, which has been through CheckUpdate. A
// reply that revokes may be sent only after a commit has proved ownership.
func (e *Engine) Update(now time.Time, from wire.Sender, u wire.Update) (reply wire.UpdateReply) {
	t := e.attempt(u.Claim)
	if t == nil || e.decide(t.row.run, now, func(d *decision) error { reply = d.update(t, from, u); return nil }) != nil {
		return wire.UpdateReply{Revoked: true}
	}
	return reply
}

func (d *decision) update(t *task, from wire.Sender, u wire.Update) (reply wire.UpdateReply) {
	if !t.holds(from, u.Claim) {
		// The call was paid for, so the audit trail should have it.
		record, _ := u.Call.(wire.Record)
		if s := t.staleClaim(from, u.Claim); s != nil && !s.reported && record.Model != nil {
			d.recordStale(t, s, ledger.Data{Kind: staleReport, Usage: record.Model.Usage})
		}
		return wire.UpdateReply{Revoked: true}
	}
	var err error
	switch call := u.Call.(type) {
	case wire.Record:
		err = d.record(t, call)
	case wire.Permit:
		reply.Permission, err = d.permit(call.Gate)
	case wire.Throttle: // gates belong to no run, so only the claim had to be checked
	case wire.Listen:
		reply.Messages = t.messages(call.Heard)
	case wire.Pin:
		reply.Base, err = d.pin(t, call.Commit)
	case wire.Store:
		err = d.storeChecked(call.Bundle)
	case wire.Fetch:
		reply.Bundle, err = d.fetch(call.Commit)
	default:
		err = errors.New("unknown update: upgrade the orchestrator")
	}
	if err != nil {
		reply.Refusal = err.Error()
	}
	reply.Yield = d.status == runs.Paused
	return reply
}

// messages are what people have told the step, less the first that the attempt has heard. Reviews hear none.
func (t *task) messages(heard int) (texts []string) {
	if !t.own() {
		return nil
	}
	all := t.row.messages
	for _, m := range all[min(max(0, heard), len(all)):] {
		texts = append(texts, t.row.run.loadText(m))
	}
	return texts
}

// record puts the checkpoint in the last event that it makes. If the checkpoint
// is refused, the calls that came with it are recorded all the same.
func (d *decision) record(t *task, u wire.Record) (refusal error) {
	if u.Seq <= t.records {
		return nil
	}
	refusal = d.noteFiles(t, new(ledger.Event), u.Files)
	if t.checkpointBytes+len(u.Checkpoint) > maxCheckpoints {
		refusal = errors.New("the step's checkpoints have passed the limit of 256 MiB")
	}
	if refusal != nil {
		u.Checkpoint = nil
	}
	var events []ledger.Event
	add := func(kind ledger.Type, data ledger.Data) {
		e := t.event(kind)
		e.Data, e.Data.Count = data, u.Seq
		events = append(events, e)
	}
	if m := u.Model; m != nil {
		add(ledger.ModelCalled, ledger.Data{Name: clip(m.Name), Usage: m.Usage})
	}
	if c := u.Tool; c != nil {
		add(ledger.ToolCalled, ledger.Data{Name: clip(c.Name), Outcome: clip(string(c.Outcome)), Digest: clip(c.Digest)})
	}
	if u.Checkpoint != nil {
		if len(events) == 0 {
			add(ledger.CheckpointSaved, ledger.Data{})
		}
		last := &events[len(events)-1]
		last.Data.Checkpoint = d.value(u.Checkpoint)
		must(0, d.noteFiles(t, last, u.Files))
	}
	for _, e := range events {
		d.emit(e)
	}
	return refusal
}

func (t *task) noteRecord(e *ledger.Event) {
	if t.records = e.Data.Count; e.Data.Checkpoint != nil {
		t.checkpoints = append(t.checkpoints, e.Data.Checkpoint)
		t.checkpointBytes += e.Data.Checkpoint.Size + len(e.Data.Checkpoint.JSON)
	}
}

// startAfresh drops the checkpoints, for the next attempt is not to carry on from them.
func (t *task) startAfresh() { t.checkpoints, t.checkpointBytes = nil, 0 }

// Tell leaves a message for a step's handler.
func (e *Engine) Tell(now time.Time, r *Run, step, text, actor string) error {
	return e.command(now, r, func(d *decision) error {
		w, err := r.find(step)
		switch {
		case err != nil:
			return err
		case strings.TrimSpace(text) == "" || len(text) > maxNote:
			return Refuse(ErrInvalid, "a message needs some text, of at most 64 KiB")
		case w.stage == ended:
			return Refuse(ErrConflict, "step %s has already ended: its status is %s", step, w.status)
		case w.def.ForEach != nil && w.parent == nil:
			return Refuse(ErrInvalid, "step %s is done by its items: tell one of them, such as %[1]s[0]", step)
		case w.def.Role == "" || w.def.Run != "":
			return Refuse(ErrInvalid, "step %s has no agent to hear a message", step)
		}
		d.emit(ledger.Event{Type: ledger.StepTold, Step: w.id, Actor: actor, Data: ledger.Data{Text: d.text(text)}})
		return nil
	})
}
