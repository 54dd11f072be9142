package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// childPlan is a plan with what each of its runs would otherwise work out again.
type childPlan struct {
	plan   *plan.Plan
	stored *plan.Value
	roles  []string
}

func newChildPlan(m *cost.Meter, p *plan.Plan) (childPlan, int, error) {
	m.Spend(len(p.Steps) * eventCost)
	stored, err := plan.NewValue(p.Stored()).Prepare(m, plan.Shared)
	m.Spend(cost.Scan(stored.Size()))
	return childPlan{p, stored, p.Roles()}, stored.Size(), err
}

// inlinePlan is that of a step which has one.
func (w *row) inlinePlan(m *cost.Meter) childPlan {
	return must(plan.Remember(&w.run.shared.memo, w.def.Plan, func() (childPlan, int, error) { return newChildPlan(m, w.def.Plan) }))
}

// newChild is what a child run starts from.
type newChild struct {
	childPlan
	inputs  *plan.Value
	heading plan.Heading
	unfit   error // of the inputs
}

func (p childPlan) bind(m *cost.Meter, given map[string]*plan.Value) newChild {
	c := newChild{childPlan: p}
	if c.inputs, c.unfit = p.plan.BindValues(m, given); c.unfit == nil {
		c.inputs, c.unfit = c.inputs.Prepare(m, plan.Shared)
	}
	if c.unfit == nil {
		c.heading, c.unfit = p.plan.Heading(m, c.inputs)
	}
	return c
}

// startPlan begins an attempt at a plan step.
func (d *decision) startPlan(t *task) {
	w, findings := t.row, t.row.findings()
	child, err := compute(d, &t.jobs, forChild, func(m *cost.Meter) (newChild, error) { return w.child(m, findings) })
	if err == nil {
		err = d.spawn(t, event.Report{Task: t.next(t.executor)}, child)
	}
	d.failed(t, "", err)
}

func (w *row) child(m *cost.Meter, findings string) (_ newChild, err error) {
	var p childPlan
	scope := w.run.scope(m, w)
	if w.def.Kind != plan.KindGenerated {
		p = w.inlinePlan(m)
	} else if p, err = w.generatedPlan(scope); err != nil {
		return newChild{}, fmt.Errorf("the generated plan: %w", err)
	}
	if findings != "" {
		// A child's inputs are only those it declares, so a rework's findings go in the goal that all its tasks carry.
		m.Spend(len(p.plan.Steps) * eventCost)
		reworked := must(plan.Load(p.stored.JSON()))
		reworked.Description = strings.TrimPrefix(reworked.Description+findings, "\n")
		if p, _, err = newChildPlan(m, reworked); err != nil {
			return newChild{}, err
		}
	}
	input, err := w.def.Input.Value(scope)
	if err == nil {
		err = input.TooLarge()
	}
	if err != nil {
		return newChild{}, fmt.Errorf("input: %w", err)
	}
	given, err := input.Members(m)
	if err != nil {
		return newChild{}, fmt.Errorf("input must be an object of the child's inputs, not %w", err)
	}
	return p.bind(m, given), nil
}

func (w *row) generatedPlan(scope plan.Scope) (childPlan, error) {
	m := scope.Meter
	source, err := w.def.Generated.Value(scope)
	if err == nil {
		err = source.TooLarge()
	}
	if err != nil {
		return childPlan{}, err
	}
	type sourceDigest string
	return plan.Remember(scope.Memo, sourceDigest(source.Digest(m)), func() (childPlan, int, error) {
		m.Spend(cost.Long) // what parsing costs doesn't follow from the length
		p, err := plan.ParseChild("plan", []byte(jsonv.Text(source.JSON())))
		if err != nil {
			return childPlan{}, 0, err
		}
		return newChildPlan(m, p)
	})
}

// lineageFor binds a child of t by its own run's limits and, for a plan step, by allow_roles.
func (r *Run) lineageFor(t *task) *ledger.Lineage {
	line := &ledger.Lineage{Run: r.id, Step: t.row.id, Root: r.Root(), Depth: 1, Parallel: r.parallel(), Workspace: r.hasWorkspace(), Blobs: r.BlobOwner()}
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
func (d *decision) spawn(t *task, at event.Report, c newChild) error {
	p, line := c.plan, d.lineageFor(t)
	if p.Workspace != nil {
		return errors.New("a child plan can't set workspace: it shares its parent's")
	}
	if line.Depth > plan.MaxDepth {
		return fmt.Errorf("a child run here would be nested past the limit of %d deep", plan.MaxDepth)
	}
	for _, role := range c.roles {
		if line.AllowRoles != nil && !slices.Contains(line.AllowRoles, role) {
			return fmt.Errorf("the child uses role %s, but allow_roles has only [%s]", role, strings.Join(line.AllowRoles, ", "))
		}
	}
	if err := d.roomFor(len(p.Steps)); err != nil {
		return fmt.Errorf("the child's %d steps %w", len(p.Steps), err)
	}
	if c.unfit != nil {
		return fmt.Errorf("the child's inputs: %w", c.unfit)
	}
	// The child's own decision comes too late to stop this one from starting more.
	d.spend(childCost + len(p.Steps)*rowCost)
	id := ChildID(d.id, d.spawned+1)
	submission := event.Submission{Parent: line, Plan: d.recordValue(c.stored, plan.Shared), Inputs: d.recordValue(c.inputs, plan.Shared)}
	reason, due := byHandler, time.Time{}
	if t.kind().HasChild() {
		reason, due = byPlan, d.after(time.Duration(t.row.def.Timeout))
	}
	d.emit(event.ChildStarted(at, id, len(p.Steps), reason, due))
	d.engine.unstarted[id] = func() {
		if d.broken != nil {
			return
		}
		child, err := d.engine.startBelow(d.now, id, c, submission, t)
		if err == nil && d.status == runs.Paused {
			d.engine.pauseTree(d.now, child, "", d.reason, d.nextCall)
		}
	}
	d.engine.afterDecision(func() { d.engine.startChild(id) })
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
func (d *decision) detach(t *task, child *Run) event.Child {
	if child == nil {
		return event.Child{ID: t.child, Status: runs.Cancelled}
	}
	total := child.totals()
	child.unlink()
	return event.Child{
		ID: t.child, Status: child.status, Usage: total.usage, Steps: total.steps, ByAgent: child.byAgent,
		Unsettled: child.unsettled(), Spending: child.spendingForParent(d.now),
	}
}

func (d *decision) childEnded(t *task, c event.Child) {
	at := t.latest()
	at.Executor = ""
	d.emit(event.ChildEnded(at, c))
	for _, u := range c.Unsettled {
		d.engine.heirs[u.Run] = d.Run
	}
}

// collect takes the result of the child that t waits for.
func (d *decision) collect(t *task, child *Run) {
	if s := d.stopOf(t.row); s != nil {
		d.cancel(t.row, s.actor, s.reason)
		return
	}
	result, planStep := d.detach(t, child), t.kind().HasChild()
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
		output := child.output
		if output == nil || child.BlobOwner() != d.BlobOwner() {
			output = d.value(child.load(output))
		}
		if err = child.misfit; err == nil {
			d.spend(cost.Scan(len(output.JSON)))
			d.acceptOutput(t.row, t.noReport(), output)
		}
	case runs.Cancelled:
		if child.timedOut != "" {
			err = errors.New(child.timedOut)
			break
		}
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
		d.engine.act(child, d.now, func(c *decision) { c.abortNow(actor, reason) })
	}
	d.childEnded(t, d.detach(t, child))
}
