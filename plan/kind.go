package plan

// Kind says what does the work of a step or a review. Switch on it with no
// default, so that the linter finds every place that a new kind must reach.
type Kind uint8

// The kinds of work. A review is never a child run.
const (
	KindRole      Kind = iota // a role's handler, given a prompt or an input
	KindScript                // a script, which a role of the shell kind runs
	KindAsk                   // a person
	KindPlan                  // a child run of a plan that is written out
	KindGenerated             // a child run of a plan that an expression gives
)

// HasChild reports whether the work is a child run.
func (k Kind) HasChild() bool {
	switch k {
	case KindPlan, KindGenerated:
		return true
	case KindRole, KindScript, KindAsk:
	}
	return false
}

// HasRole reports whether the work is a task for an executor that serves its role.
func (k Kind) HasRole() bool {
	switch k {
	case KindRole, KindScript:
		return true
	case KindAsk, KindPlan, KindGenerated:
	}
	return false
}

// workKind is the only place that works a kind out from fields.
func workKind(script string, ask *Template, child bool, generated *Template) Kind {
	switch {
	case child:
		return KindPlan
	case generated != nil:
		return KindGenerated
	case ask != nil:
		return KindAsk
	case script != "":
		return KindScript
	}
	return KindRole
}
