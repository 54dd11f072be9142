package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/workspace"
	"example.com/rostrum/runs"
)

// Clones lets the role work on runs whose workspace is a URL that matches one of
// patterns; without it, such a step fails. In a pattern, * stands for any part of
// one name and ** for any path. A lone * allows every URL, local paths included.
func Clones(patterns ...string) RoleOption {
	return func(r *taskstate.Role) { r.Clones = append(r.Clones, patterns...) }
}

// Dir is the absolute path of the attempt's working directory: its own clone if
// the run has a workspace, and otherwise the executor's.
func (t *Task[In]) Dir() string {
	if clone := taskstate.Of(t).Clone; clone != nil {
		return clone.Dir()
	}
	dir, _ := os.Getwd() // if it is gone, whatever is opened there says so
	return dir
}

// serve calls the handler, in a clone of its own if the run has a workspace. The
// files are stored before it returns, or else the attempt has failed.
func (r *role) serve(ctx context.Context, task *bus.Task, a *attempt) (output json.RawMessage, files wire.Files, err error) {
	if task.Workspace == nil {
		output, err = r.handle(ctx, task, a)
		return output, files, err
	}
	if a.state.Clone, err = r.clone(ctx, task, a); err != nil {
		return nil, files, permanentIfRefused(err)
	}
	defer func() {
		defer a.state.PauseIdleTimeout()()
		a.state.Clone.Close()
	}()
	if task.Prompt != "" {
		task.Prompt += a.state.Clone.Notice()
	}
	output, err = r.handle(ctx, task, a)
	if !keepsFiles(task) || ctx.Err() != nil || err != nil && (!taskstate.Suspends(err) || a.state.DropsFiles()) {
		return output, files, err
	}
	defer a.state.PauseIdleTimeout()()
	save := a.state.Clone.Save
	if err == nil {
		save = a.state.Clone.Finish
	}
	files, unsaved := save(ctx)
	if unsaved != nil {
		return nil, files, permanentIfRefused(unsaved)
	}
	return output, files, err
}

func (r *role) clone(ctx context.Context, task *bus.Task, a *attempt) (*workspace.Clone, error) {
	defer a.state.PauseIdleTimeout()()
	t, ws := &Task[struct{}]{attempt: a}, task.Workspace
	t.SetStatus("preparing the workspace")
	defer t.SetStatus("")
	if ws.URL != "" && !workspace.Allows(r.Clones, ws.URL) {
		return nil, Permanent(fmt.Errorf("role %s may not clone %s: allow it under the role's clone in the roles file", r.name, ws.URL))
	}
	cache, err := workspace.FindCache(r.data)
	if err != nil {
		return nil, err
	}
	source := workspace.Source{Run: task.Run, Base: ws.Base, URL: ws.URL, Ref: ws.Ref, Fetch: func(ctx context.Context, commit string) ([]byte, error) {
		reply, err := t.update(ctx, wire.Fetch{Commit: commit})
		return reply.Bundle, err
	}}
	if source.Base == "" {
		commit, err := cache.Resolve(ctx, ws.URL, ws.Ref)
		if err != nil {
			return nil, err
		}
		reply, err := t.update(ctx, wire.Pin{Commit: commit})
		if err != nil {
			return nil, err
		}
		source.Base = reply.Base
	}
	return cache.Clone(ctx, source, task, func(ctx context.Context, b runs.Bundle) error {
		_, err := t.update(ctx, wire.Store{Bundle: b})
		return err
	})
}

// saveFiles stores the workspace that goes with a checkpoint, if one does.
func (t *Task[In]) saveFiles(ctx context.Context) (wire.Files, error) {
	if t.attempt.state.Clone == nil || !keepsFiles(&t.Task) {
		return wire.Files{}, nil
	}
	defer t.attempt.state.PauseIdleTimeout()()
	files, err := t.attempt.state.Clone.Save(ctx)
	return files, permanentIfRefused(err)
}

func permanentIfRefused(err error) error {
	if _, refused := errors.AsType[workspace.Refusal](err); refused {
		return Permanent(err)
	}
	return err
}
