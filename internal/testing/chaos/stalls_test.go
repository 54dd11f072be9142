//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/base/sleep"
)

const (
	// A stall is a time in which no attempt began. Shorter ones are not reported.
	shortestStall = 5 * time.Second
	// recoveryLimit is how long a stall may go on while nothing is wanting.
	recoveryLimit = 12 * time.Second
)

// want is what was lacking at one moment, of all that an attempt needs to begin, or "".
type want struct {
	at   time.Time
	what string
}

// watchWants looks five times a second, until stop is called.
func (c *cluster) watchWants() (stop func() []want) {
	ctx, cancel := context.WithCancel(c.t.Context())
	done := make(chan struct{})
	c.t.Cleanup(func() { <-done })
	var wants []want
	go func() {
		defer close(done)
		for sleep.For(ctx, 200*time.Millisecond) {
			wants = append(wants, want{time.Now(), c.wanting()})
		}
	}()
	return func() []want { cancel(); <-done; return wants }
}

// wanting puts the test's own doing first, and then NATS's elections. A takeover is the product's own time.
func (c *cluster) wanting() string {
	working := func(m *member) bool { return !m.struck.Load() }
	for _, of := range []program{orchestrator, executor} {
		if !slices.ContainsFunc(c.members[of], working) {
			return "every " + string(of) + " struck"
		}
	}
	views := map[string]map[string]string{}
	for i, m := range c.members[server] {
		if working(m) {
			views[c.servers[i].Name] = c.servers[i].Leaders()
		}
	}
	for _, needed := range []string{"JOURNAL", "BLOBS", "HISTORY", "SUMMARIES"} {
		// A leader that was cut off takes itself for one long after the others have given it up.
		led := false
		for follower, view := range views {
			leader := view[streamPrefix+needed]
			led = led || leader != "" && leader != follower && views[leader][streamPrefix+needed] == leader
		}
		if !led {
			return "NATS electing"
		}
	}
	return ""
}

// reportStalls says what each stall waited for, to be read against the times of the faults.
func reportStalls(t *testing.T, starts []time.Time, wants []want) {
	var stalls int
	var longest, slowest time.Duration
	for i := 1; i < len(starts); i++ {
		from, to := starts[i-1], starts[i]
		if to.Sub(from) < shortestStall {
			continue
		}
		spent := map[string]time.Duration{}
		var idle, recovery time.Duration // with nothing wanting: at present, and at the longest
		last := from
		for _, w := range wants {
			if w.at.Before(from) || w.at.After(to) {
				continue
			}
			spent[cmp.Or(w.what, "nothing wanting")] += w.at.Sub(last)
			if idle += w.at.Sub(last); w.what != "" {
				idle = 0
			}
			last, recovery = w.at, max(recovery, idle)
		}
		var parts []string
		for _, what := range slices.Sorted(maps.Keys(spent)) {
			parts = append(parts, fmt.Sprintf("%s %.1f s", what, spent[what].Seconds()))
		}
		t.Logf("no attempt began for %.1f s from %s: %s (%.1f s on end)", to.Sub(from).Seconds(), from.Local().Format(clock), strings.Join(parts, ", "), recovery.Seconds())
		stalls, longest, slowest = stalls+1, max(longest, to.Sub(from)), max(slowest, recovery)
	}
	t.Logf("%d stalls of over %s; the longest took %.1f s, and the longest wait with nothing wanting %.1f s", stalls, shortestStall, longest.Seconds(), slowest.Seconds())
	if slowest > recoveryLimit {
		t.Errorf("work may take %s to go on once NATS has its leaders, and an orchestrator and an executor are up", recoveryLimit)
	}
}
