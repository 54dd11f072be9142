// Package config turns the flags that both programs have into roles, an executor and a connection to NATS.
package config

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/handlers"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/roles"
)

// Roles are the built-in roles and those of a roles file, which take precedence.
type Roles struct {
	Defined map[string]roles.Role
	file    *roles.File
}

// LoadRoles reads a roles file, if path names one.
func LoadRoles(path string) (*Roles, error) {
	r := &Roles{Defined: roles.Builtin(), file: new(roles.File)}
	if path == "" {
		return r, nil
	}
	source, err := cli.ReadFile(path, jsonv.MaxBytes)
	if err == nil {
		r.file, err = roles.Parse(cli.FileName(path), source)
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(r.Defined, r.file.Roles)
	return r, nil
}

// Names lists the roles that are defined, for a message.
func (r *Roles) Names() string { return strings.Join(slices.Sorted(maps.Keys(r.Defined)), ", ") }

// Overrides reports whether the roles file redefines a built-in role.
func (r *Roles) Overrides() bool {
	return len(r.Defined) < len(roles.Builtin())+len(r.file.Roles)
}

// Models are those of the roles file.
func (r *Roles) Models() map[string]roles.Model { return r.file.Models }

// LocalExecutor returns the executor of a local run. It is the run's only executor,
// so it serves the named roles and all that they may delegate to, which for a worker is any.
func (r *Roles) LocalExecutor(cfg executor.Config, names []string) (*executor.Executor, error) {
	names = slices.Clone(names)
	for i := 0; i < len(names); i++ {
		spec := r.Defined[names[i]].Agent
		if spec == nil {
			continue
		}
		for _, helper := range spec.Delegate {
			if _, ok := r.Defined[helper]; !ok {
				return nil, cli.Refuse("role %s may delegate to role %s, which nothing here serves: define it in the roles file%s", names[i], helper, roles.ReadyMadeHint(helper))
			}
			if !slices.Contains(names, helper) {
				names = append(names, helper)
			}
		}
	}
	uses := map[string]handlers.Use{}
	if slices.ContainsFunc(names, func(name string) bool { return r.Defined[name].Kind == roles.Worker }) {
		for name := range r.Defined {
			uses[name] = handlers.Spare
		}
	}
	for _, name := range names {
		uses[name] = handlers.Local
	}
	return r.newExecutor(cfg, slices.Collect(maps.Keys(uses)), nil, uses)
}

// choose returns the named roles, or else all in the file, in order.
func (r *Roles) choose(names []string) ([]string, error) {
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(r.file.Roles))
	}
	if len(names) == 0 {
		return nil, cli.Refuse("there is no role to serve: name some with --role (%s), or give a roles file with --roles", r.Names())
	}
	for _, name := range names {
		if _, ok := r.Defined[name]; !ok {
			return nil, cli.Refuse("there is no role %q: use one of %s, or define it in a file given with --roles%s", name, r.Names(), roles.ReadyMadeHint(name))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// newExecutor returns an executor of just the chosen roles.
func (r *Roles) newExecutor(cfg executor.Config, names, credentials []string, uses map[string]handlers.Use) (*executor.Executor, error) {
	names, err := r.choose(names)
	if err != nil {
		return nil, err
	}
	sandbox.Harden()
	ex, err := executor.New(cfg)
	if err != nil {
		return nil, cli.Refuse("%w", err)
	}
	hidden := hiddenPaths(cfg.DataDir, credentials)
	for _, name := range names {
		if err := handlers.RegisterFor(uses[name], ex, name, r.Defined[name], r.file, hidden...); err != nil {
			return nil, cli.Refuse("%w", err)
		}
	}
	return ex, nil
}

// Prepare starts an executor's workers, and refuses those that can't start.
func Prepare(ctx context.Context, ex *executor.Executor) error {
	err := ex.Prepare(ctx)
	if err != nil && ctx.Err() == nil {
		return cli.Refuse("%w", err)
	}
	return ctx.Err()
}

// hiddenPaths lists what agents and confined processes must not reach: this data
// folder, other directories' default ones, and files of credentials.
func hiddenPaths(data string, credentials []string) (paths []string) {
	// Where there is no folder to be found, there is none to hide.
	if folder, err := home.Locate(data); err == nil {
		paths = append(paths, string(folder))
	}
	state := os.Getenv("XDG_STATE_HOME")
	if user, err := os.UserHomeDir(); err == nil && !filepath.IsAbs(state) {
		state = filepath.Join(user, ".local", "state")
	}
	if filepath.IsAbs(state) {
		paths = append(paths, filepath.Join(state, "rostrum"))
	}
	for _, variable := range []string{"NATS_CREDS", "NATS_NKEY", "NATS_KEY", "NATS_WORK_CREDS", "NATS_WORK_NKEY"} {
		credentials = append(credentials, os.Getenv(variable))
	}
	for _, file := range credentials {
		if path, err := filepath.Abs(file); file != "" && err == nil {
			paths = append(paths, path)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// Check writes to out which of the named roles, or of all in the file, could work
// here. Its error has every fault of the others.
func (r *Roles) Check(ctx context.Context, out io.Writer, data string, names []string) error {
	names, err := r.choose(names)
	if err != nil {
		return err
	}
	sandbox.Harden()
	hidden := hiddenPaths(data, nil)
	notes, errs := make([][]string, len(names)), make([]error, len(names))
	var checks sync.WaitGroup
	for i, name := range names {
		checks.Go(func() { notes[i], errs[i] = handlers.Check(ctx, r.Defined[name], r.file, hidden...) })
	}
	checks.Wait()
	if err := ctx.Err(); err != nil {
		return err
	}
	var faults strings.Builder
	failed := 0
	for i, name := range names {
		if errs[i] == nil {
			fmt.Fprintln(out, cli.Printable(strings.Join(append([]string{"role " + name + ": ok"}, notes[i]...), "\n  ")))
			continue
		}
		failed++
		for line := range strings.SplitSeq(errs[i].Error(), "\n") {
			fmt.Fprintf(&faults, "\nrole %s: %s", name, line)
		}
	}
	if failed > 0 {
		return cli.Refuse("%d of %d roles can't work here%s", failed, len(names), faults.String())
	}
	return nil
}
