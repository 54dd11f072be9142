// Package run has the commands that start a run, carry one on, or follow one to its end.
package run

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/plan"
	"example.com/rostrum/roles"
	"example.com/rostrum/runs"
)

// Run returns the run command.
func Run(g *session.Global) *cobra.Command {
	var inputs inputFlags
	var given cli.SubmitFlags
	var flags config.ExecutorFlags
	cmd := cli.NewCommand("run PLAN", "Run a plan here and now, with nothing else to start")
	cmd.Long = `Run a plan with a bus, an orchestrator and an executor inside this process, and print its output.

Ctrl-C stops the work, and "orchestrator resume" carries on from there. Any number of runs may share a data folder,
each with its own roles. If a server owns the folder, or is named, the plan is submitted to that and followed.`
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		g.BePatient()
		req, err := readRequest(ctx, g, args[0], inputs, true)
		if err != nil {
			return err
		}
		req.flags = given
		owner, err := findOwner(g, cmd)
		if err != nil {
			return err
		}
		if owner != nil && owner.Run == "" {
			return req.submit(ctx, g, rand.Text(), true)
		}
		return runLocally(ctx, g, runs.NewID(), req.plan, flags, func(l *node.Local) error { return l.Submit(ctx, req.submission(""), req.plan) })
	}
	inputs.add(cmd.Flags())
	given.Add(cmd.Flags())
	flags.AddLocal(cmd.Flags())
	return cmd
}

// findOwner returns the named server or the data folder's owner, or nil if there is neither. If a
// server would do the work, it refuses the flags of a local executor rather than ignore them.
func findOwner(g *session.Global, cmd *cobra.Command) (*home.Owner, error) {
	owner := &home.Owner{API: g.NamedServer()}
	if owner.API == "" {
		folder, err := home.Locate(g.Data)
		if err != nil {
			return nil, err
		}
		err = g.AwaitFolder(func() (err error) {
			owner, err = folder.SettledOwner(cmd.Context())
			return err
		})
		if owner == nil {
			return nil, err
		}
	}
	for _, flag := range []string{"roles", "slots"} {
		if cmd.Flags().Changed(flag) && owner.Run == "" {
			return nil, cli.Refuse("--%s is for a local run, but the server at %s would do this one: give it to an executor", flag, owner.API)
		}
	}
	return owner, nil
}

// executorFor serves just the roles that p uses, and is nil if it uses none. It
// refuses a plan that would wait for ever, or fail for want of the right role.
func executorFor(p *plan.Plan, defined *config.Roles, flags config.ExecutorFlags, cfg executor.Config) (*executor.Executor, error) {
	cfg, err := flags.Apply(cfg)
	if err != nil {
		return nil, err
	}
	if w := p.Workspace; w != nil && w.URL != "" {
		// Whoever runs a plan here is also the executor's operator.
		for name, role := range defined.Defined {
			if !slices.Contains(role.Clone, w.URL) {
				role.Clone = append(slices.Clone(role.Clone), w.URL)
				defined.Defined[name] = role
			}
		}
	}
	type use struct {
		role   string
		script bool
	}
	seen := map[use]bool{}
	var names, faults []string
	check := func(who string, u use) {
		if u.role == "" || seen[u] {
			return
		}
		seen[u] = true
		names = append(names, u.role)
		switch role, ok := defined.Defined[u.role]; {
		case !ok:
			faults = append(faults, fmt.Sprintf("%s needs role %s, which nothing here serves: use one of %s, "+
				"or define it in a file given with --roles%s", who, u.role, defined.Names(), roles.ReadyMadeHint(u.role)))
		case u.script && role.Kind != roles.Shell:
			faults = append(faults, fmt.Sprintf("%s has a run script, but role %s is not of the shell kind", who, u.role))
		case !u.script && role.Kind == roles.Shell:
			faults = append(faults, fmt.Sprintf("%s has no run script for role %s, which is of the shell kind", who, u.role))
		}
	}
	for steps := slices.Clone(p.Steps); len(steps) > 0; steps = steps[1:] {
		step := steps[0]
		check("step "+step.ID, use{step.Role, step.Kind == plan.KindScript})
		check("questions.role of step "+step.ID, use{step.Questions.Role, false})
		for _, review := range step.Reviews {
			check("review "+review.ID+" of step "+step.ID, use{review.Role, review.Kind == plan.KindScript})
		}
		switch step.Kind {
		case plan.KindRole, plan.KindScript, plan.KindAsk, plan.KindSleep, plan.KindWait: // these name no other roles
		case plan.KindPlan:
			steps = append(steps, step.Plan.Steps...)
		case plan.KindGenerated:
			for _, role := range step.AllowRoles {
				check("allow_roles of step "+step.ID, use{role, defined.Defined[role].Kind == roles.Shell})
			}
		}
	}
	if len(faults) > 0 {
		return nil, cli.Refuse("%s", strings.Join(faults, "\n"))
	}
	if len(names) == 0 {
		return nil, nil
	}
	return defined.LocalExecutor(cfg, names)
}

// overridePath is where a local run records a roles file that redefined built-in roles.
// Resumed without the file, a run is refused if it lacks a role. But it would find the
// built-in ones, and silently go on with another model or without its sandbox.
func overridePath(folder home.Folder, run string) string {
	return filepath.Join(folder.Overrides(), run)
}

// hintSuffix ends the name of the record of any other roles file, which serves only HowToResume.
const hintSuffix = ".hint"

// recordOverrides replaces the run's record, so that it describes the latest start.
func recordOverrides(folder home.Folder, run, rolesFile string, defined *config.Roles) error {
	path := overridePath(folder, run)
	other := path + hintSuffix
	if !defined.Overrides() {
		path, other = other, path
	}
	if err := os.RemoveAll(other); err != nil {
		return err
	}
	if rolesFile == "" && !defined.Overrides() {
		return os.RemoveAll(path)
	}
	if rolesFile != "-" {
		var err error
		rolesFile, err = filepath.Abs(rolesFile)
		if err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(rolesFile), 0o600)
}

// requireRolesFile refuses to carry on a run here with built-in roles that it had redefined.
func requireRolesFile(g *session.Global, cmd *cobra.Command, run string) error {
	folder, err := home.Locate(g.Data)
	if err != nil || cmd.Flags().Changed("roles") {
		return err
	}
	if rolesFile, err := os.ReadFile(overridePath(folder, run)); err == nil {
		return cli.Refuse("run %s had a roles file that redefines a built-in role: add --roles %s, or --roles '' to do without it",
			run, show.ShellWord(folder.Moved(string(rolesFile))))
	}
	return nil
}

// HowToResume gives the command that carries a run on here, with the roles file that it last had.
func HowToResume(g *session.Global, run *runs.Run) string {
	command := "orchestrator resume " + run.ID
	if folder, err := home.Locate(g.Data); err == nil {
		for _, suffix := range []string{"", hintSuffix} {
			if rolesFile, err := os.ReadFile(overridePath(folder, rootOf(run)) + suffix); err == nil {
				return command + " --roles " + show.ShellWord(folder.Moved(string(rolesFile)))
			}
		}
	}
	return command
}

// ForgetOverrides removes the records of runs that were pruned. A failure is harmless, as nothing reads them.
func ForgetOverrides(g *session.Global, runs []string) {
	if folder, err := home.Locate(g.Data); err == nil && g.NamedServer() == "" {
		for _, run := range runs {
			_ = os.Remove(overridePath(folder, run))
			_ = os.Remove(overridePath(folder, run) + hintSuffix)
		}
	}
}
