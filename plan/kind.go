package plan

import "slices"

// Kind says what does the work of a step or a review. Switch on it, rather than
// compare it, wherever a new kind would need thought: the linter names each switch that lacks one.
type Kind uint8

// The kinds of work. A review is never a child run.
const (
	KindRole      Kind = iota // a role's handler, given a prompt or an input
	KindScript                // a script, which a role of the shell kind runs
	KindAsk                   // a person
	KindPlan                  // a child run of a plan that is written out
	KindGenerated             // a child run of a plan that an expression gives
	KindSleep                 // nothing, until a time
	KindWait                  // whoever sends a signal
)

// A step has at most one of workKeys. Those in rolelessKeys give work that is no role's task.
var (
	rolelessKeys = []string{"ask", "plan"}
	workKeys     = slices.Concat([]string{"run", "prompt"}, rolelessKeys)
)

// HasChild reports whether the work is a child run.
func (k Kind) HasChild() bool {
	switch k {
	case KindPlan, KindGenerated:
		return true
	case KindRole, KindScript, KindAsk, KindSleep, KindWait:
	}
	return false
}

// HasRole reports whether the work is a task for an executor that serves its role.
func (k Kind) HasRole() bool {
	switch k {
	case KindRole, KindScript:
		return true
	case KindAsk, KindPlan, KindGenerated, KindSleep, KindWait:
	}
	return false
}

// setKind is the only place that works a kind out from fields. A review has no child of either sort.
func (w *Work) setKind(child *Plan, generated *Template) {
	switch {
	case child != nil:
		w.Kind = KindPlan
	case generated != nil:
		w.Kind = KindGenerated
	case w.Ask != nil:
		w.Kind = KindAsk
	case w.Run != "":
		w.Kind = KindScript
	default:
		w.Kind = KindRole
	}
}
