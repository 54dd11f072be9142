package wire

import (
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Backoff is what the delay before a retry is worked out from. The count of
// failures comes from the ledger, so it holds across executors.
type Backoff struct {
	Failures int           `json:"failures,omitempty"`
	Initial  time.Duration `json:"backoff_initial,omitempty"`
	Max      time.Duration `json:"backoff_max,omitempty"`
}

// Delay is for one more failure: Initial, doubled for each failure so far, moved at
// random by up to the fraction jitter, and at most Max. With no jitter it never varies.
func (b Backoff) Delay(jitter float64) time.Duration {
	delays := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(b.Initial), backoff.WithMaxInterval(b.Max),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(jitter), backoff.WithMaxElapsedTime(0),
	)
	for range min(b.Failures, 64) {
		delays.NextBackOff()
	}
	return min(delays.NextBackOff(), b.Max) // the library's jitter may pass its cap
}
