package handlers

import "example.com/rostrum/internal/attempt/process"

// newCommand starts the role's program for each task.
func newCommand(s setup) (handler, error) {
	runner, err := process.Command(s.role.Command, keyVariables(s.models))
	if err != nil {
		return nil, err
	}
	return s.confined(runner)
}
