package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/rostrum/internal/base/redact"
)

var errTooLong = errors.New("too long for the context window")

// callSpec says what to ask a model, and what to do with its reply. A turn has one, and so does a summary.
type callSpec struct {
	request func(context.Context, *route) (Request, error)
	// toEntry returns the change that is checkpointed together with the reply's usage.
	toEntry func(Reply) entry
	// live streams the reply to the log.
	live bool
}

// callModel gets a whole reply from the first model that can give one, and
// checkpoints it. Transient failures cost the step none of its retries.
func (s *Session) callModel(ctx context.Context, spec callSpec) error {
	return s.caller().persist(ctx, s.routes, func(t *retryState) (bool, error) {
		if err := s.ended(ctx); err != nil {
			return false, err
		}
		return s.try(ctx, t, spec)
	})
}

func (s *Session) caller() caller {
	return caller{task: s.task, runtime: s.runtime, secrets: s.secrets, patience: patience}
}

// try makes one call. If it is neither done nor has an error, t says whether and when to make another.
func (s *Session) try(ctx context.Context, t *retryState, spec callSpec) (done bool, err error) {
	req, err := spec.request(ctx, t.route)
	if err != nil {
		return false, err
	}
	size := sizeOf(req)
	if t.unusable != nil { // a summary, made to build the request, found the model unusable
		t.failPermanently(t.unusable)
		return false, nil
	}
	if t.refusedBytes > 0 && size >= t.refusedBytes {
		t.failPermanently(fmt.Errorf("%w, and nothing more can be left out: %w", errTooLong, t.lastErr))
		return false, nil
	}
	var setbacks Setbacks
	name := fmt.Sprintf("rostrum.call.%d.%t", s.turns, spec.live)
	if err := s.Load(name, &setbacks); err != nil {
		return false, err
	}
	c, cost := s.caller(), t.cost(req, callBasis{cutAt: setbacks.CutAt, turn: spec.live, shrunk: s.shrunk})
	if reserved, err := c.reserve(ctx, t, cost); !reserved {
		return false, err
	}

	live := &maskedLog{log: s.runtime.Log(), masked: redact.Stream{Mask: s.secrets.Mask}, quiet: !spec.live}
	req.Live = live
	reply, failure := c.send(ctx, "chat", cost, req)
	live.finish()
	if failure == nil {
		if cut, window := t.cuts.check(req, reply, spec.live); cut != nil {
			failure, t.window = cut, min(cmp.Or(t.window, window), window)
		}
	}
	again := spec.live && ctx.Err() == nil && s.retryForFiles(t.route, req, failure)
	if failure == nil && spec.live && reply.InputTokens > 0 {
		t.lastTurn = countedTurn{shrunk: s.shrunk, bytes: size, guess: cost.guess, count: int(reply.InputTokens)}
	}

	record := c.account(ctx, cost, reply, failure, live.size)
	if failure == nil {
		switch {
		case again:
		case c.usable(cost, reply, &setbacks):
			done = true
			s.stage(spec.toEntry(s.secrets.hideReply(reply)))
		default:
			err = s.Save(name, setbacks)
		}
		return done, cmp.Or(s.commit(ctx, record), err)
	}
	// What is staged can wait for a call that brings something.
	if err := s.runtime.Record(ctx, record); err != nil {
		return false, s.stop(err)
	}
	if again || ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	before := setbacks
	err = c.setBack(ctx, t, failure, size, record, &setbacks)
	if setbacks != before {
		err = cmp.Or(s.Save(name, setbacks), err)
	}
	return false, err
}
