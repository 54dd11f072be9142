package taskstate

import (
	"errors"

	"example.com/rostrum/bus/wire"
)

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
