package handlers

import (
	"example.com/rostrum/internal/handlers/codingcli"
	"example.com/rostrum/roles"
)

// newCLI starts a coding CLI for each task. Its network is open by default, as it has to reach its provider.
func newCLI(s setup) (handler, error) {
	runner, err := codingcli.New(*s.role.CLI, keyVariables(s.models))
	if err != nil {
		return nil, err
	}
	if s.role.Network == nil {
		s.role.Network = &roles.Network{Open: true}
	}
	return s.confined(runner)
}
