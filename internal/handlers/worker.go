package handlers

import (
	"os"

	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/handlers/worker"
	"example.com/rostrum/roles"
)

// newWorker has the role's program started once, and kept.
func newWorker(s setup) (handler, error) {
	runner, err := process.Command(s.role.Command, s.withheld())
	if err != nil {
		return nil, err
	}
	cfg := worker.Config{Role: s.name, Runner: runner, Confined: s.role.Sandbox == roles.Landlock, Secrets: s.role.Secrets}
	if cfg.Gateway, err = s.gateway(runner); err != nil {
		return nil, err
	}
	if cfg.Listener, err = s.lasting.listen(); err != nil {
		return nil, err
	}
	// Its own files are there, even when it may write only in a workspace.
	if dir, err := os.Getwd(); err == nil {
		s.role.Readable = append([]string{dir}, s.role.Readable...)
	}
	if _, err := s.confined(runner); err != nil {
		return nil, err
	}
	s.lasting.pool = worker.New(cfg)
	return advised(s.lasting.pool.Handle, "list the model under the role's `models`, and give its client task.openai or task.anthropic"), nil
}
