package audit

import (
	"fmt"
	"strings"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// TaskName turns the bus's name for a task into the ledger's.
func (a *Run) TaskName(id wire.TaskID) string {
	step := a.Plan.Steps[id.Step]
	name := step.ID
	if id.Item > 0 {
		name += fmt.Sprintf("[%d]", id.Item-1)
	}
	if id.Review > 0 {
		name += "/" + step.Reviews[id.Review-1].ID
	}
	if id.Consult {
		name += "?"
	}
	return name
}

// CheckView compares what a user is shown with the ledger, and requires that
// every unfinished step says what it waits for.
func (a *Run) CheckView(view runs.Run, questions []runs.Question) error {
	if view.Status.Ended() != a.Sealed || len(view.Steps) != len(a.Rows) {
		return fmt.Errorf("it shows as %s, with %d of its %d steps", view.Status, len(view.Steps), len(a.Rows))
	}
	if inLine := a.Holds[""].Waiting(); view.Status == runs.Queued && !inLine || view.Status == runs.Running && inLine && !a.cancelling {
		return fmt.Errorf("it shows as %s, and that it is in line for its key is %t", view.Status, inLine)
	}
	open := 0
	for _, q := range a.Questions {
		if q.Data.Role == "" {
			open++
		}
	}
	if len(questions) != open {
		return fmt.Errorf("it shows %d questions, and %d wait for a person", len(questions), open)
	}
	for _, step := range view.Steps {
		ending := a.Rows[step.ID].Ending
		vague := strings.TrimPrefix(step.WaitingFor, "needs ") == "" || strings.HasSuffix(step.WaitingFor, "parallel is 0")
		switch {
		case ending != "" && string(ending) != "step."+string(step.Status):
			return fmt.Errorf("%s shows as %s after %s", step.ID, step.Status, ending)
		case ending == "" && (step.Status.Ended() || vague):
			return fmt.Errorf("%s is %s, and waits for %q", step.ID, step.Status, step.WaitingFor)
		}
	}
	return nil
}

// CheckTask requires that a running attempt was given the accepted outputs of
// its needs, the checkpoints that were kept and, if it is a review, the candidate.
func (a *Run) CheckTask(task *bus.Task) error {
	w := a.Rows[task.Step]
	for _, need := range w.Def.Needs {
		if !a.StandsFor(a.Rows[need].Output, task.Needs[need]) {
			return fmt.Errorf("%s doesn't see the output of %s", task.Step, need)
		}
	}
	e := ledger.Event{Step: task.Step, Consult: task.Consult != nil}
	if task.Review != nil {
		e.Review = task.Review.ID
	}
	// A consult's task doesn't say whose question it has.
	if t := a.Tasks[TaskOf(e)]; !e.Consult && !t.continues(task.Checkpoints) {
		return fmt.Errorf("%s is given %d checkpoints, which are not the %d that were kept", TaskOf(e), len(task.Checkpoints), t.inherited)
	}
	if task.Review != nil && ledger.Digest(task.Review.Candidate) != w.Candidate {
		return fmt.Errorf("review %s of %s doesn't see the candidate", task.Review.ID, task.Step)
	}
	return nil
}
