package taskstate

import (
	"errors"

	"example.com/rostrum/bus/wire"
)

// Role is how a role's tasks are served. An executor.RoleOption changes it.
type Role struct {
	// Slots, if positive, caps how many of the executor's slots the role may fill.
	Slots int
	// Scripts lets the role take run steps. Without it, such a step fails and the handler is not called.
	Scripts bool
	// Clones and Secrets are as given to the options of those names.
	Clones, Secrets []string
}

// Suspension is an error that ends an attempt with neither success nor failure.
type Suspension interface {
	error
	// Describe fills in the attempt's report.
	Describe(*wire.Report)
}

// Suspends reports whether err ends an attempt that is to be carried on later: whether
// it is from executor's Ask, AskApproval, Delegate, Pause, Yield, or Permit at a limit or a pause.
func Suspends(err error) bool {
	_, ok := errors.AsType[Suspension](err)
	return ok
}
