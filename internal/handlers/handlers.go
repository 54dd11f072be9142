// Package handlers builds a role's handler from its definition. Each kind of role
// has a file of its name here, and a case in kindOf.
package handlers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/roles"
)

type handler = func(context.Context, *executor.Task[json.RawMessage]) (json.RawMessage, error)

// kind is how one kind of role is served.
type kind struct {
	build func(setup) (handler, error)
	// check, if set, finds all that build would, and more.
	check func(context.Context, setup) (notes []string, err error)
	// scripts says that it takes run steps.
	scripts bool
	// hears says that it reads what people tell a step.
	hears bool
	// needs and program are what its executor is sick without.
	needs   taskstate.Needs
	program []string
}

const processNeeds = taskstate.WorkingFolder | taskstate.TempFolder | taskstate.Processes

func kindOf(role roles.Role) kind {
	switch role.Kind {
	case roles.Agent:
		k := kind{build: newAgentHandler, check: checkAgent, hears: true, needs: taskstate.WorkingFolder}
		if role.Agent != nil && slices.Contains(role.Agent.Tools, "shell") {
			k.needs = processNeeds
		}
		return k
	case roles.CLI:
		return kind{build: newCLI, needs: processNeeds, program: []string{cmp.Or(role.CLI.Program, role.CLI.Preset)}}
	case roles.Command:
		return kind{build: newCommand, needs: processNeeds, program: role.Command}
	case roles.Worker:
		return kind{build: newWorker, needs: processNeeds}
	case roles.Echo:
		return kind{build: func(setup) (handler, error) { return echo, nil }}
	case roles.Shell:
		return kind{build: newShell, check: checkShell, scripts: true, needs: processNeeds}
	}
	return kind{build: func(setup) (handler, error) { return nil, fmt.Errorf("unknown kind %v", role.Kind) }}
}

// setup is what a handler is built from.
type setup struct {
	name   string
	role   roles.Role
	models map[string]roles.Model
	hidden []string
	// lasting is where a builder adds what outlasts the role's tasks.
	lasting *lasting
}

func newSetup(name string, role roles.Role, file *roles.File, hidden []string) setup {
	return setup{name, role, cmp.Or(file, new(roles.File)).Models, hidden, new(lasting)}
}

// Register has ex serve a role under name. file is the roles file in use, or
// nil: pass it for built-in roles too, as its models' keys are kept from every
// script. The hidden paths are kept from agents and confined processes. If the
// role couldn't work in this environment, nothing is registered, and the error
// says what to mend.
func Register(ex *executor.Executor, name string, role roles.Role, file *roles.File, hidden ...string) error {
	return RegisterFor(Fleet, ex, name, role, file, hidden...)
}

// Use is what an executor has a role for.
type Use int

// The uses of a role.
const (
	// Fleet is for an executor that may be one of many.
	Fleet Use = iota
	// Local is for the only executor that a run has.
	Local
	// Spare is Local for a role that only a delegation could need. It costs nothing
	// until its first task, and if it can't work, that is its tasks' failure.
	Spare
)

// RegisterFor is Register for any use.
func RegisterFor(use Use, ex *executor.Executor, name string, role roles.Role, file *roles.File, hidden ...string) error {
	k, s := kindOf(role), newSetup(name, role, file, hidden)
	served := taskstate.Role{Slots: role.Slots, Scripts: k.scripts, Deaf: !k.hears, Clones: role.Clone, Secrets: role.Secrets, Needs: k.needs, Alone: use != Fleet}
	var handle handler
	if use == Spare {
		spare := &spareRole{setup: s}
		handle, served.Start, served.Check = spare.handle, spare.start, spare.fault
	} else {
		var err error
		if handle, err = k.build(s); err != nil {
			s.lasting.close()
			return fmt.Errorf("role %s: %w", name, err)
		}
		served.Start, served.Check = s.lasting.start, s.lasting.fault
		if k.program != nil {
			served.Check = func() error { return process.FindProgram(k.program) }
		}
	}
	executor.Handle(ex, name, handle, func(r *taskstate.Role) { *r = served })
	return nil
}

// Check finds all that Register would refuse, and also tries the role's MCP
// servers, or its worker. It calls no model. The notes are what else a person should know.
func Check(ctx context.Context, role roles.Role, file *roles.File, hidden ...string) (notes []string, err error) {
	k, s := kindOf(role), newSetup("", role, file, hidden)
	defer s.lasting.close()
	var found []string
	if k.check != nil {
		found, err = k.check(ctx, s)
	} else {
		_, err = k.build(s)
	}
	if err == nil {
		_, err = s.lasting.start(ctx, slog.New(slog.DiscardHandler))
	}
	served, faults := checkServed(s, err)
	if err := errors.Join(err, faults); err != nil {
		return nil, err
	}
	found = append(found, served...)
	for _, name := range role.Secrets {
		if getenv(name) == "" {
			notes = append(notes, fmt.Sprintf("the secret %s is empty, so there is nothing to mask", name))
		}
	}
	return append(notes, found...), nil
}
