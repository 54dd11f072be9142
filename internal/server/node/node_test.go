package node

import (
	"testing"
	"time"
)

func TestRaisingBacksOffUntilTheServersChange(t *testing.T) {
	var timer copyTimer
	now := time.Now()
	tries := func(within time.Duration, seen membership) (n int) {
		for end := now.Add(within); now.Before(end); now = now.Add(3 * time.Second) {
			if timer.due(now, seen) {
				n++
			}
		}
		return n
	}
	for _, seen := range []membership{{advertised: 1}, {advertised: 2}, {advertised: 2, monitored: 2}, {advertised: 2, monitored: 2, reconnects: 1}} {
		soon, settling, later := tries(9*time.Second, seen), tries(time.Hour, seen), tries(time.Hour, seen)
		if soon != 3 || settling > 15 || later != 6 {
			t.Errorf("with %+v: %d tries at once, %d in the first hour and %d in the second", seen, soon, settling, later)
		}
	}
}
