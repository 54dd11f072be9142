package audit

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"example.com/rostrum/ledger"
)

// link is a child as its parent's ledger has it.
type link struct {
	step   string
	byPlan bool
	// outcome is empty until the child has ended.
	outcome  string
	usage    ledger.Usage
	reserved ledger.Amount
}

func (a *Run) allows(role string) bool {
	return a.Parent == nil || a.Parent.AllowRoles == nil || slices.Contains(a.Parent.AllowRoles, role)
}

func (a *Run) readChild(t *Task, e ledger.Event) (err error) {
	id := e.Data.Child
	switch {
	case e.Type == ledger.ChildRefused:
		t.refused = append(t.refused, e.Data.Digest)
		return t.stop(e)
	case e.Type == ledger.ChildEnded:
		if id == "" || t.child != id {
			return errors.New("it doesn't wait for that child")
		}
		t.child, t.collected = "", t.Row.Def.Role == "" && e.Review == "" && !e.Consult
		a.children[id].outcome, a.children[id].usage = e.Data.Outcome, e.Data.Usage
		a.children[id].reserved = a.adopt(e.Data.Unsettled)
		return nil
	case a.children[id] != nil:
		return errors.New("the child starts twice")
	case e.Data.Reason == "plan":
		err = a.start(t, e)
		t.Queued, t.Attempts = false, e.Attempt
	default:
		err = t.stop(e)
	}
	t.child, a.children[id] = id, &link{step: e.Step, byPlan: e.Data.Reason == "plan"}
	return err
}

// Forest is the audits of all runs, by id, for the rules that span a parent and its children.
type Forest map[string]*Run

// Check requires what must hold between any two commits, around the given run.
func (f Forest) Check(id string) error {
	a := f[id]
	if a.Parent != nil {
		if parent := f[a.Parent.Run]; parent == nil || parent.children[id] == nil {
			return fmt.Errorf("run %s names a parent that doesn't name it", id)
		}
		if err := f.checkLink(a.Parent.Run, id); err != nil {
			return err
		}
	}
	for child := range a.children {
		if err := f.checkLink(id, child); err != nil {
			return err
		}
	}
	return errors.Join(f.checkSignals(id), f.checkKeys(id))
}

// upFrom yields a run and those above it.
func (f Forest) upFrom(id string) iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for a := f[id]; yield(a) && a.Parent != nil; {
			a = f[a.Parent.Run]
		}
	}
}

func (f Forest) checkLink(parentID, id string) error {
	parent, child := f[parentID], f[id]
	l, root, depth := parent.children[id], parentID, 1
	if child == nil || child.Parent == nil {
		return fmt.Errorf("run %s names child %s, which has no ledger that links back", parentID, id)
	}
	line, narrower := child.Parent, true
	if up := parent.Parent; up != nil {
		root, depth = up.Root, up.Depth+1
		narrower = up.AllowRoles == nil ||
			line.AllowRoles != nil && !slices.ContainsFunc(line.AllowRoles, func(role string) bool { return !parent.allows(role) })
	}
	err := errors.Join(
		unless(line.Run == parentID && line.Step == l.step && line.Root == root && line.Depth == depth, "its link back is wrong"),
		unless(maps.Equal(child.Labels, parent.Labels) && child.Priority == parent.Priority, "it doesn't have its parent's labels and priority"),
		unless(narrower, "it widens allow_roles"),
		unless(child.outcome == l.outcome, "the two ledgers disagree on its outcome"),
		unless(!parent.Sealed || child.Sealed, "it outlives its parent"),
		unless(!parent.Paused || child.Paused || child.cancelling || child.Sealed, "it runs while its parent is paused"),
		unless(!parent.restored || !l.byPlan || child.restored || child.Sealed, "it doesn't know that its parent was restored"),
		unless(!child.Sealed || l.usage == f.Usage(id), "its parent has not counted what it used"),
		unless(!child.Sealed || Same(l.reserved, f.Reserved(id)), "its parent has not taken over what it had reserved"),
	)
	if err != nil {
		return fmt.Errorf("child %s of run %s: %w", id, parentID, err)
	}
	return nil
}

// Usage sums the events of the attempts in a run and all its descendants.
func (f Forest) Usage(id string) (sum ledger.Usage) {
	if a := f[id]; a != nil {
		sum = a.used
		for child := range a.children {
			sum = sum.Plus(f.Usage(child))
		}
	}
	return sum
}

// Limit is a run's limits on spending, as they stand.
type Limit struct {
	Run    string
	Tokens int64
	USD    float64
}

// Reached returns the limit of the nearest run, from id upwards, that has
// reached one. If there is none, it is zero.
func (f Forest) Reached(id string) Limit {
	a, used := f[id], f.Usage(id)
	switch {
	case a.tokens > 0 && used.InputTokens+used.OutputTokens >= a.tokens, a.usd > 0 && used.USD >= a.usd:
		return Limit{id, a.tokens, a.usd}
	case a.Parent != nil:
		return f.Reached(a.Parent.Run)
	}
	return Limit{}
}
