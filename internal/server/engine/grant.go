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
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
)

// scope is what w's expressions see, or the plan's own if w is nil. It holds
// only what can no longer change, so an expression always gives the same value.
func (r *Run) scope(w *row) plan.Scope {
	if r.parsedInputs == nil {
		r.parsedInputs = plan.NewValue(r.load(r.inputs))
	}
	scope := plan.Scope{
		Inputs: r.parsedInputs,
		Status: func(id string) string { return string(r.row(id).status) },
		Output: func(id string) (*plan.Value, error) {
			step := r.row(id)
			if step.parsedOutput == nil {
				step.parsedOutput = plan.NewValue(r.load(step.output))
			}
			return step.parsedOutput, nil
		},
	}
	if w != nil && w.parent != nil {
		f := w.parent.fan
		if f.values == nil {
			must(0, json.Unmarshal(r.load(f.list), &f.values))
		}
		scope.Item, scope.Index = plan.NewValue(f.values[w.item-1]), w.item-1
	}
	return scope
}

// evaluate returns the part of a task that comes from the plan and its expressions.
func (r *Run) evaluate(t *task) (*bus.Task, error) {
	if t.asker != nil {
		return r.consultation(t)
	}
	def, scope := t.row.def, r.scope(t.row)
	task := &bus.Task{Role: t.role(), Goal: r.plan.Description, Acceptance: def.Acceptance, Script: def.Run, Schema: def.Output.JSON()}
	if scope.Item != nil {
		task.Item = scope.Item.JSON()
	}
	var err error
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
func (r *Run) inputDigest(w *row, task *bus.Task) string {
	h := sha256.New()
	add := func(fields ...string) {
		for _, f := range fields {
			h.Write(binary.AppendUvarint(nil, uint64(len(f))))
			_, _ = io.WriteString(h, f)
		}
	}
	add(task.Role, task.Script, task.Prompt, string(task.Input), string(task.Item))
	for _, name := range slices.Sorted(maps.Keys(task.Env)) {
		add("env", name, task.Env[name])
	}
	for _, id := range w.def.Needs {
		need := r.row(id)
		if need.outputDigest == "" && need.output != nil {
			need.outputDigest = need.output.Digest()
		}
		add("need", id, need.outputDigest)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// grant describes the given attempt of t, in full.
func (r *Run) grant(t *task, attempt int) (wire.Grant, error) {
	task, err := r.evaluate(t)
	if err != nil {
		return wire.Grant{}, err
	}
	w := t.row
	task.Run, task.Step, task.Attempt, task.Round = r.id, w.id, attempt, w.rounds.Number()
	task.Key, task.Workspace, task.Began = t.key(), r.workspaceFor(t), r.top().created
	task.ForReview = t.forReview()
	if task.Needs, err = r.needs(w); err != nil {
		return wire.Grant{}, err
	}
	for _, a := range t.answers {
		task.Answers = append(task.Answers, bus.Answer{Question: r.loadText(a.question), Answer: r.load(a.value), Approval: a.approval, Note: a.note})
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
	}
	if review := t.reviewDef(); task.Review != nil {
		task.Review.Candidate, task.Review.ByAgent = r.load(w.rounds.Candidate.Output), w.byAgent
		g.Timeout, g.IdleTimeout = time.Duration(review.Timeout), 0
	}
	return g, nil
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

func (r *Run) needs(w *row) (map[string]json.RawMessage, error) {
	if len(w.def.Needs) == 0 {
		return nil, nil
	}
	size := 0
	for _, id := range w.def.Needs {
		if v := r.row(id).output; v != nil {
			size += v.Size + len(v.JSON)
		}
	}
	if size > maxNeeds {
		return nil, fmt.Errorf("the outputs of its needs come to %d MiB, past the limit of 512 MiB: pick parts of them with expressions", size>>20)
	}
	outputs := make(map[string]json.RawMessage, len(w.def.Needs))
	for _, id := range w.def.Needs {
		outputs[id] = r.load(r.row(id).output)
	}
	return outputs, nil
}
