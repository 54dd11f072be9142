package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/taskstate"
)

// caller has the steps by which a call to a model is paid for, whether a Session or a Meter makes
// it. Within persist, each try is a reserve, a send and an account, and then usable or setBack.
type caller struct {
	task    *task
	runtime runtime
	secrets mask
	// patience is how long, in all, one call keeps its slot while it waits for a provider.
	patience time.Duration
	// since, if set, is when that began to run. Otherwise only the pauses between tries count.
	since time.Time
}

// Setbacks are the replies to one call that cost something and were of no use. They are
// checkpointed, so that later attempts don't pay for the same again and again.
type Setbacks struct {
	// CutAt is the limit of the last that was cut off for the run's sake.
	CutAt int `json:"cut_at,omitempty"`
	// Breaks counts those that an outage broke off.
	Breaks int `json:"breaks,omitempty"`
}

func (c caller) logf(format string, args ...any) {
	_, _ = io.WriteString(c.runtime.Log(), c.secrets.Hide(fmt.Sprintf(format, args...))+"\n")
}

// persist calls try, each time with the best of the routes, until it is done or has an error.
func (c caller) persist(ctx context.Context, routes []*route, try func(*retryState) (done bool, err error)) error {
	all := make([]*retryState, len(routes))
	for i, r := range routes {
		all[i] = &retryState{route: r, lastErr: r.unusable, gaveUp: r.unusable != nil, permanent: r.unusable != nil}
	}
	for waited := time.Duration(0); ; {
		t := choose(all)
		if t == nil {
			return giveUp(all)
		}
		if wait := time.Until(t.next); wait > 0 {
			if t.away {
				if !c.since.IsZero() {
					waited = time.Since(c.since)
				}
				if waited += wait; waited > c.patience || !t.named && c.stillAway(routes) {
					return c.putOff(all, t)
				}
			}
			c.logf("[calling model %s again in %s]", t.Name, wait.Round(time.Millisecond))
			if err := c.runtime.Wait(ctx, wait, c.secrets.Hide(fmt.Sprintf("calling the model again: %v", t.lastErr))); err != nil {
				return err
			}
		}
		if done, err := try(t); done || err != nil {
			return err
		}
	}
}

// stillAway reports whether the attempt is only the next try in an outage, which has outlasted the quick tries already.
func (c caller) stillAway(routes []*route) bool {
	return c.task.Deferrals > 0 && !slices.ContainsFunc(routes, func(r *route) bool { return r.answered })
}

// putOff frees the slot until next, the first of the models, is worth trying.
func (c caller) putOff(all []*retryState, next *retryState) error {
	var faults []string
	for _, t := range all {
		faults = append(faults, fmt.Sprintf("model %s: %v", t.Name, t.lastErr))
	}
	var wait time.Duration
	if next.named {
		wait = max(time.Until(next.next), 1)
	}
	c.logf("[leaving the slot until the provider is back]")
	return executor.Defer(c.secrets.Hide(strings.Join(faults, "; ")), wait)
}

// reserve reports whether the call may start. If not, and there is no error, t says whether and when to try again.
func (c caller) reserve(ctx context.Context, t *retryState, cost *callCost) (reserved bool, err error) {
	cost.Reservation, err = c.runtime.Reserve(ctx, t.gate, cost.estimate())
	switch {
	case err != nil && (ctx.Err() != nil || taskstate.Suspends(err)):
		return false, err
	case err != nil:
		t.unusable = err
		t.failPermanently(err)
	case cost.ClosedFor > 0:
		t.noteClosedGate(cost.ClosedFor, cost.Why)
	}
	return err == nil && cost.ClosedFor == 0, nil
}

// send calls the model, with the limit on its reply that keeps it within its reservation.
func (c caller) send(ctx context.Context, operation string, cost *callCost, req Request) (Reply, error) {
	req.MaxTokens, cost.began = cost.replyLimit(req.MaxTokens), time.Now()
	return c.callTraced(ctx, operation, cost, req)
}

// account returns the record that must follow every send. received is the size of what came.
func (c caller) account(ctx context.Context, cost *callCost, reply Reply, failure error, received int) executor.Record {
	r, record := cost.route, executor.Record{Settles: cost.Reservation}
	if used, note := cost.spent(reply, failure, received, ctx.Err() != nil); failure == nil || used.Amount().Tokens > 0 {
		record.Model = &bus.ModelCall{Name: r.Name, Usage: used}
		if note != "" {
			c.logf("[model %s %s]", r.Name, note)
		}
	}
	if failure == nil {
		r.avoidUntil, r.answered = time.Time{}, true
	}
	return record
}

// usable is false of a reply that ended only because of a limit or a budget, which it notes among the setbacks.
func (c caller) usable(cost *callCost, reply Reply, setbacks *Setbacks) bool {
	if !cost.cutShort(reply) {
		return true
	}
	setbacks.CutAt = cost.limit
	c.logf("[that reply is not used: it was cut off at the %d tokens that were reserved for it]", cost.limit)
	return false
}

// setBack has t say whether and when a failed call is tried again, and keeps the fleet off a provider that asks for that.
func (c caller) setBack(ctx context.Context, t *retryState, failure error, size int, record executor.Record, setbacks *Setbacks) error {
	// Only the masked text goes on, so nothing can unwrap its way to a secret.
	t.lastErr = errors.New(c.secrets.Hide(failure.Error()))
	c.logf("[model %s: %v]", t.Name, t.lastErr)
	closeFor := t.noteFailure(failure, size)
	if t.away && !t.gaveUp && record.Model != nil && record.Model.Usage.OutputTokens > openingTokens {
		setbacks.Breaks++
		if setbacks.Breaks >= maxBreaks {
			t.gaveUp, t.lastErr = true, fmt.Errorf("its reply broke off %d times: %w", setbacks.Breaks, t.lastErr)
		}
	}
	if closeFor > 0 {
		return c.runtime.Throttle(ctx, t.gate, closeFor, t.lastErr.Error())
	}
	return nil
}
