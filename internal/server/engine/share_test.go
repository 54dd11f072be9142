package engine_test

import (
	"strings"
	"testing"

	"example.com/rostrum/ledger"
)

func TestAWideFanIsAssignedOverSeveralBatches(t *testing.T) {
	const items = 5000
	h := newHost(t)
	h.submit(`steps: [{id: a, role: w, for_each: [` + strings.Repeat("0,", items-1) + `0]}]`)
	batches, assigned := 0, 0
	for ; h.engine.HasWork(); batches++ {
		_, events := h.commit()
		for _, e := range events {
			if e.Type == ledger.StepAssigned {
				assigned++
			}
		}
	}
	if ready := h.engine.Scheduler().Backlog()["w"]; batches != 3 || assigned != items || ready != items {
		t.Errorf("%d batches assigned %d items, and %d are ready; want 3 batches and %d items", batches, assigned, ready, items)
	}
}
