package agent

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/executor"
)

const (
	// maxFailures is how often one call to a model may fail in a way that is no outage.
	maxFailures = 6
	// maxBreaks is how often, over all attempts, an outage may break off a reply that is being paid for. The request may be the cause.
	maxBreaks = 20
	// openingTokens are as many as a stream may count before the model has written anything.
	openingTokens = 16
	// patience is an agent's, as in caller. It loses nothing by leaving its slot.
	patience = 5 * time.Second
	// preferFallbackFor is how long a fallback that works is preferred to a model that failed.
	preferFallbackFor = time.Minute
	// firstBackoff is the wait before a failed call is first repeated. Later waits double.
	firstBackoff = 500 * time.Millisecond
)

// retryState is how one call has gone so far with one model.
type retryState struct {
	*route
	failures, outages int
	next              time.Time
	lastErr           error
	// away says that lastErr is an outage or a rate limit, which is waited out, and named that next is the provider's own word.
	away, named bool
	// refusedBytes is the size of the last request that was too long.
	refusedBytes int
	// gaveUp says that the model gets no more tries, and permanent that a retry of the step would fail too.
	gaveUp, permanent bool
}

func (t *retryState) failPermanently(err error) { t.lastErr, t.gaveUp, t.permanent = err, true, true }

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

// noteClosedGate puts off the next try while the gate is closed by a Retry-After, to this attempt or any other.
func (t *retryState) noteClosedGate(closedFor time.Duration, why string) {
	t.next, t.away, t.named, t.lastErr = time.Now().Add(closedFor), true, true, errors.New(why)
	if t.avoidUntil.Before(t.next) {
		t.avoidUntil = t.next
	}
}

// noteFailure decides whether and when a model gets another try, and returns how long the whole fleet should keep off it.
func (t *retryState) noteFailure(err error, size int) (closeFor time.Duration) {
	failure, ok := errors.AsType[*CallError](err)
	switch {
	case !ok:
		t.gaveUp = true
		return 0
	case failure.TooLong:
		t.refusedBytes = size
		t.window = max(1, min(cmp.Or(t.window, size), t.tokens(size)*9/10))
		return 0
	case failure.Quota, !failure.Transient:
		t.unusable, t.outOfQuota = t.lastErr, failure.Quota
		t.failPermanently(t.lastErr)
		return 0
	}
	limited := failure.RetryAfter > 0 || failure.Status == http.StatusTooManyRequests
	t.away = !failure.Botched && (limited || failure.Down || failure.Status >= http.StatusInternalServerError)
	t.named = t.away && failure.RetryAfter > 0
	count := &t.failures
	if t.away {
		count = &t.outages
	}
	backoff := firstBackoff
	if !t.named {
		backoff <<= min(*count, maxFailures)
		*count++
	}
	wait := max(failure.RetryAfter, backoff*3/4+rand.N(backoff/2+1))
	t.next, t.avoidUntil = time.Now().Add(wait), time.Now().Add(max(wait, preferFallbackFor))
	if t.failures == maxFailures {
		t.gaveUp, t.lastErr = true, fmt.Errorf("%d times: %w", t.failures, t.lastErr)
	}
	if limited {
		return cmp.Or(failure.RetryAfter, min(wait, patience))
	}
	return 0
}

// giveUp pauses the run if more credit would help, since a failure would throw the conversation away.
func giveUp(all []*retryState) error {
	var faults []any
	var pauses []string
	permanent := true
	for _, t := range all {
		faults = append(faults, t.Name, t.lastErr)
		permanent = permanent && t.permanent
		if t.outOfQuota {
			pauses = append(pauses, fmt.Sprintf("the quota of model %s is exhausted: %v", t.Name, t.lastErr))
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
