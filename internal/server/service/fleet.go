package service

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/roles"
)

// fleet is the side of the service that executors call.
type fleet struct{ *Service }

func (s fleet) calls() natsbus.Calls {
	return natsbus.Calls{Claim: s.Claim, Report: s.Report, Heartbeat: s.Heartbeat, Update: s.Update, Notes: s.Notes, Outdated: s.Outdated}
}

// Outdated logs a call from a newer executor, at most once a minute: it will keep calling.
func (s fleet) Outdated(from wire.Sender, err error) {
	if minute := time.Now().Unix() / 60; s.outdatedAt.Swap(minute) != minute {
		s.cfg.Log.Error("an executor gets no work until this orchestrator is upgraded", "executor", from.Executor, "role", from.Role, "error", err)
	}
}

// enough is the size of a reply past which no further task is granted.
const enough = 4 << 20

// Claim leaves the claims that its reply has no room for to be asked again.
func (s fleet) Claim(ctx context.Context, from wire.Sender, batch wire.ClaimBatch) (wire.GrantBatch, error) {
	if err := s.room(0); err != nil {
		return wire.GrantBatch{}, err
	}
	claims := batch.Claims
	grants := make([]wire.Grant, 0, len(claims))
	err := s.do(ctx, func(now time.Time) error {
		for size := 0; size < enough && len(grants) < len(claims); {
			g := s.traced(s.engine.Claim(now, from, claims[len(grants)]))
			grants, size = append(grants, g), size+weigh(g.Task)
			// A later owner may have granted this very claim.
			s.prove = s.prove || g.Task == nil
		}
		return nil
	})
	return wire.GrantBatch{Grants: grants}, err
}

func (s fleet) Report(ctx context.Context, from wire.Sender, batch wire.ReportBatch) (wire.GrantBatch, error) {
	reports := batch.Reports
	results := make([]engine.Result, len(reports))
	for i, report := range reports {
		results[i] = engine.Check(report)
		if err := s.storeAhead(ctx, from, report.Claim, results[i].Output, results[i].LogJSON); err != nil {
			return wire.GrantBatch{}, err
		}
	}
	grants, open := make([]wire.Grant, len(reports)), !batch.Draining && s.room(0) == nil
	err := s.do(ctx, func(now time.Time) error {
		held := make([]bool, len(results))
		for i, result := range results {
			if held[i] = s.engine.Holds(from, result.Claim); !s.engine.Report(now, from, result) {
				s.prove = true
			}
		}
		// Afterwards, so that every slot can take what any of the reports made ready.
		size := 0
		for i, report := range reports {
			grants[i] = s.traced(s.engine.Relay(now, from, report, held[i] && open && size < enough))
			size += weigh(grants[i].Task)
		}
		return nil
	})
	return wire.GrantBatch{Grants: grants}, err
}

// storeAhead stores an attempt's blobs, but only under a valid claim.
func (s fleet) storeAhead(ctx context.Context, from wire.Sender, c wire.Claim, values ...json.RawMessage) error {
	if !slices.ContainsFunc(values, func(v json.RawMessage) bool { return len(v) > ledger.MaxInline }) || !s.holds(from, c) {
		return nil
	}
	return s.blobs.storeAhead(ctx, c.Assignment.Task.Run, values...)
}

func (s fleet) holds(from wire.Sender, c wire.Claim) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine.Holds(from, c)
}

// Heartbeat waits for no commit unless it revokes something, so leases are
// renewed however slow the journal is.
func (s fleet) Heartbeat(ctx context.Context, from wire.Sender, h wire.Heartbeat) (wire.Pulse, error) {
	pulse := wire.Pulse{Interval: min(s.cfg.Lease/4, time.Second)}
	_, err := s.decide(func(now time.Time) error {
		for _, b := range h.Beats {
			if valid, known := s.engine.Beat(now, from, b); !valid && !b.Pending {
				pulse.Revoked = append(pulse.Revoked, b.Claim.Nonce)
				s.prove = s.prove || !known
			} else if valid && s.engine.Paused(b.Claim.Assignment.Task.Run) {
				pulse.Yield = append(pulse.Yield, b.Claim.Nonce)
			}
		}
		return nil
	})
	if err == nil {
		err = s.register(ctx, from, h)
	}
	if err == nil && len(pulse.Revoked) > 0 {
		err = s.do(ctx, func(time.Time) error { return nil })
	}
	return pulse, err
}

func (s fleet) register(ctx context.Context, from wire.Sender, h wire.Heartbeat) error {
	const mostSlots = 1 << 20
	if _, open := s.queues.Load(from.Role); !open {
		if err := s.cfg.Dispatcher.OpenQueue(ctx, from.Role); err != nil {
			return err
		}
		s.queues.Store(from.Role, true)
	}
	offer := roles.Registration{Role: from.Role, Name: from.Executor, Instance: h.Instance, Slots: h.Slots}
	if !h.Draining {
		offer.RoleSlots = min(max(0, h.RoleSlots), mostSlots)
	}
	for _, b := range h.Beats {
		if !b.Pending {
			offer.Busy++
		}
	}
	_, err := s.decide(func(now time.Time) error {
		before := s.registry.Slots(from.Role)
		if offer.Expires = now.Add(s.cfg.Lease); h.Gone {
			s.registry.Withdraw(offer)
		} else {
			s.registry.Register(offer)
		}
		if s.registry.Slots(from.Role) > before {
			s.engine.Widen()
		}
		return nil
	})
	return err
}

func (s fleet) Update(ctx context.Context, from wire.Sender, u wire.Update) (reply wire.UpdateReply, err error) {
	if u, err = engine.CheckUpdate(u); err != nil {
		return wire.UpdateReply{Refusal: err.Error()}, nil
	}
	switch call := u.Call.(type) {
	case wire.Record:
		err = s.storeAhead(ctx, from, u.Claim, call.Checkpoint)
	case wire.Store:
		if s.holds(from, u.Claim) {
			err = s.blobs.storeBundle(ctx, u.Claim.Assignment.Task.Run, call.Bundle.Data)
		}
	}
	if err != nil {
		return reply, err
	}
	err = s.do(ctx, func(now time.Time) error {
		reply = s.engine.Update(now, from, u)
		if reply.Revoked {
			s.prove = true
			return nil
		}
		switch call := u.Call.(type) {
		case wire.Throttle:
			s.prove = s.prove || s.cfg.External
			s.gates.throttle(now, call)
		case wire.Permit:
			// A deposed owner doesn't know what has been spent or paused since.
			s.prove = s.prove || s.cfg.External
			if !reply.Paused && reply.Refusal == "" {
				reply.Wait, reply.Closed = s.gates.admit(now, call)
			}
		}
		return nil
	})
	return reply, err
}
