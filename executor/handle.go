package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/taskstate"
)

// role is a handler with its types erased.
type role struct {
	taskstate.Role
	name    string
	data    string // the data folder, which clones stay out of
	secrets redact.Variables
	handle  func(context.Context, *bus.Task, *attempt) (json.RawMessage, error)

	// Guarded by the executor's slots.
	busy   int
	closed bool // see wire.Pulse
}

// RoleOption adjusts how a role is served.
type RoleOption func(*taskstate.Role)

// Secrets names variables to treat as secret, besides those that are by their
// names, such as GITHUB_TOKEN. Their values are masked in the role's logs, errors,
// findings and questions, and an output or subtask that holds one fails its step.
func Secrets(variables ...string) RoleOption {
	return func(r *taskstate.Role) { r.Secrets = append(r.Secrets, variables...) }
}

var roleName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

// Handle makes fn the handler of a role. Call it before Run, which reports a
// bad or repeated name.
//
// The step's input is decoded into In, and Out is encoded as its output; use
// json.RawMessage for either to leave it as it is. A role that reviews returns a
// reviews.Verdict. An error or a panic fails the attempt; see Permanent,
// RetryAfter and Ask for other outcomes.
//
// fn must return soon after its context ends, which it does on a timeout, a
// cancellation or the end of a drain. What it returns then is ignored.
func Handle[In, Out any](ex *Executor, name string, fn func(context.Context, *Task[In]) (Out, error), opts ...RoleOption) {
	switch {
	case !roleName.MatchString(name):
		ex.faults = append(ex.faults, fmt.Errorf("role %.80q: use 1 to 64 lower-case letters, digits, - and _", name))
		return
	case ex.role(name) != nil:
		ex.faults = append(ex.faults, fmt.Errorf("role %s has two handlers", name))
		return
	}
	data, _ := home.Locate(ex.cfg.DataDir) // an executor that is given a bus needs none
	r := &role{name: name, data: string(data)}
	for _, opt := range opts {
		opt(&r.Role)
	}
	if r.Slots <= 0 || r.Slots > ex.cfg.Slots {
		r.Slots = ex.cfg.Slots
	}
	r.secrets = redact.FromEnvironment(os.Environ(), r.Secrets)
	r.handle = func(ctx context.Context, task *bus.Task, a *attempt) (json.RawMessage, error) {
		t := &Task[In]{Task: *task, attempt: a}
		if raw, ok := any(&t.Input).(*json.RawMessage); ok {
			*raw = task.Input
		} else if task.Input != nil {
			if err := json.Unmarshal(task.Input, &t.Input); err != nil {
				return nil, Permanent(fmt.Errorf("the input doesn't fit role %s: %w", name, err))
			}
		}
		if r.Needs == 0 {
			a.state.Begin()
		}
		out, err := fn(ctx, t)
		if subtasks, ok := errors.AsType[delegation](err); ok {
			for _, sub := range subtasks {
				var unserved error
				if r.Alone && ex.role(sub.Role) == nil {
					unserved = fmt.Errorf("it delegates to role %.80q, which nothing here serves: define it in the roles file", sub.Role)
				}
				err = cmp.Or(Permanent(cmp.Or(a.state.RefuseSecret("a subtask", jsonv.Must(sub.Prompt)), a.state.RefuseSecret("a subtask", sub.Input), unserved)), err)
			}
		}
		if err != nil {
			return nil, err
		}
		raw, ok := any(out).(json.RawMessage)
		if !ok {
			if raw, err = jsonv.Marshal(out); err != nil {
				return nil, Permanent(fmt.Errorf("the output can't be JSON: %w", err))
			}
		}
		return r.screen(a, task, raw)
	}
	ex.roles = append(ex.roles, r)
}
