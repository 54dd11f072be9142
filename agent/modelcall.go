package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/taskstate"
)

const (
	// One call to a model may fail maxFailures times, and be refused with a Retry-After maxDeferrals times.
	maxFailures  = 6
	maxDeferrals = 20
	// maxWait is as long as an attempt holds its slot for a Retry-After.
	maxWait = 15 * time.Minute
	// preferFallbackFor is how long a fallback that works is preferred to a model that failed.
	preferFallbackFor = time.Minute
	// firstBackoff is the wait before a failed call is first repeated. Later waits double.
	firstBackoff = 500 * time.Millisecond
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

// retryState is how one call has gone so far with one model.
type retryState struct {
	*route
	failures, deferrals int
	next                time.Time
	// refusedBytes is the size of the last request that was too long.
	refusedBytes int
	lastErr      error
	// gaveUp says that the model gets no more tries, and permanent that a retry of the step would fail too.
	gaveUp, permanent bool
	// askedWait is a Retry-After that is too long to wait for.
	askedWait time.Duration
	// gateClosedFor is how long, in all, the gate has been found closed.
	gateClosedFor time.Duration
	// outage says that the provider has been down or overloaded, which may pass.
	outage bool
}

func (t *retryState) failPermanently(err error) { t.lastErr, t.gaveUp, t.permanent = err, true, true }

// callModel gets a whole reply from the first model that can give one, and
// checkpoints it. Transient failures cost the step none of its retries.
func (s *Session) callModel(ctx context.Context, spec callSpec) error {
	all := make([]*retryState, len(s.routes))
	for i, r := range s.routes {
		all[i] = &retryState{route: r, lastErr: r.unusable, gaveUp: r.unusable != nil, permanent: r.unusable != nil}
	}
	for {
		t := choose(all)
		if t == nil {
			return giveUp(all, s.turns > 0)
		}
		if err := s.awaitNextTry(ctx, t); err != nil {
			return err
		}
		if done, err := s.try(ctx, t, spec); done || err != nil {
			return err
		}
		s.Logf("[model %s: %v]", t.Name, t.lastErr)
	}
}

// choose returns the first model that is free and has not failed lately, or else the one that is free soonest.
func choose(all []*retryState) *retryState {
	open := slices.DeleteFunc(slices.Clone(all), func(t *retryState) bool { return t.gaveUp })
	if len(open) == 0 {
		return nil
	}
	now := time.Now()
	if i := slices.IndexFunc(open, func(t *retryState) bool { return !t.next.After(now) && !t.avoidUntil.After(now) }); i >= 0 {
		return open[i]
	}
	return slices.MinFunc(open, func(a, b *retryState) int { return a.next.Compare(b.next) })
}

// awaitNextTry waits for a model's next try. The wait doesn't count towards the idle timeout.
func (s *Session) awaitNextTry(ctx context.Context, t *retryState) error {
	if wait := time.Until(t.next); wait > 0 {
		s.Logf("[calling model %s again in %s]", t.Name, wait.Round(time.Millisecond))
		s.runtime.SetStatus(s.secrets.Hide(fmt.Sprintf("calling the model again: %v", t.lastErr)))
		defer s.showStatus()
	}
	for time.Now().Before(t.next) && sleep.For(ctx, min(time.Until(t.next), 100*time.Millisecond)) {
		if err := s.runtime.Yield(); err != nil {
			return err
		}
		s.Progress()
	}
	return s.ended(ctx)
}

// try makes one call. If it is neither done nor has an error, t says what went wrong.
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
	allowance, closedFor, err := s.runtime.PermitIfOpen(ctx, t.gate)
	s.showStatus()
	if err != nil {
		if ctx.Err() != nil || taskstate.Suspends(err) {
			return false, err
		}
		t.unusable = err
		t.failPermanently(err)
		return false, nil
	}
	if closedFor > 0 {
		t.noteClosedGate(closedFor)
		return false, nil
	}

	live := &maskedLog{log: s.runtime.Log(), masked: redact.Stream{Mask: s.secrets.Mask}, quiet: !spec.live}
	req.Live = live
	reply, failure := s.callTraced(ctx, t.route, req)
	live.finish()

	counted := reply.InputTokens > 0 || reply.OutputTokens > 0
	if counted && failure == nil && spec.live {
		t.countedBytes, t.countedTokens = size, int(reply.InputTokens)
	}
	switch {
	case allowance == executor.Allowance{}: // only a limit calls for estimates
	case failure == nil && !counted:
		s.Logf("[model %s gave no count of tokens: an estimate counts towards the run's limit]", t.Name)
		reply.InputTokens = int64(t.tokens(size))
		reply.OutputTokens = int64(sizeOfAll([]Message{{Text: reply.Text, Calls: reply.Calls}}) / bytesPerToken)
	case failure != nil && live.size > 0:
		// Some providers count the input first, and the output only at the end.
		s.Logf("[model %s broke off: an estimate counts towards the run's limit]", t.Name)
		reply.InputTokens = cmp.Or(reply.InputTokens, int64(t.tokens(size)))
		reply.OutputTokens = max(reply.OutputTokens, int64(live.size/bytesPerToken))
		counted = true
	}
	record := executor.Record{Model: &bus.ModelCall{Name: t.Name, Usage: t.usage(reply)}}
	if failure == nil {
		t.avoidUntil = time.Time{}
		s.stage(spec.toEntry(s.secrets.hideReply(reply)))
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
	return false, s.noteFailure(ctx, t, failure, size)
}

// noteClosedGate puts off the next try while the gate is closed by a Retry-After, to this attempt or any other.
func (t *retryState) noteClosedGate(closedFor time.Duration) {
	t.next = time.Now().Add(closedFor)
	if t.avoidUntil.Before(t.next) {
		t.avoidUntil = t.next
	}
	if t.lastErr == nil {
		t.lastErr = errors.New("the fleet is waiting for its rate limit")
	}
	t.gateClosedFor += closedFor
	if t.gateClosedFor > maxWait {
		t.gaveUp, t.askedWait = true, closedFor
	}
}

// noteFailure records a failure, and decides whether and when a model gets another try.
func (s *Session) noteFailure(ctx context.Context, t *retryState, err error, size int) error {
	// Only the masked text goes on, so nothing can unwrap its way to a secret.
	t.lastErr = errors.New(s.secrets.Hide(err.Error()))
	failure, ok := errors.AsType[*CallError](err)
	switch {
	case !ok:
		t.gaveUp = true
		return nil
	case failure.TooLong:
		t.refusedBytes = size
		t.window = max(1, min(cmp.Or(t.window, size), t.tokens(size)*9/10))
		return nil
	case failure.Quota, !failure.Transient:
		t.unusable, t.outOfQuota = t.lastErr, failure.Quota
		t.failPermanently(t.lastErr)
		return nil
	case failure.RetryAfter > 0:
		t.deferrals++
	default:
		t.failures++
	}
	t.outage = t.outage || failure.Down || failure.Status != 0
	backoff := firstBackoff << max(t.failures-1, 0)
	wait := max(failure.RetryAfter, backoff*3/4+rand.N(backoff/2+1))
	t.next, t.avoidUntil = time.Now().Add(wait), time.Now().Add(max(wait, preferFallbackFor))
	switch {
	case failure.RetryAfter > maxWait:
		t.gaveUp, t.askedWait = true, failure.RetryAfter
	case t.failures == maxFailures, t.deferrals == maxDeferrals:
		t.gaveUp, t.lastErr = true, fmt.Errorf("%d times: %w", t.failures+t.deferrals, t.lastErr)
	}
	if failure.RetryAfter > 0 || failure.Status == http.StatusTooManyRequests {
		return s.runtime.Throttle(ctx, t.gate, cmp.Or(failure.RetryAfter, wait))
	}
	return nil
}

// giveUp pauses the run if more credit or waiting would help, since a failure
// would throw the conversation away. An outage pauses it only if there are turns to
// lose: at a first call, it is as likely to be a wrong address.
func giveUp(all []*retryState, hasTurns bool) error {
	var faults []any
	var pauses []string
	permanent := true
	for _, t := range all {
		faults = append(faults, t.Name, t.lastErr)
		permanent = permanent && t.permanent
		switch {
		case t.outOfQuota:
			pauses = append(pauses, fmt.Sprintf("the quota of model %s is exhausted: %v", t.Name, t.lastErr))
		case t.askedWait > 0:
			pauses = append(pauses, fmt.Sprintf("the provider of model %s asks to wait %s: %v", t.Name, t.askedWait.Round(time.Second), t.lastErr))
		case t.outage && !t.permanent && hasTurns:
			pauses = append(pauses, fmt.Sprintf("the provider of model %s is unavailable: %v", t.Name, t.lastErr))
		}
	}
	if len(pauses) > 0 {
		return executor.Pause(strings.Join(pauses, "; "))
	}
	err := fmt.Errorf("%w: %s: %w"+strings.Repeat("; then %s: %w", len(all)-1), append([]any{ErrModelCall}, faults...)...)
	if permanent {
		return executor.Permanent(err)
	}
	// A refusal by one model must not make the failure of all permanent.
	return fmt.Errorf("%w%s", ErrModelCall, strings.TrimPrefix(err.Error(), ErrModelCall.Error()))
}
