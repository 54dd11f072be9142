package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
)

// scope is what w's expressions see, or the plan's own if w is nil. It holds only what can
// no longer change, so an expression always gives the same value, and a Job may evaluate it.
func (r *Run) scope(m *cost.Meter, w *row) plan.Scope {
	scope := plan.Scope{
		Meter: m, Memo: &r.shared.memo, Run: r.id,
		Inputs: r.parsed(m, &r.parsedInputs, r.inputs),
		Status: func(id string) string { return string(r.row(id).status) },
		Output: func(id string) (*plan.Value, error) {
			step := r.row(id)
			return r.parsed(m, &step.parsedOutput, step.output), nil
		},
	}
	if w != nil && w.parent != nil {
		f := w.parent.fan
		scope.Item, scope.Index = r.parsed(m, &f.parsedList, f.list).Item(m, w.item-1), w.item-1
	}
	return scope
}

// evaluate returns the part of a task that comes from the plan and its expressions.
func (r *Run) evaluate(m *cost.Meter, t *task) (*bus.Task, error) {
	def, scope := t.row.def, r.scope(m, t.row)
	task := &bus.Task{Role: t.role(), Goal: r.plan.Description, Acceptance: def.Acceptance, Script: def.Run, Schema: def.Output.JSON()}
	var err error
	if scope.Item != nil {
		if task.Item, err = scope.Item.Whole(m); err != nil {
			return nil, fmt.Errorf("item: %w", err)
		}
	}
	if task.Input, err = def.Input.JSON(scope); err != nil {
		return nil, fmt.Errorf("input: %w", err)
	}
	if task.Prompt, err = def.Prompt.Text(scope); err != nil {
		return nil, fmt.Errorf("prompt: %w", err)
	}
	env := def.Env
	if review := t.reviewDef(); review != nil {
		task.Review = &bus.Review{ID: review.ID, Checklist: review.Checklist, Brief: task.Prompt}
		task.Script, task.Schema, env = review.Run, json.RawMessage(reviews.VerdictSchema), nil
		if task.Prompt, err = review.Prompt.Text(scope); err != nil {
			return nil, fmt.Errorf("prompt: %w", err)
		}
		if review.Kind == plan.KindScript {
			env = map[string]*plan.Template{}
			maps.Copy(env, def.Env)
			maps.Copy(env, review.Env)
		}
	}
	if len(env) > 0 {
		task.Env = make(map[string]string, len(env))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if task.Env[name], err = env[name].Text(scope); err != nil {
			return nil, fmt.Errorf("env %s: %w", name, err)
		}
	}
	return task, nil
}

// inputDigest stands in the ledger for all that a task is given, which may be
// large and shared by many tasks.
func (r *Run) inputDigest(m *cost.Meter, w *row, task *bus.Task) string {
	h := sha256.New()
	add := func(fields ...string) {
		for _, f := range fields {
			m.Spend(1 + cost.Copy(len(f)))
			h.Write(binary.AppendUvarint(nil, uint64(len(f))))
			_, _ = io.WriteString(h, f)
		}
	}
	m.Spend(cost.Copy(len(task.Input) + len(task.Item)))
	add(task.Role, task.Script, task.Prompt, string(task.Input), string(task.Item))
	for _, name := range slices.Sorted(maps.Keys(task.Env)) {
		add("env", name, task.Env[name])
	}
	for _, id := range w.def.Needs {
		need := r.row(id)
		digest := ""
		// It is of the bytes, however they stand in the ledger, or a retry would miss an output that is the same.
		if v := need.output; v.InParts() {
			digest = r.parsed(m, &need.parsedOutput, v).Digest(m)
		} else if v != nil {
			digest = need.outputDigest.Get(m, cost.Copy(len(v.JSON)), v.Digest)
		}
		add("need", id, digest)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// evaluated is a task as evaluate gives it, with its needs and its inputDigest.
type evaluated struct {
	task   bus.Task
	digest string
}

// evaluation returns what works out t's task, for compute.
func (r *Run) evaluation(t *task) func(*cost.Meter) (evaluated, error) {
	subject, question := t, (*ledger.Value)(nil)
	if t.asker != nil {
		subject, question = t.asker, t.asker.question.text
	}
	return func(m *cost.Meter) (evaluated, error) {
		task, err := r.evaluate(m, subject)
		if err != nil {
			return evaluated{}, err
		}
		if subject != t {
			m.Spend(cost.Scan(question.Len()))
			task = consultation(t.role(), task, r.loadText(question))
		}
		digest := r.inputDigest(m, t.row, task)
		task.Needs, err = r.needs(m, t.row)
		return evaluated{*task, digest}, err
	}
}

// grant completes a task that has been evaluated, for the given attempt of t.
func (r *Run) grant(t *task, attempt int, planned bus.Task) wire.Grant {
	task, w := &planned, t.row
	task.Run, task.Step, task.Attempt, task.Round = r.id, w.id, attempt, w.rounds.Number()
	task.Key, task.Workspace, task.Began = t.key(), r.workspaceFor(t), r.top().created
	task.ForReview, task.Deferrals = t.forReview(), t.deferrals()
	for _, a := range t.answers {
		given := bus.Answer{Question: r.loadText(a.question), Answer: r.load(a.value), Approval: a.approval, Note: a.note, Round: a.round}
		if a.original != nil {
			given.Asked = r.loadText(a.original)
		}
		task.Answers = append(task.Answers, given)
	}
	for _, checkpoint := range t.checkpoints {
		task.Checkpoints = append(task.Checkpoints, r.load(checkpoint))
	}
	task.Delegations = make([][]bus.Result, len(t.delegations))
	for i, results := range t.delegations {
		must(0, json.Unmarshal(r.load(results), &task.Delegations[i]))
	}
	if w.rounds != nil && w.rounds.Previous.Output != nil {
		task.Previous, task.Feedback = r.load(w.rounds.Previous.Output), w.feedback(w.rounds.Previous)
	}
	g := wire.Grant{
		Task: task, ID: t.id(), Timeout: time.Duration(w.def.Timeout), IdleTimeout: time.Duration(w.def.IdleTimeout), Backoff: t.backoff(),
		ReportStop: len(r.holdsOver(w)) > 0,
	}
	if review := t.reviewDef(); task.Review != nil {
		task.Review = new(*task.Review) // a job's result serves each repeat of the claim
		task.Review.Candidate, task.Review.ByAgent = r.load(w.rounds.Candidate.Output), w.byAgent
		g.Timeout, g.IdleTimeout = time.Duration(review.Timeout), 0
	}
	return g
}

func (t *task) key() string {
	name := fmt.Appendf(nil, "%q %d %q", t.row.keyOrigin(), t.row.rounds.Number(), t.reviewID())
	if t.asker != nil {
		name = fmt.Append(name, " ", t.asker.question.number)
	}
	return ledger.Digest(name)[:32]
}

// maxNeeds keeps a task small enough to be delivered.
const maxNeeds = 512 << 20

func (r *Run) needs(m *cost.Meter, w *row) (map[string]json.RawMessage, error) {
	if len(w.def.Needs) == 0 {
		return nil, nil
	}
	size := 0
	for _, id := range w.def.Needs {
		need := r.row(id)
		if v := need.output; v.InParts() && v.Len() > jsonv.MaxBytes {
			if err := r.parsed(m, &need.parsedOutput, v).TooLarge(); err != nil {
				return nil, fmt.Errorf("needs: %w", err)
			}
		}
		size += need.output.Len()
	}
	if size > maxNeeds {
		return nil, fmt.Errorf("the outputs of its needs come to %d MiB, past the limit of 512 MiB: pick parts of them with expressions", size>>20)
	}
	m.Spend(cost.Copy(size)) // they may have to be read from storage
	outputs := make(map[string]json.RawMessage, len(w.def.Needs))
	for _, id := range w.def.Needs {
		if need := r.row(id); need.output.InParts() {
			outputs[id] = r.parsed(m, &need.parsedOutput, need.output).JSON() // inputDigest has read it
		} else {
			outputs[id] = r.load(need.output)
		}
	}
	return outputs, nil
}
