package handlers

import (
	"context"
	"fmt"

	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/roles"
)

// newShell runs steps' own scripts. With no sandbox setting, it confines only the reviews of agents' work.
func newShell(s setup) (handler, error) {
	runner := process.Shell(s.withheld(), s.role.Secrets...)
	return s.metered(runner, func() (handler, error) {
		if s.role.Sandbox != "" {
			return s.confined(runner)
		}
		p, err := s.policy()
		if err == nil {
			err = runner.ConfineReviews(p)
		}
		return runner.Handle, err
	})
}

// checkShell also notes what stops only the reviews of agents' work, and so doesn't keep the role from starting.
func checkShell(_ context.Context, s setup) (notes []string, err error) {
	if _, err := newShell(s); err != nil || s.role.Sandbox != "" {
		return nil, err
	}
	if s.role.Writable != nil || s.role.Readable != nil || s.role.Network != nil {
		notes = append(notes, "only its reviews of agents' work are confined; add sandbox: landlock to confine its steps too")
	}
	s.role.Sandbox = roles.Landlock
	if _, err := newShell(s); err != nil {
		notes = append(notes, fmt.Sprintf("its reviews of agents' work will fail, as %v", err))
	}
	return notes, nil
}
