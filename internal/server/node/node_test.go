package node

import (
	"log/slog"
	"testing"
	"time"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func TestAnInterruptedLocalRunSaysSo(t *testing.T) {
	ctx, id := t.Context(), runs.NewID()
	n, err := Own(ctx, home.Folder(t.TempDir()), Config{Only: id, Local: "local", Log: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	defer n.Close()
	p, err := plan.Parse("plan", []byte("{inputs: {n: {type: integer}}, steps: [{id: a, ask: Well}]}"))
	expect.NoError(t, err)
	if err := n.Submit(ctx, runs.Submission{Inputs: runs.Inputs{"n": "one"}}, p); !Refused(err) {
		t.Fatalf("an input of the wrong type gives %v", err)
	}
	expect.NoError(t, n.Submit(ctx, runs.Submission{Inputs: runs.Inputs{"n": 1}}, p))
	n.Interrupt(ctx)
	if run, err := n.Client.Outline(ctx, id); err != nil || run.Status != runs.Paused || run.Cause != runs.CauseInterrupted {
		t.Errorf("got %+v, %v", run, err)
	}
}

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
