package engine

import "example.com/rostrum/runs"

// Census is how much is going on at one moment.
type Census struct {
	// Running counts attempts by role, and Runs the unfinished runs by status.
	Running map[string]int
	Runs    map[runs.Status]int
	// Questions are those that wait for a person.
	Questions int
	// Waits counts the steps that wait for a time, a signal, a key or a budget.
	Waits map[runs.WaitKind]int
}

// byState counts parked tasks.
type byState [taskStates]int32

// tally is what one run adds to a census. The zero value adds nothing.
type tally struct {
	status runs.Status
	parked byState
}

// tallies is the sum over the runs in memory.
type tallies struct {
	runs   map[runs.Status]int
	parked byState
}

func (sum *tallies) add(t tally, sign int32) {
	sum.runs[t.status] += int(sign)
	for state, n := range t.parked {
		sum.parked[state] += sign * n
	}
}

// retally must follow every change to a run, its coming and going included.
func (e *Engine) retally(r *Run) {
	var now tally
	switch {
	case e.runs[r.id] != r:
	case r.broken != nil:
		now.status = runs.Paused
	case !r.status.Ended():
		now = tally{r.shownStatus(), r.parkedBy}
	}
	if now != r.tallied {
		e.tallies.add(r.tallied, -1)
		e.tallies.add(now, 1)
		r.tallied = now
	}
}

// Census costs what is running, however many runs wait.
func (e *Engine) Census() Census {
	live, parked := e.tallies.runs, e.tallies.parked
	c := Census{
		Running: map[string]int{}, Questions: e.inbox.Len(),
		Runs: map[runs.Status]int{runs.Queued: live[runs.Queued], runs.Running: live[runs.Running], runs.Paused: live[runs.Paused]},
		Waits: map[runs.WaitKind]int{
			runs.WaitSleep: int(parked[sleeping]), runs.WaitSignal: int(parked[awaitingSignal]),
			runs.WaitKey: int(parked[awaitingKey]), runs.WaitBudget: int(parked[backingOff]),
		},
	}
	for _, t := range e.timers.leases {
		if t.task != nil && t.run.broken == nil {
			c.Running[t.task.role()]++
		}
	}
	return c
}
