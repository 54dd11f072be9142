package handlers

import "example.com/rostrum/internal/attempt/process"

// newCommand starts the role's program for each task.
func newCommand(s setup) (handler, error) {
	runner, err := process.Command(s.role.Command, s.withheld())
	if err != nil {
		return nil, err
	}
	return s.metered(runner, func() (handler, error) { return s.confined(runner) })
}
