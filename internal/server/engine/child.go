package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// startPlan begins an attempt at a plan step.
func (d *decision) startPlan(t *task) {
	p, given, err := d.childPlan(t.row)
	if err == nil {
		err = d.spawn(t, event.Report{Task: t.next(t.executor)}, p, given)
	}
	if err != nil {
		d.fail(t.row, err.Error())
	}
}

func (d *decision) childPlan(w *row) (p *plan.Plan, inputs map[string]json.RawMessage, err error) {
	p = w.def.Plan
	if w.def.Kind == plan.KindGenerated {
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

// lineageFor binds a child of t by its own run's limits and, for a plan step, by allow_roles.
func (r *Run) lineageFor(t *task) *ledger.Lineage {
	line := &ledger.Lineage{Run: r.id, Step: t.row.id, Root: r.Root(), Depth: 1, Parallel: r.parallel(), Workspace: r.hasWorkspace()}
	if t.kind().HasChild() {
		line.AllowRoles = t.row.def.AllowRoles
	}
	if up := r.lineage; up != nil {
		line.Depth = up.Depth + 1
		if line.AllowRoles == nil {
			line.AllowRoles = up.AllowRoles
		} else if up.AllowRoles != nil {
			line.AllowRoles = slices.DeleteFunc(slices.Clone(line.AllowRoles), func(role string) bool { return !slices.Contains(up.AllowRoles, role) })
		}
	}
	return line
}

// spawn gives t a child run, if the tree's limits allow one. The child's own ledger
// begins once this decision is over, in the same batch.
func (d *decision) spawn(t *task, at event.Report, p *plan.Plan, given map[string]json.RawMessage) error {
	line := d.lineageFor(t)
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
	reason, due := byHandler, time.Time{}
	if t.kind().HasChild() {
		reason, due = byPlan, d.after(time.Duration(t.row.def.Timeout))
	}
	d.emit(event.ChildStarted(at, id, len(p.Steps), reason, due))
	d.engine.unstarted[id] = func() {
		if d.broken != nil {
			return
		}
		child, err := d.engine.start(d.now, Submission{ID: id, Parsed: p, Stored: p.Stored(), Bound: inputs}, line, t)
		if err == nil && d.status == runs.Paused {
			d.engine.pauseTree(d.now, child, "", d.reason)
		}
	}
	d.engine.later(func() { d.engine.startChild(id) })
	return nil
}

// startChild begins the ledger of a child that spawn has named, unless that is done.
func (e *Engine) startChild(id string) {
	if start := e.unstarted[id]; start != nil {
		delete(e.unstarted, id)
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
	t.setState(delegating)
	t.child, t.due, t.attempts = e.Data.Child, e.Data.Due, e.Attempt
	r.children[t.child] = t
	r.spawned++
	r.childSteps += e.Data.Count
	t.row.children = append(t.row.children, t.child)
	t.row.started = cmp.Or(t.row.started, e.Time)
}

// detach returns what a child came to, for its parent's ledger, from which alone the
// parent's state is folded. A child that is not in memory counts as cancelled.
func (t *task) detach(child *Run) event.Child {
	if child == nil {
		return event.Child{ID: t.child, Status: runs.Cancelled}
	}
	total := child.totals()
	child.unlink()
	return event.Child{ID: t.child, Status: child.status, Usage: total.usage, Steps: total.steps, ByAgent: child.byAgent}
}

func (d *decision) childEnded(t *task, c event.Child) {
	at := t.latest()
	at.Executor = ""
	d.emit(event.ChildEnded(at, c))
}

// collect takes the result of the child that t waits for.
func (d *decision) collect(t *task, child *Run) {
	result, planStep := t.detach(child), t.kind().HasChild()
	if d.hasWorkspace() && t.own() && (child.status == runs.Succeeded || !planStep) {
		d.adoptCommits(child)
		result.Heads = d.headsValue(slices.DeleteFunc(child.acceptedHeads(), func(h runs.Head) bool { return slices.Contains(child.given, h) }))
	}
	if !planStep {
		result.Results = d.value(jsonv.Must(child.results()))
		d.childEnded(t, result)
		return
	}
	d.childEnded(t, result)
	var err error
	switch child.status {
	case runs.Succeeded:
		err = d.accept(t, t.noReport(), child.load(child.output))
	case runs.Cancelled:
		d.fail(t.row, fmt.Sprintf("child run %s was cancelled", child.id))
	default:
		err = fmt.Errorf("child run %s failed: %s", child.id, child.err)
	}
	if err != nil {
		d.childFailed(t, err.Error())
	}
}

// stopChildren cancels the children of a row that is about to end. That comes
// first, so that their usage is in the parent's ledger before its seal.
func (d *decision) stopChildren(w *row, actor, reason string) {
	for _, t := range w.tasks() {
		d.stopChild(t, actor, reason)
	}
}

func (d *decision) stopChild(t *task, actor, reason string) {
	if t == nil || t.state != delegating {
		return
	}
	d.engine.startChild(t.child) // in case this same decision spawned it: the parent's ledger names it
	child := d.engine.runs[t.child]
	if child != nil && !child.status.Ended() {
		d.engine.act(child, d.now, func(c *decision) { c.abort(actor, reason, event.RunCancelled(actor, reason)) })
	}
	d.childEnded(t, t.detach(child))
}
