package engine_test

import (
	"maps"
	"strings"

	"example.com/rostrum/runs"
)

// ownWaits begin the words of a step that itself waits, and not for its items or its child.
var ownWaits = map[runs.WaitKind]string{
	runs.WaitSleep: "the end of its sleep", runs.WaitSignal: "the signal ", runs.WaitKey: "the key ", runs.WaitBudget: "a raise, ",
}

// checkCensus holds the engine's running sums to a count of what each run shows. It passes over large histories.
func (h *host) checkCensus() {
	live := map[runs.Status]int{runs.Queued: 0, runs.Running: 0, runs.Paused: 0}
	waits := map[runs.WaitKind]int{runs.WaitSleep: 0, runs.WaitSignal: 0, runs.WaitKey: 0, runs.WaitBudget: 0}
	var events uint64
	for _, r := range h.engine.Runs() {
		if events += r.Events(); events > 500 {
			return
		}
		status := r.Outline().Status
		if status.Ended() {
			continue
		}
		live[status]++
		for _, step := range h.engine.View(r, true).Steps {
			if words, ok := ownWaits[step.Wait.Kind]; ok && strings.HasPrefix(step.WaitingFor, words) && step.Status != runs.Pending {
				waits[step.Wait.Kind]++
			} else if step.Status == runs.Reviewing || strings.HasPrefix(step.WaitingFor, "role ") { // its reviews' calls, or a consult's
				waits[runs.WaitBudget] += strings.Count(step.WaitingFor, ": "+ownWaits[runs.WaitBudget])
			}
		}
	}
	if c := h.engine.Census(); !maps.Equal(c.Runs, live) || !maps.Equal(c.Waits, waits) {
		h.t.Fatalf("the census has %v and %v, but the runs show %v and %v", c.Runs, c.Waits, live, waits)
	}
}
