package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/plan"
	"example.com/rostrum/roles"
	"example.com/rostrum/runs"
)

// localExecutor is the ledger's name for a local run's executor.
const localExecutor = "local"

func (a *app) runCommand() *cobra.Command {
	var inputs inputFlags
	var flags cli.ExecutorFlags
	cmd := &cobra.Command{
		Use:   "run PLAN",
		Short: "Run a plan here and now, with nothing else to start",
		Long: `Run a plan with a bus, an orchestrator and an executor inside this process, and print its output.

Ctrl-C stops the work, and "orchestrator resume" carries on from there. If a server owns the data folder, or is
named, the plan is submitted to that and followed.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			j, err := a.readJob(ctx, args[0], inputs, true)
			if err != nil {
				return err
			}
			owner, err := a.owner(cmd)
			if err != nil {
				return err
			}
			if owner != nil && owner.Run == "" {
				return a.submit(ctx, j, "", true)
			}
			return a.runLocally(ctx, runs.NewID(), j.plan, flags, func(n *node.Node) error { return n.Submit(ctx, j.submission(""), j.plan) })
		},
	}
	inputs.add(cmd.Flags())
	flags.AddLocal(cmd.Flags())
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	var flags cli.ExecutorFlags
	var raise runs.Limits
	var wait bool
	cmd := &cobra.Command{
		Use:   "resume RUN",
		Short: "Carry on a run that is paused or was interrupted",
		Long:  `Carry on a run that is paused or was interrupted. With no server, it runs here, as with "orchestrator run".`,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if _, err := a.owner(cmd); err != nil {
				return err
			}
			if cmd.Flags().Changed("tokens") && raise.Tokens < 1 || cmd.Flags().Changed("usd") && (!(raise.USD > 0) || math.IsInf(raise.USD, 0)) {
				return cli.Refuse("--tokens and --usd take the new limit for the whole run, which must be above zero")
			}
			var p *plan.Plan // set if the run is to be carried on here
			run, err := order(ctx, a, func(s *session) (*runs.Run, error) {
				run, err := s.Run(ctx, args[0])
				if err != nil {
					return nil, err
				}
				if s.visit != nil && !run.Status.Ended() {
					p, err = s.visit.Plan(ctx, rootOf(run))
					return run, err
				}
				if _, err := s.Resume(ctx, run.ID, raise); err != nil {
					return nil, err
				}
				return s.Run(ctx, run.ID)
			})
			if err != nil {
				return err
			}
			if p == nil && wait {
				return a.watch(ctx, run.ID)
			} else if p == nil {
				return a.showStatusLine(run)
			}
			if err := a.insistOnRoles(cmd, rootOf(run)); err != nil {
				return err
			}
			return a.runLocally(ctx, rootOf(run), p, flags, func(n *node.Node) error { return n.Resume(ctx, run.ID, raise) })
		},
	}
	flags.AddLocal(cmd.Flags())
	cmd.Flags().Int64Var(&raise.Tokens, "tokens", 0, "the run's new limits.tokens")
	cmd.Flags().Float64Var(&raise.USD, "usd", 0, "the run's new limits.usd")
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run, and exit with its outcome")
	return cmd
}

func rootOf(run *runs.Run) string {
	if run.Parent != nil {
		return run.Parent.Root
	}
	return run.ID
}

// owner returns whoever would do a run's work in place of this process, if
// anyone. Then the flags of a local executor are refused, not ignored.
func (a *app) owner(cmd *cobra.Command) (*home.Owner, error) {
	owner := &home.Owner{API: a.namedServer()}
	if owner.API == "" {
		folder, err := home.Locate(a.data)
		if err != nil {
			return nil, err
		}
		if owner, err = folder.SettledOwner(cmd.Context()); owner == nil {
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

// runLocally takes the data folder, calls begin, and does the run's work until
// it ends, is paused or is interrupted.
func (a *app) runLocally(ctx context.Context, id string, p *plan.Plan, flags cli.ExecutorFlags, begin func(*node.Node) error) error {
	f := newFollower(id, true)
	folder, err := home.Locate(a.data)
	if err != nil {
		return err
	}
	log := f.logger(cli.Logger(slog.LevelWarn))
	defined, err := cli.LoadRoles(flags.RolesFile)
	if err != nil {
		return err
	}
	ex, err := executorFor(p, defined, flags, executor.Config{Name: localExecutor, DataDir: string(folder), Logger: log})
	if err != nil {
		return err
	}
	n, err := node.Own(ctx, folder, node.Config{Only: id, Local: localExecutor, Log: log})
	if err != nil {
		return err
	}
	defer n.Close()
	// The work outlasts an interrupt, which must first pause the run: what is
	// handed back must not be started again.
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	following, stopFollowing := context.WithCancelCause(ctx)
	defer stopFollowing(nil)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if ex != nil {
			stopFollowing(ex.Run(working))
		}
	}()

	refusal := begin(n)
	if err = refusal; err == nil {
		err = noteOverrides(folder, id, flags.RolesFile, defined)
	}
	if err == nil {
		err = f.follow(following, n.Client)
	}
	// A pause lets the attempts of child runs end too, and their events are not followed.
	for err == nil && following.Err() == nil && n.Busy(following) {
		sleep.For(following, 20*time.Millisecond)
	}
	if following.Err() != nil {
		err = context.Cause(following)
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err != nil {
		n.Interrupt(closing)
	}
	stopWork()
	<-stopped
	if node.Refused(refusal) {
		return cli.Refuse("%w", refusal)
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	result, err := gatherOutcome(closing, n.Client, id)
	if err != nil {
		return err
	}
	n.Close()
	f.leave(result.run)
	result.rolesFile = flags.RolesFile
	if err := a.showOutcome(result); ctx.Err() == nil || result.run.Status.Ended() {
		return err
	}
	return cli.Exit{Status: cli.ExitInterrupted}
}

// executorFor serves just the roles that p uses, and is nil if it uses none. It
// refuses a plan that would wait for ever, or fail for want of the right role.
func executorFor(p *plan.Plan, defined *cli.Roles, flags cli.ExecutorFlags, cfg executor.Config) (*executor.Executor, error) {
	cfg, err := flags.Apply(cfg)
	if err != nil {
		return nil, err
	}
	if w := p.Workspace; w != nil && w.URL != "" {
		// Whoever runs a plan here is also the executor's operator.
		for name, role := range defined.Defined {
			role.Clone = append(slices.Clone(role.Clone), w.URL)
			defined.Defined[name] = role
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
		seen[u], names = true, append(names, u.role)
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
		check("step "+step.ID, use{step.Role, step.Run != ""})
		check("questions.role of step "+step.ID, use{step.Questions.Role, false})
		for _, review := range step.Reviews {
			check("review "+review.ID+" of step "+step.ID, use{review.Role, review.Run != ""})
		}
		if step.Plan != nil {
			steps = append(steps, step.Plan.Steps...)
		}
		for _, role := range step.AllowRoles {
			if step.Generated != nil {
				check("allow_roles of step "+step.ID, use{role, defined.Defined[role].Kind == roles.Shell})
			}
		}
	}
	if len(faults) > 0 {
		return nil, cli.Exit{Status: cli.ExitRefused, Err: errors.New(strings.Join(faults, "\n"))}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return defined.Executor(cfg, names)
}
