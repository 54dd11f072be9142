package plan

import "slices"

// Kind says what does the work of a step or a review. Switch on it, rather than
// compare it, wherever a new kind would need thought: the linter names each switch that lacks one.
type Kind uint8

// The kinds of work. A review is one of the first three.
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
	rolelessKeys = []string{"ask", "plan", "sleep", "wait"}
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

// setKind works the kind out from the fields.
func (s *Step) setKind() {
	switch {
	case s.Plan != nil:
		s.Kind = KindPlan
	case s.Generated != nil:
		s.Kind = KindGenerated
	case s.Sleep != nil:
		s.Kind = KindSleep
	case s.Wait != "":
		s.Kind = KindWait
	default:
		s.Work.setKind()
	}
}

func (w *Work) setKind() {
	switch {
	case w.Ask != nil:
		w.Kind = KindAsk
	case w.Run != "":
		w.Kind = KindScript
	default:
		w.Kind = KindRole
	}
}
