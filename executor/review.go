package executor

import (
	"encoding/json"

	"example.com/rostrum/bus"
)

// A review is a task like any other, with the same claims, retries and cancellation.
// Its handler gets the candidate, the author's brief and the checklist in Task.Review, and
// returns a reviews.Verdict. The orchestrator checks the verdict and decides the round, by
// the rules of package reviews. A rejection reaches the author's next attempt as Task.Feedback.

// screen keeps secrets out of what a handler returned. A verdict is only read, so it is
// masked. An output is computed with, and with a mask in it would be a wrong value.
func (r *role) screen(a *attempt, task *bus.Task, result json.RawMessage) (json.RawMessage, error) {
	if task.Review != nil {
		return r.secrets.Mask.HideJSON(result), nil
	}
	if err := a.state.RefuseSecret("the output", result); err != nil {
		return nil, Permanent(err)
	}
	return result, nil
}

// keepsFiles reports whether what a task changes in the workspace is saved. A reviewer
// works in a clone of the candidate's files, and its changes are dropped.
func keepsFiles(task *bus.Task) bool { return task.Workspace != nil && !task.Workspace.Discard }
