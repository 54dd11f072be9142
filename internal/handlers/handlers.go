// Package handlers gives each kind of role its handler.
package handlers

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/handlers/codingcli"
	"example.com/rostrum/roles"
)

type handler = func(context.Context, *executor.Task[json.RawMessage]) (json.RawMessage, error)

// Register has ex serve a role under name. file is the roles file in use, or
// nil: pass it for built-in roles too, as its models' keys are kept from every
// script. The hidden paths are kept from agents and confined processes. If the
// role couldn't work in this environment, nothing is registered, and the error
// says what to mend.
func Register(ex *executor.Executor, name string, role roles.Role, file *roles.File, hidden ...string) error {
	handle, err := handlerFor(role, file, hidden...)
	if err != nil {
		return fmt.Errorf("role %s: %w", name, err)
	}
	options := []executor.RoleOption{executor.Clones(role.Clone...), executor.Secrets(role.Secrets...)}
	if role.Slots > 0 {
		options = append(options, executor.Slots(role.Slots))
	}
	if role.Kind == roles.Shell {
		options = append(options, executor.Scripts())
	}
	executor.Handle(ex, name, handle, options...)
	return nil
}

func handlerFor(role roles.Role, file *roles.File, hidden ...string) (handler, error) {
	var models map[string]roles.Model
	if file != nil {
		models = file.Models
	}
	switch role.Kind {
	case roles.Echo:
		return echo, nil
	case roles.Shell:
		runner := process.Shell(keyVariables(models), role.Secrets...)
		if role.Sandbox != "" {
			return confined(runner, role, hidden)
		}
		p, err := policy(role, hidden)
		if err == nil {
			err = runner.ConfineReviews(p)
		}
		return runner.Handle, err
	case roles.Command:
		runner, err := process.Command(role.Command, keyVariables(models))
		if err != nil {
			return nil, err
		}
		return confined(runner, role, hidden)
	case roles.CLI:
		runner, err := codingcli.New(*role.CLI, keyVariables(models))
		if err != nil {
			return nil, err
		}
		return confined(runner, role, hidden)
	case roles.Agent:
		a, err := newAgent(role, models, hidden)
		if err != nil {
			return nil, err
		}
		return a.Handle, nil
	}
	return nil, fmt.Errorf("unknown kind %v", role.Kind)
}

// starter is a role that does its tasks in child processes.
type starter interface {
	Confine(sandbox.Policy) error
	Handle(context.Context, *process.Task) (json.RawMessage, error)
}

func confined(runner starter, role roles.Role, hidden []string) (handler, error) {
	if role.Sandbox == roles.Landlock {
		p, err := policy(role, hidden)
		if err == nil {
			err = runner.Confine(p)
		}
		if err != nil {
			return nil, err
		}
	}
	return runner.Handle, nil
}

func policy(role roles.Role, hidden []string) (p sandbox.Policy, err error) {
	// A coding CLI has to reach its provider.
	p = sandbox.Policy{Hidden: hidden, OpenNetwork: role.Kind == roles.CLI}
	if role.Network != nil {
		p.OpenNetwork, p.Hosts = role.Network.Open, role.Network.Hosts
	}
	if p.Writable, err = absolute("writable", role.Writable); err == nil {
		p.Readable, err = absolute("readable", role.Readable)
	}
	return p, err
}

// absolute locates the paths that a role lists under key.
func absolute(key string, paths []string) (located []string, err error) {
	for _, path := range paths {
		found, err := locate(path)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", key, path, err)
		}
		located = append(located, found)
	}
	return located, nil
}

// locate resolves a folder against the executor's directory, or its user's home.
func locate(folder string) (string, error) {
	if folder == "~" || strings.HasPrefix(folder, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		folder = home + folder[1:]
	}
	return filepath.Abs(folder)
}

func keyVariables(models map[string]roles.Model) []string {
	var names []string
	for _, m := range models {
		if m.KeyEnv != "" {
			names = append(names, m.KeyEnv)
		}
	}
	return names
}
