package node

import (
	"log/slog"
	"testing"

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
