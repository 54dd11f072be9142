package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// Meter makes an attempt's calls for a caller that keeps its own conversations, as package gateway does. Each
// is reserved, paced, repeated, priced, recorded and traced as an agent's is. It is safe for concurrent use.
type Meter struct {
	caller

	mu     sync.Mutex
	learnt map[string]learnt // by the endpoint's name
	paid   ledger.Amount
}

// learnt is the part of a route that holds for calls that have nothing else in common.
type learnt struct {
	lastTurn countedTurn
	answered bool
}

// NewMeter returns a meter whose calls each wait for at most patience. The secrets are masked in the log and in spans.
func NewMeter(t *executor.Task[json.RawMessage], secrets redact.Mask, patience time.Duration) *Meter {
	return &Meter{caller: caller{task: t, runtime: t, secrets: mask{secrets}, patience: patience}, learnt: map[string]learnt{}}
}

// MeteredCall is a call for a Meter to make.
type MeteredCall struct {
	Endpoint Endpoint
	Request  Request
	// Send makes each try, in place of the Endpoint's Model. capped says that a limit or a budget rests on the request's MaxTokens.
	Send func(ctx context.Context, req Request, capped bool) (Reply, error)
	// Operation is what spans call it, such as "chat".
	Operation string
	// Bytes is the size of its text as it is sent, and Unseen the most tokens that it costs beyond what Request shows.
	Bytes, Unseen int
	// Replies is how many it asks for, if more than one. LeastReply is a limit that is too low to be of use.
	Replies, LeastReply int
	// Free says that the provider charges nothing, so the call is only repeated, and not accounted for.
	// Unpriced says that it costs more than the Endpoint's price.
	Free, Unpriced bool
	// Setbacks are those of earlier attempts.
	Setbacks Setbacks
	// Waiting ends the call unless a try is under way.
	Waiting context.Context
	// Shown reports whether any of the last try's reply has been passed on. No other can then take its place.
	Shown func() bool
	// Checkpoint returns what to record with a reply that is whole, or else with a new setback. It may return nil.
	Checkpoint func(whole *Reply, setbacks Setbacks) any
}

// Call returns once a whole reply has been recorded, or with the failure that the caller is to hear of. An
// error in stop is the handler's to return: the attempt can't go on. The workspace is never saved.
func (m *Meter) Call(ctx context.Context, c MeteredCall) (failure *CallError, stop error) {
	routes, err := newRoutes([]Endpoint{c.Endpoint})
	if err != nil {
		return nil, err
	}
	r, waiter := routes[0], m.caller
	waiter.since = time.Now()
	m.mu.Lock()
	known := m.learnt[r.Name]
	m.mu.Unlock()
	r.lastTurn, r.answered = known.lastTurn, known.answered
	stop = waiter.persist(c.Waiting, routes, func(t *retryState) (done bool, err error) {
		t.gate.Patience = max(m.patience-time.Since(waiter.since), time.Second)
		failure, done, err = m.try(ctx, t, &c)
		return done, err
	})
	if stop != nil {
		return nil, stop
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.answered {
		m.learnt[r.Name] = learnt{r.lastTurn, true}
	}
	return failure, nil
}

// Paid is the cost of the replies that have come whole.
func (m *Meter) Paid() ledger.Amount {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.paid
}

// try is as a Session's. A call that is done with a failure is one that repeating can't help.
func (m *Meter) try(ctx context.Context, t *retryState, c *MeteredCall) (_ *CallError, done bool, err error) {
	if err := context.Cause(c.Waiting); err != nil {
		return nil, false, err
	}
	cost, req := t.cost(c.Request, callBasis{cutAt: c.Setbacks.CutAt, metered: c}), c.Request
	live := &maskedLog{log: m.runtime.Log(), quiet: true}
	req.Live = live
	var reply Reply
	var record executor.Record
	if c.Free {
		_, err = cost.call(ctx, req)
	} else {
		if reserved, err := m.reserve(c.Waiting, t, cost); !reserved {
			return nil, false, err
		}
		if c.Shown() {
			again := taskstate.Crowded{Reason: "a stream that had begun must be asked for anew, so the program starts again"}
			return nil, false, cmp.Or(m.runtime.Record(ctx, executor.Record{Settles: cost.Reservation}), error(again))
		}
		reply, err = m.send(ctx, c.Operation, cost, req)
		if failure, ok := errors.AsType[*CallError](err); ok && failure.Unfinished && c.Shown() {
			live.size = max(live.size, 1) // the provider has read the input, at least
		}
		record = m.account(ctx, cost, reply, err, live.size)
	}
	if record.Model != nil && c.Unpriced {
		record.Model.Usage.Unpriced = true
	}
	record.WithoutFiles = true
	if err != nil {
		return m.failed(ctx, t, c, err, record)
	}
	if reply.InputTokens > 0 && c.Unseen == 0 {
		t.lastTurn = countedTurn{guess: cost.guess, count: int(reply.InputTokens)}
	}
	whole := &reply
	if done = m.usable(cost, reply, &c.Setbacks); !done {
		whole = nil
	} else if record.Model != nil {
		m.mu.Lock()
		m.paid = m.paid.Plus(record.Model.Usage.Amount())
		m.mu.Unlock()
	}
	record.Checkpoint = c.Checkpoint(whole, c.Setbacks)
	return nil, done, m.runtime.Record(ctx, record)
}

func (m *Meter) failed(ctx context.Context, t *retryState, c *MeteredCall, cause error, record executor.Record) (_ *CallError, done bool, err error) {
	failure, ok := errors.AsType[*CallError](cause)
	if !ok {
		failure = &CallError{Message: cause.Error()}
	}
	before, broke := c.Setbacks, false
	if err = context.Cause(ctx); err == nil {
		err = m.setBack(ctx, t, failure, 0, record, &c.Setbacks)
		// An outage that comes before the model has written is waited out, though the stream has opened.
		if broke = c.Shown() && (!t.away || record.Model != nil); broke {
			c.Setbacks.Breaks = before.Breaks + 1
		}
	}
	if c.Setbacks != before {
		record.Checkpoint = c.Checkpoint(nil, c.Setbacks)
	}
	done = !failure.Quota && (t.gaveUp || failure.TooLong || broke)
	return failure, done, cmp.Or(m.runtime.Record(ctx, record), err)
}
