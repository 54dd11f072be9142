package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Run returns a run that is in memory, or nil.
func (e *Engine) Run(id string) *Run { return e.runs[id] }

// RunByKey returns the run in memory whose submit key has the digest, or nil.
func (e *Engine) RunByKey(digest string) *Run { return e.keys[digest] }

// Runs returns the runs in memory, in no order.
func (e *Engine) Runs() []*Run { return slices.Collect(maps.Values(e.runs)) }

// Ready counts, by role, the tasks that could start now.
func (e *Engine) Ready() map[string]int { return e.scheduler.Ready() }

// ID is the run's id.
func (r *Run) ID() string { return r.id }

// Plan is the run's plan. It is nil if the run was set aside before that was read.
func (r *Run) Plan() *plan.Plan { return r.plan }

// Broken says why the run was set aside, or is nil.
func (r *Run) Broken() error { return r.broken }

// Request is the RequestDigest of a run that has a submit key.
func (r *Run) Request() string { return r.request }

func (r *Run) summary() *store.Summary {
	return &store.Summary{
		Run: r.id, Name: r.plan.Name, Status: string(r.status), Error: r.err, Created: r.created, Ended: r.ended,
		Output: r.output, Usage: r.usage, Key: r.key, Request: r.request, Parent: r.lineage, Children: r.spawned, RetryOf: r.retryOf,
	}
}

// Outline describes a run without its steps and output.
func (r *Run) Outline() runs.Run {
	v := runs.Run{ID: r.id, Status: r.status, Error: r.err, Reason: r.reason, Created: r.created, Ended: r.ended, RetryOf: r.retryOf}
	v.Usage, v.Limits, v.Parent = r.tally().usage, runs.Limits(r.spending), ParentOf(r.lineage)
	if r.status == runs.Paused {
		v.Cause = r.cause
	}
	if r.plan != nil {
		v.Name = r.plan.Name
	}
	if r.broken != nil {
		// Whatever it seems to have come to was never committed.
		v.Status, v.Error, v.Reason, v.Ended = runs.Paused, r.broken.Error(), r.broken.Error(), time.Time{}
		v.Cause = runs.CauseSetAside
	}
	return v
}

// ParentOf is nil for a root.
func ParentOf(line *ledger.Lineage) *runs.Parent {
	if line == nil {
		return nil
	}
	return &runs.Parent{Run: line.Run, Step: line.Step, Root: line.Root}
}

// View describes a run, with its steps if they are wanted.
func (e *Engine) View(r *Run, steps bool) runs.Run {
	v := r.Outline()
	err := r.guard(func() error {
		v.Output = r.load(r.output)
		if steps {
			v.Steps = make([]runs.Step, 0, r.rows)
			r.each(func(w *row) { v.Steps = append(v.Steps, e.viewRow(w)) })
		}
		return nil
	})
	if err != nil {
		return r.Outline()
	}
	return v
}

func (e *Engine) viewRow(w *row) runs.Step {
	v := runs.Step{
		ID: w.id, Role: w.def.Role, Status: w.status, Attempts: w.work.attempts, Executor: w.work.executor,
		Error: w.err, Started: w.started, Ended: w.ended, Usage: w.usage, Children: slices.Clip(w.children),
		Reused: w.reused, Commit: w.work.commit,
	}
	if w.def.ForEach == nil || w.parent != nil {
		v.Budgets.Retries = w.work.retries
		if len(w.def.Reviews) > 0 {
			v.Budgets.Reworks.Allowed = w.def.MaxReworks
		}
		if w.def.Role != "" {
			v.Budgets.Questions = w.questions
		}
	}
	if w.judgement != nil {
		v.Round, v.Budgets.Reworks = w.round(), w.judgement.reworks
	}
	for _, t := range w.tasks() {
		if t.live != nil && t.live.status != "" {
			v.Doing = t.live.status
		}
	}
	if w.stage != ended {
		wait := e.rowWait(w)
		v.Status, v.WaitingFor, v.Wait = wait.status, wait.text, wait.Wait
	}
	return v
}

func (r *Run) find(step string) (*row, error) {
	if w := r.row(step); w != nil {
		return w, nil
	}
	return nil, Refuse(ErrUnknown, "run %s has no step %.200q; `orchestrator status %[1]s` lists its steps", r.id, step)
}

// Output returns the output of a step or item, or of the run if step is empty.
func (r *Run) Output(step string) (output json.RawMessage, err error) {
	err = r.guard(func() error {
		what, status, value, hint := "run "+r.id, r.status, r.output, ""
		if step != "" {
			w, err := r.find(step)
			if err != nil {
				return err
			}
			what, status, value = "step "+step, w.status, w.output
			if w.judgement != nil {
				hint = "; `orchestrator output --candidate` prints what its reviews were given"
			}
		}
		if !status.Ended() {
			return Refuse(ErrConflict, "%s has no output yet: it has not ended%s", what, hint)
		}
		if status != runs.Succeeded && status != runs.Skipped {
			return Refuse(ErrConflict, "%s has no output: it %s%s", what, pastTense[status], hint)
		}
		output = r.load(value)
		return nil
	})
	return output, err
}

// Candidate returns the latest output that a step put up for review, whatever became of it.
func (r *Run) Candidate(step string) (output json.RawMessage, err error) {
	err = r.guard(func() error {
		w, err := r.find(step)
		if err != nil {
			return err
		}
		if w.judgement == nil {
			return Refuse(ErrConflict, "step %s has put nothing up for review", step)
		}
		output = r.load(w.judgement.candidate)
		return nil
	})
	return output, err
}

// LiveLogs returns the ends of the logs of the running attempts of a step and its items.
func (r *Run) LiveLogs(step string) (logs []runs.Log, err error) {
	err = r.guard(func() error {
		w, err := r.find(step)
		if err != nil {
			return err
		}
		logs = w.liveLogs()
		for i := 0; w.fan != nil && i < len(w.fan.rows); i++ {
			logs = append(logs, w.fan.rows[i].liveLogs()...)
		}
		return nil
	})
	return logs, err
}

func (w *row) liveLogs() (logs []runs.Log) {
	for _, t := range w.tasks() {
		if t.live != nil && len(t.live.text) > 0 {
			// Half a character would change length in JSON, and so put a follower's offsets out.
			text := t.live.text
			for len(text) > 0 && !utf8.RuneStart(text[0]) {
				text = text[1:]
			}
			logs = append(logs, runs.Log{
				Step: w.id, Review: t.reviewID(), Attempt: t.attempts, Executor: t.executor, Text: string(text),
				Live: true, Offset: t.live.end - int64(len(text)), Consult: t.asker != nil,
			})
		}
	}
	return logs
}

// Questions returns the open questions of the given runs, oldest first.
func Questions(of ...*Run) []runs.Question {
	views := []runs.Question{}
	for _, r := range of {
		_ = r.guard(func() error { // a run that is set aside can take no answer
			for _, number := range slices.Sorted(maps.Keys(r.questions)) {
				if q := r.questions[number]; !q.withRole {
					views = append(views, q.view())
				}
			}
			return nil
		})
	}
	slices.SortStableFunc(views, func(a, b runs.Question) int { return cmp.Or(a.Asked.Compare(b.Asked), cmp.Compare(a.Run, b.Run)) })
	return views
}

func (q *question) view() runs.Question {
	w := q.task.row
	v := runs.Question{
		ID: q.id(), Run: w.run.id, Step: w.id, Review: q.task.reviewID(), Kind: q.kind, Text: w.run.loadText(q.text),
		Schema: q.schema(), Asked: q.asked, Expires: q.task.due,
	}
	if q.reason == afterLoss && w.inDoubt {
		v.Text += restoreNote
	}
	if c := q.candidate(); c != nil {
		v.Candidate = w.run.load(c)
	}
	if q.reason == byPlan || q.reason == afterRejection {
		v.Criteria = w.def.Acceptance
		if review := q.task.reviewDef(); review != nil {
			v.Criteria = slices.Concat(v.Criteria, review.Checklist)
		}
	}
	return v
}

// OpenQuestion returns the kind and text of a question, or nothing once it is closed.
func (r *Run) OpenQuestion(id string) (kind, text string) {
	number, _ := strconv.Atoi(strings.TrimPrefix(id, r.id+"-"))
	if q := r.questions[number]; q != nil {
		_ = r.guard(func() error { kind, text = string(q.kind), r.loadText(q.text); return nil })
	}
	return kind, text
}
