package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/workspace"
	"example.com/rostrum/runs"
)

// Clones lets the role work on runs whose workspace is a URL that matches one of
// patterns; without it, such a step fails. In a pattern, * stands for any part of
// one name and ** for any path. A lone * allows every URL, local paths included.
func Clones(patterns ...string) RoleOption {
	return RoleOption{func(r *role) { r.clones = append(r.clones, patterns...) }}
}

// Dir is the absolute path of the attempt's working directory: its own clone if
// the run has a workspace, and otherwise the executor's.
func (t *Task[In]) Dir() string {
	if t.record != nil && t.record.clone != nil {
		return t.record.clone.Dir()
	}
	dir, _ := os.Getwd() // if it is gone, whatever is opened there says so
	return dir
}

// serve calls the handler, in a clone of its own if the run has a workspace. The
// files are stored before it returns, or else the attempt has failed.
func (r *role) serve(ctx context.Context, task *bus.Task, rec *record) (output json.RawMessage, files wire.Files, err error) {
	if task.Workspace == nil {
		output, err = r.handle(ctx, task, rec)
		return output, files, err
	}
	if rec.clone, err = r.clone(ctx, task, rec); err != nil {
		return nil, files, permanentIfRefused(err)
	}
	defer func() {
		defer rec.occupy()()
		rec.clone.Close()
	}()
	if task.Prompt != "" {
		task.Prompt += rec.clone.Notice()
	}
	output, err = r.handle(ctx, task, rec)
	if task.Workspace.Discard || ctx.Err() != nil || err != nil && !Suspends(err) {
		return output, files, err
	}
	defer rec.occupy()()
	save := rec.clone.Save
	if err == nil {
		save = rec.clone.Finish
	}
	files, unsaved := save(ctx)
	if unsaved != nil {
		return nil, files, permanentIfRefused(unsaved)
	}
	return output, files, err
}

func (r *role) clone(ctx context.Context, task *bus.Task, rec *record) (*workspace.Clone, error) {
	defer rec.occupy()()
	t, ws := &Task[struct{}]{record: rec}, task.Workspace
	t.SetStatus("preparing the workspace")
	defer t.SetStatus("")
	if ws.URL != "" && !workspace.Allows(r.clones, ws.URL) {
		return nil, Permanent(fmt.Errorf("role %s may not clone %s: allow it under the role's clone in the roles file", r.name, ws.URL))
	}
	cache, err := workspace.FindCache(r.data)
	if err != nil {
		return nil, err
	}
	source := workspace.Source{Base: ws.Base, URL: ws.URL, Ref: ws.Ref, Fetch: func(ctx context.Context, commit string) ([]byte, error) {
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
	if t.record.clone == nil || t.Workspace == nil || t.Workspace.Discard {
		return wire.Files{}, nil
	}
	defer t.record.occupy()()
	files, err := t.record.clone.Save(ctx)
	return files, permanentIfRefused(err)
}

func permanentIfRefused(err error) error {
	if _, refused := errors.AsType[workspace.Refusal](err); refused {
		return Permanent(err)
	}
	return err
}
