package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// runsPlan reports whether t is done by a child run, and not by an executor.
func (t *task) runsPlan() bool {
	return t.own() && (t.row.def.Plan != nil || t.row.def.Generated != nil)
}

// startPlan begins an attempt at a plan step.
func (d *decision) startPlan(t *task) {
	def := t.row.def
	p, given, err := d.childPlan(t.row)
	e := t.event("")
	e.Attempt, e.Data.Reason = t.attempts+1, byPlan
	if def.Timeout > 0 {
		e.Data.Due = d.now.Add(time.Duration(def.Timeout))
	}
	if err == nil {
		err = d.spawn(t, e, p, given, def.AllowRoles)
	}
	if err != nil {
		d.fail(t.row, err.Error())
	}
}

func (d *decision) childPlan(w *row) (p *plan.Plan, inputs map[string]json.RawMessage, err error) {
	if p = w.def.Plan; p == nil {
		source, err := w.def.Generated.JSON(d.scope(w))
		if err == nil {
			p, err = plan.Parse("plan", []byte(jsonv.Text(source)))
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the generated plan: %w", err)
		}
	}
	if findings := w.findings(); findings != "" {
		// A child's inputs are only those it declares, so a rework's findings go in the goal that all its tasks carry.
		p = must(plan.Load(p.Stored()))
		p.Description = strings.TrimPrefix(p.Description+findings, "\n")
	}
	input, err := w.def.Input.JSON(d.scope(w))
	if err != nil {
		return nil, nil, fmt.Errorf("input: %w", err)
	}
	if input != nil && json.Unmarshal(input, &inputs) != nil {
		return nil, nil, fmt.Errorf("input must be an object of the child's inputs, not %.100s", input)
	}
	return p, inputs, nil
}

// delegate ends an attempt by handing its subtasks to a child run. If they
// can't be run, the handler hears why, as it would of any other failure of theirs.
func (d *decision) delegate(t *task, e ledger.Event, subtasks []bus.Subtask) {
	p, inputs, err := delegationPlan(d.plan.Description, subtasks)
	if e.Data.Reason = byHandler; err == nil {
		err = d.spawn(t, e, p, inputs, nil)
	}
	if err != nil {
		results := slices.Repeat([]bus.Result{{Error: clip(err.Error())}}, len(subtasks))
		e.Type, e.Data.Error, e.Data.Results = ledger.ChildRefused, err.Error(), d.value(jsonv.Must(results))
		e.Data.Reason = ""
		d.emit(e)
	}
}

// delegationPlan has no scripts, whatever the handler asks for. The subtasks go
// in as inputs, so that their text is never taken for an expression.
func delegationPlan(goal string, subtasks []bus.Subtask) (*plan.Plan, map[string]json.RawMessage, error) {
	steps := make([]map[string]string, len(subtasks))
	for i, s := range subtasks {
		steps[i] = map[string]string{"id": fmt.Sprint("task-", i+1), "role": s.Role}
		if s.Prompt != "" {
			steps[i]["prompt"] = fmt.Sprintf("${{ inputs.tasks[%d].prompt }}", i)
		}
		if len(s.Input) > 0 {
			steps[i]["input"] = fmt.Sprintf("${{ inputs.tasks[%d].input }}", i)
		}
	}
	tasks, err := jsonv.Marshal(subtasks)
	if err != nil {
		return nil, nil, errors.New("a subtask's input is not JSON")
	}
	p, err := plan.Parse("subtasks", jsonv.Must(map[string]any{
		"name": "delegation", "inputs": map[string]any{"tasks": map[string]string{"type": "array"}}, "steps": steps,
	}))
	if err != nil {
		return nil, nil, err
	}
	p.Description = goal
	return p, map[string]json.RawMessage{"tasks": tasks}, nil
}

// spawn records e as the start of a child, if the tree's limits allow one.
func (d *decision) spawn(t *task, e ledger.Event, p *plan.Plan, given map[string]json.RawMessage, allow []string) error {
	line := &ledger.Lineage{Run: d.id, Step: t.row.id, Root: d.Root(), Depth: 1, AllowRoles: allow, Parallel: d.parallel(), Workspace: d.hasWorkspace()}
	if up := d.lineage; up != nil {
		line.Depth = up.Depth + 1
		if allow == nil {
			line.AllowRoles = up.AllowRoles
		} else if up.AllowRoles != nil {
			line.AllowRoles = slices.DeleteFunc(slices.Clone(allow), func(role string) bool { return !slices.Contains(up.AllowRoles, role) })
		}
	}
	if p.Workspace != nil {
		return errors.New("a child plan can't set workspace: it shares its parent's")
	}
	if line.Depth > plan.MaxDepth {
		return fmt.Errorf("a child run here would be nested past the limit of %d deep", plan.MaxDepth)
	}
	for _, role := range p.Roles() {
		if line.AllowRoles != nil && !slices.Contains(line.AllowRoles, role) {
			return fmt.Errorf("the child uses role %s, but allow_roles has only [%s]", role, strings.Join(line.AllowRoles, ", "))
		}
	}
	if err := d.roomFor(len(p.Steps)); err != nil {
		return fmt.Errorf("the child's %d steps %w", len(p.Steps), err)
	}
	inputs, err := p.Bind(given)
	if err != nil {
		return fmt.Errorf("the child's inputs: %w", err)
	}
	id := childID(d.id, d.spawned+1)
	e.Type, e.Data.Child, e.Data.Count = ledger.ChildStarted, id, len(p.Steps)
	d.emit(e)
	d.engine.unborn[id] = func() {
		if d.broken != nil {
			return
		}
		child, err := d.engine.start(d.now, Submission{ID: id, Parsed: p, Stored: p.Stored(), Bound: inputs}, line, t)
		if err == nil && d.status == runs.Paused {
			_ = d.engine.pauseTree(d.now, child, "", d.reason) // the batch reports a run that is set aside
		}
	}
	d.engine.later(func() { d.engine.bear(id) })
	return nil
}

// bear starts the child that a decision has named, unless that is done.
func (e *Engine) bear(id string) {
	if start := e.unborn[id]; start != nil {
		delete(e.unborn, id)
		start()
	}
}

// parallel is the run's own limit or its parent's, whichever is less. 0 is none.
func (r *Run) parallel() int {
	own := r.plan.Limits.Parallel
	if r.lineage == nil || r.lineage.Parallel == 0 {
		return own
	}
	return min(cmp.Or(own, r.lineage.Parallel), r.lineage.Parallel)
}

func (t *task) awaitChild(e *ledger.Event) {
	r := t.row.run
	t.become(delegating)
	t.child, t.due, t.attempts = e.Data.Child, e.Data.Due, e.Attempt
	if r.children == nil {
		r.children = map[string]*task{}
	}
	r.children[t.child] = t
	r.spawned, r.inherited = r.spawned+1, r.inherited+e.Data.Count
	t.row.children = append(t.row.children, t.child)
	if t.row.started.IsZero() {
		t.row.started = e.Time
	}
}

// childEnded copies what a child came to into its parent's ledger, from which
// alone the parent's state is folded.
func (t *task) childEnded(child *Run) ledger.Event {
	e := t.event(ledger.ChildEnded)
	e.Executor, e.Data = "", ledger.Data{Child: t.child, Outcome: string(runs.Cancelled)}
	if child != nil {
		total := child.tally()
		e.Data.Outcome, e.Data.Usage, e.Data.Count = string(child.status), total.usage, total.steps
		e.Data.ByAgent = child.byAgent
		child.unlink()
	}
	return e
}

// collect takes the result of the child that t waits for.
func (d *decision) collect(t *task, child *Run) {
	e := t.childEnded(child)
	if d.hasWorkspace() && t.own() && (child.status == runs.Succeeded || !t.runsPlan()) {
		d.adoptCommits(child)
		e.Data.Heads = d.headsValue(slices.DeleteFunc(child.accepted(), func(h runs.Head) bool { return slices.Contains(child.given, h) }))
	}
	if !t.runsPlan() {
		e.Data.Results = d.value(jsonv.Must(child.results()))
		d.emit(e)
		return
	}
	d.emit(e)
	var err error
	switch child.status {
	case runs.Succeeded:
		err = d.accept(t, t.event(""), child.load(child.output))
	case runs.Cancelled:
		d.fail(t.row, fmt.Sprintf("child run %s was cancelled", child.id))
	default:
		err = fmt.Errorf("child run %s failed: %s", child.id, child.err)
	}
	if err != nil {
		d.planFailed(t, err.Error())
	}
}

// planFailed works out the backoff itself, as there is no executor to do it.
func (d *decision) planFailed(t *task, cause string) {
	bounds := t.row.def.Backoff
	delay := bounds.Initial
	for i := 0; i < t.retries.Spent && delay < bounds.Max; i++ {
		delay *= 2
	}
	d.attemptFailed(t, t.event(""), Result{Report: wire.Report{Error: cause, Backoff: time.Duration(min(delay, bounds.Max))}})
}

func (r *Run) results() []bus.Result {
	results, size := make([]bus.Result, len(r.steps)), 0
	for i := range r.steps {
		w := &r.steps[i]
		if w.lost() {
			results[i].Error = cmp.Or(w.err, string(w.status))
			continue
		}
		output := r.load(w.output)
		if size += len(output); size > jsonv.MaxBytes {
			results[i].Error = "the results together are " + jsonv.ErrTooLarge.Error()
		} else {
			results[i].Output = output
		}
	}
	return results
}

// stopChildren cancels the children of a row that is about to end. That comes
// first, so that their usage is in the parent's ledger before its seal.
func (d *decision) stopChildren(w *row, actor, reason string) {
	if len(d.children) == 0 {
		return
	}
	for _, t := range w.tasks() {
		d.stopChild(t, actor, reason)
	}
}

func (d *decision) stopChild(t *task, actor, reason string) {
	if t == nil || t.state != delegating {
		return
	}
	d.engine.bear(t.child) // if this same decision named it, the link must still lead to a run
	child := d.engine.runs[t.child]
	if child != nil && !child.status.Ended() {
		_ = d.engine.decide(child, d.now, func(c *decision) error { // the batch reports a run that is set aside
			c.abort(ledger.Event{Type: ledger.RunCancelled, Actor: actor, Data: ledger.Data{Reason: reason}}, reason)
			return nil
		})
	}
	d.emit(t.childEnded(child))
}
