package service_test

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func TestRepeatedStartSaysSoIfItsRunsPlanCannotBeRead(t *testing.T) {
	t.Parallel()
	source := []byte("name: job\nsteps: [{id: nap, sleep: 1h}]\ndescription: " + strings.Repeat("x", ledger.MaxInline))
	ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
	storage, start := bustest.Storage(t, cfg), runs.Start{Key: "k"}
	first := ownJournal(t, cfg, storage)
	expect.Must(first.ApplyPlan(ctx, expect.Must(plan.Parse("plan.yaml", source)), source, "admin"))
	run, _, err := first.StartPlan(ctx, "job", start, "ann", false)
	expect.NoError(t, err)
	expect.NoError(t, first.RemovePlan(ctx, "job", "admin"))
	expect.NoError(t, storage.Blobs.Erase(ctx, run.ID))

	_, _, err = ownJournal(t, cfg, bustest.Storage(t, cfg)).StartPlan(ctx, "job", start, "ann", false)
	expect.Error(t, err, run.ID)
	_, _ = first.Order(ctx, run.ID, core.Pause{}) // shows the first owner that it was deposed
}
