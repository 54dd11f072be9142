package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestALongLineForAKeyIsTakenAShareAtATime(t *testing.T) {
	const waiters = 40
	for name, release := range map[string]func(h *host, holder string){
		"runs that end as soon as they start": func(h *host, holder string) {
			expect.NoError(h.t, h.engine.Cancel(h.now, h.engine.Run(holder), "", "ann"))
		},
		"runs that a newcomer cancels": func(h *host, _ string) {
			h.submit(`{concurrency: {key: k, cancel: true}, steps: [{id: a, role: red, if: false}]}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.share = 2500
			h.engine = h.replay()
			holder := h.submit(`{concurrency: {key: k}, steps: [{id: a, sleep: 1h}]}`)
			for range waiters {
				h.submit(`{concurrency: {key: k}, steps: [{id: a, role: red, if: false}]}`)
			}
			h.commit()
			h.advance(time.Second)
			release(h, holder)
			for commits := 0; !h.allEnded(); commits++ {
				if commits == 3 {
					h.engine = h.replay() // what is postponed is not stored
				}
				if !h.engine.HasWork() {
					t.Fatal("the line has stopped")
				}
				_, events := h.commit()
				sealed := 0
				for _, e := range events {
					if e.Type == ledger.RunSealed {
						sealed++
					}
				}
				if sealed > waiters/4 {
					t.Fatalf("one commit ends %d runs", sealed)
				}
			}
		})
	}
}

func TestAFanOfKeysHoldsUpNoOtherKey(t *testing.T) {
	h := newHost(t)
	h.share = 2500
	h.engine = h.replay()
	fan := h.submit(`steps: [{id: a, role: red, for_each: [` + strings.Repeat("0, ", 100) + `], concurrency: {key: "k${{ index }}"}}]`)
	expect.NoError(t, h.engine.Pause(h.now, h.engine.Run(fan), "ann", ""))
	for h.engine.HasWork() {
		h.commit()
	}
	expect.NoError(t, h.engine.Resume(h.now, h.engine.Run(fan), "ann", runs.Limits{}))
	h.commit()
	other := h.submit(`{concurrency: {key: other}, steps: [{id: a, role: red}]}`)
	if status := h.engine.Run(other).Outline().Status; status != runs.Running {
		t.Errorf("a run whose key is free is %s", status)
	}
	for h.engine.HasWork() {
		h.commit()
	}
	if ready := h.engine.Scheduler().Backlog()["red"]; ready != 101 {
		t.Errorf("%d of 101 tasks got their keys", ready)
	}
}

func TestALongChainOfKeysIsSearchedOnlyForAWaitThatMayCloseIt(t *testing.T) {
	const length = 200
	h := newHost(t)
	link := func(holds, awaits int) {
		h.submit(fmt.Sprintf(`{concurrency: {key: k%d}, steps: [{id: a, role: red, concurrency: {key: k%d}}]}`, holds, awaits))
	}
	first := h.submit(fmt.Sprintf(`{concurrency: {key: k0}, steps: [{id: a, wait: go}, {id: b, needs: a, role: red, concurrency: {key: k%d}}]}`, length))
	var allocations []float64 // which a search makes in step with the keys that it reaches
	for i := 0; i < length; h.commit() {
		allocations = append(allocations, testing.AllocsPerRun(9, func() { i++; link(i, i-1) }))
	}
	if early, late := allocations[1], allocations[len(allocations)-1]; late > early*5/4 {
		t.Errorf("a link took %v allocations in a short chain, and %v in a long one", early, late)
	}
	expect.NoError(t, h.engine.Signal(h.now, h.engine.Run(first), engine.Signal{Name: "go"}))
	if run := h.engine.Run(first).Outline(); !strings.Contains(run.Error, "wait for each other") {
		t.Errorf("the run that closed the chain is %s: %s", run.Status, run.Error)
	}
}
