package core

import "example.com/rostrum/bus"

// taskSize adds up every part of a task whose size users or models decide. That is about
// its size on the wire, without encoding it while every other call waits. A bound on the
// number of tasks would not do, because one may hold a few bytes or many megabytes.
func taskSize(t *bus.Task) int {
	if t == nil {
		return 0
	}
	size := len(t.Goal) + len(t.Prompt) + len(t.Input) + len(t.Item) + len(t.Schema) + len(t.Previous) + len(t.Script) +
		sum(t.Acceptance) + sum(t.Checkpoints)
	for id, output := range t.Needs {
		size += len(id) + len(output)
	}
	for name, value := range t.Env {
		size += len(name) + len(value)
	}
	for _, feedback := range t.Feedback {
		for _, f := range feedback.Findings {
			size += len(f.Text) + len(f.Fix)
		}
	}
	for _, a := range t.Answers {
		size += len(a.Question) + len(a.Answer) + len(a.Note)
	}
	for _, results := range t.Delegations {
		for _, r := range results {
			size += len(r.Output) + len(r.Error)
		}
	}
	if t.Consult != nil {
		size += len(t.Consult.Brief)
	}
	if r := t.Review; r != nil {
		size += len(r.Brief) + len(r.Candidate) + sum(r.Checklist)
	}
	return size
}

func sum[T ~string | ~[]byte](parts []T) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}
