package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/base/sleep"
)

const (
	// A model gets maxFailures tries at one call, and maxDeferrals more that it
	// turns away with a time to come back.
	maxFailures  = 6
	maxDeferrals = 20
	// longestWait is as long as an attempt holds its slot for a Retry-After.
	longestWait = 15 * time.Minute
	// fallbackSpell is how long a fallback that works is preferred to a model that failed.
	fallbackSpell = time.Minute
)

// errand is a reason to call a model.
type errand struct {
	request func(context.Context, *route) (Request, error)
	// keep returns the change that is checkpointed together with the reply's usage.
	keep func(Reply) entry
	// live streams the reply to the log.
	live bool
}

// tries is how one errand has gone with one model.
type tries struct {
	*route
	failures, deferrals int
	next                time.Time
	// refusedBytes is the size of the last request that was too long.
	refusedBytes int
	last         error
	// over says that there will be no more, and lasting that another attempt would fare no better.
	over, lasting bool
	// wanted is a Retry-After that is too long to wait for.
	wanted time.Duration
	// shutOut is how long, in all, the gate has been found closed.
	shutOut time.Duration
	// outage says that the provider has been down or too busy, which time may mend.
	outage bool
}

// callModel gets a whole reply from the first model that can give one, and
// checkpoints it. Calls that fail for a passing reason cost the step none of its retries.
func (s *Session) callModel(ctx context.Context, e errand) error {
	all := make([]*tries, len(s.routes))
	for i, r := range s.routes {
		all[i] = &tries{route: r, last: r.closed, over: r.closed != nil, lasting: r.closed != nil}
	}
	for {
		t := choose(all)
		if t == nil {
			return giveUp(all, s.turns > 0)
		}
		if err := s.rest(ctx, t); err != nil {
			return err
		}
		if done, err := s.try(ctx, t, e); done || err != nil {
			return err
		}
		s.Logf("[model %s: %v]", t.Name, t.last)
	}
}

// choose returns the model that is free soonest, or of those that are free, the
// first that has not failed lately.
func choose(all []*tries) *tries {
	open := slices.DeleteFunc(slices.Clone(all), func(t *tries) bool { return t.over })
	if len(open) == 0 {
		return nil
	}
	now := time.Now()
	if i := slices.IndexFunc(open, func(t *tries) bool { return !t.next.After(now) && !t.restUntil.After(now) }); i >= 0 {
		return open[i]
	}
	return slices.MinFunc(open, func(a, b *tries) int { return a.next.Compare(b.next) })
}

// rest waits for a model's next try. That is not the agent's idleness.
func (s *Session) rest(ctx context.Context, t *tries) error {
	if wait := time.Until(t.next); wait > 0 {
		s.Logf("[calling model %s again in %s]", t.Name, wait.Round(time.Millisecond))
		s.fleet.SetStatus(s.secrets.hide(fmt.Sprintf("calling the model again: %v", t.last)))
		defer s.showStatus()
	}
	for time.Now().Before(t.next) && sleep.For(ctx, min(time.Until(t.next), 100*time.Millisecond)) {
		if err := s.fleet.Yield(); err != nil {
			return err
		}
		s.Progress()
	}
	return s.ended(ctx)
}

// try makes one call. If it is neither done nor has an error, t says what went wrong.
func (s *Session) try(ctx context.Context, t *tries, e errand) (done bool, err error) {
	req, err := e.request(ctx, t.route)
	if err != nil {
		return false, err
	}
	size := sizeOf(req)
	if t.closed != nil { // by a summary
		t.last, t.over, t.lasting = t.closed, true, true
		return false, nil
	}
	if t.refusedBytes > 0 && size >= t.refusedBytes {
		t.last, t.over, t.lasting = fmt.Errorf("%w, and nothing more can be left out: %w", ErrTooLong, t.last), true, true
		return false, nil
	}
	allowance, closedFor, err := s.fleet.PermitIfOpen(ctx, t.gate)
	s.showStatus()
	if err != nil {
		if ctx.Err() != nil || executor.Suspends(err) {
			return false, err
		}
		t.closed, t.last, t.over, t.lasting = err, err, true, true
		return false, nil
	}
	if closedFor > 0 {
		t.turnAway(closedFor)
		return false, nil
	}

	live := &maskedLog{log: s.fleet.Log(), masked: redact.Stream{Mask: redact.Mask(s.secrets)}, quiet: !e.live}
	streamed := &meter{next: live}
	req.Live = streamed
	reply, failure := s.callTraced(ctx, t.route, req)
	live.finish()

	counted := reply.InputTokens > 0 || reply.OutputTokens > 0
	if counted && failure == nil && e.live {
		t.countedBytes, t.countedTokens = size, int(reply.InputTokens)
	}
	switch {
	case allowance == executor.Allowance{}: // only a limit calls for estimates
	case failure == nil && !counted:
		s.Logf("[model %s gave no count of tokens: an estimate counts towards the run's limit]", t.Name)
		reply.InputTokens = int64(t.tokens(size))
		reply.OutputTokens = int64(sizeOfAll([]Message{{Text: reply.Text, Calls: reply.Calls}}) / bytesPerToken)
	case failure != nil && streamed.bytes > 0:
		// Some providers count the input first, and the output only at the end.
		s.Logf("[model %s broke off: an estimate counts towards the run's limit]", t.Name)
		reply.InputTokens = cmp.Or(reply.InputTokens, int64(t.tokens(size)))
		reply.OutputTokens = max(reply.OutputTokens, int64(streamed.bytes/bytesPerToken))
		counted = true
	}
	record := executor.Record{Model: &bus.ModelCall{Name: t.Name, Usage: t.usage(reply)}}
	if failure == nil {
		t.restUntil = time.Time{}
		s.stage(e.keep(s.secrets.hideReply(reply)))
		return true, s.commit(ctx, record)
	}
	if counted {
		if err := s.commit(ctx, record); err != nil {
			return false, err
		}
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	return false, s.weigh(ctx, t, failure, size)
}

// meter measures a reply as it streams. Progress with no text is taken for one token.
type meter struct {
	next  io.Writer
	bytes int
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += cmp.Or(len(p), bytesPerToken)
	return m.next.Write(p)
}

// turnAway notes a gate that is closed for a Retry-After, whichever attempt got it.
func (t *tries) turnAway(closedFor time.Duration) {
	t.next = time.Now().Add(closedFor)
	if t.restUntil.Before(t.next) {
		t.restUntil = t.next
	}
	if t.last == nil {
		t.last = errors.New("the fleet is waiting for its rate limit")
	}
	if t.shutOut += closedFor; t.shutOut > longestWait {
		t.over, t.wanted = true, closedFor
	}
}

// weigh decides whether and when a model gets another try.
func (s *Session) weigh(ctx context.Context, t *tries, err error, size int) error {
	// Only the masked text goes on, so nothing can unwrap its way to a secret.
	t.last = errors.New(s.secrets.hide(err.Error()))
	failure, ok := errors.AsType[*CallError](err)
	switch {
	case !ok:
		t.over = true
		return nil
	case failure.TooLong:
		t.refusedBytes = size
		t.window = max(1, min(cmp.Or(t.window, size), t.tokens(size)*9/10))
		return nil
	case failure.Quota, !failure.Transient:
		t.closed, t.outOfQuota, t.over, t.lasting = t.last, failure.Quota, true, true
		return nil
	case failure.RetryAfter > 0:
		t.deferrals++
	default:
		t.failures++
	}
	t.outage = t.outage || failure.Down || failure.Status != 0
	backoff := cmp.Or(s.agent.backoff, 500*time.Millisecond) << max(t.failures-1, 0)
	wait := max(failure.RetryAfter, backoff*3/4+rand.N(backoff/2+1))
	t.next, t.restUntil = time.Now().Add(wait), time.Now().Add(max(wait, fallbackSpell))
	switch {
	case failure.RetryAfter > longestWait:
		t.over, t.wanted = true, failure.RetryAfter
	case t.failures == maxFailures, t.deferrals == maxDeferrals:
		t.over, t.last = true, fmt.Errorf("%d times: %w", t.failures+t.deferrals, t.last)
	}
	if failure.RetryAfter > 0 || failure.Status == http.StatusTooManyRequests {
		return s.fleet.Throttle(ctx, t.gate, cmp.Or(failure.RetryAfter, wait))
	}
	return nil
}

// giveUp pauses the run if money or time would mend the matter, since a failure
// would throw the conversation away. An outage pauses it only if there are turns to
// lose: at a first call, it is as likely to be a wrong address.
func giveUp(all []*tries, hasTurns bool) error {
	var faults []any
	var pauses []string
	lasting := true
	for _, t := range all {
		faults = append(faults, t.Name, t.last)
		lasting = lasting && t.lasting
		switch {
		case t.outOfQuota:
			pauses = append(pauses, fmt.Sprintf("the quota of model %s is exhausted: %v", t.Name, t.last))
		case t.wanted > 0:
			pauses = append(pauses, fmt.Sprintf("the provider of model %s asks to wait %s: %v", t.Name, t.wanted.Round(time.Second), t.last))
		case t.outage && !t.lasting && hasTurns:
			pauses = append(pauses, fmt.Sprintf("the provider of model %s is unavailable: %v", t.Name, t.last))
		}
	}
	if len(pauses) > 0 {
		return executor.Pause(strings.Join(pauses, "; "))
	}
	err := fmt.Errorf("%w: %s: %w"+strings.Repeat("; then %s: %w", len(all)-1), append([]any{ErrModelCall}, faults...)...)
	if lasting {
		return executor.Permanent(err)
	}
	// A refusal by one model must not make the failure of all permanent.
	return fmt.Errorf("%w%s", ErrModelCall, strings.TrimPrefix(err.Error(), ErrModelCall.Error()))
}
