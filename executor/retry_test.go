package executor

import (
	"testing"
	"time"

	"example.com/rostrum/bus/wire"
)

func TestBackoffDoublesWithJitterUpToItsCap(t *testing.T) {
	for failures, centre := range map[int]time.Duration{
		0: time.Second, 1: 2 * time.Second, 5: 32 * time.Second, 6: time.Minute, 1 << 30: time.Minute,
	} {
		seen := map[time.Duration]bool{}
		for range 200 {
			got := nextBackoff(wire.Grant{Backoff: wire.Backoff{Initial: time.Second, Max: time.Minute, Failures: failures}})
			if got < centre*3/4 || got > min(centre*5/4, time.Minute) {
				t.Fatalf("after %d failures: %s, want about %s", failures, got, centre)
			}
			seen[got] = true
		}
		if len(seen) == 1 {
			t.Errorf("after %d failures there is no jitter", failures)
		}
	}
	if got := nextBackoff(wire.Grant{Backoff: wire.Backoff{Failures: 3}}); got != 0 {
		t.Errorf("with no backoff: %s", got)
	}
}
