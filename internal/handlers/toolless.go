package handlers

import (
	"example.com/rostrum/agent"
	"example.com/rostrum/roles"
)

// Toolless returns an agent that can do nothing but reply. Its model is the
// named one of models, or with no name ROSTRUM_MODEL's.
func Toolless(name string, models map[string]roles.Model) (*agent.Agent, error) {
	spec := new(roles.AgentSpec)
	if name != "" {
		spec.Models = []string{name}
	}
	a, err := newAgent(roles.Role{Kind: roles.Agent, Agent: spec}, models, nil)
	a.Capabilities = nil // it has no working directory whose instructions would apply
	return a, err
}
