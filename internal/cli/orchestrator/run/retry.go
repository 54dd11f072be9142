package run

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Retry returns the retry command.
func Retry(g *session.Global) *cobra.Command {
	var flags config.ExecutorFlags
	var from, planFile string
	var wait bool
	cmd := cli.NewCommand("retry RUN", "Run again what failed or was edited, and reuse the rest")
	cmd.Long = `Start a new run that reuses every accepted step and item of RUN whose definition and inputs are unchanged. RUN stays
as it was. If the workspace's path is written as before, the files are those that RUN began with.
With no server, the new run is done here, as with "orchestrator run".`
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, req := cmd.Context(), new(request)
		if wait {
			g.BePatient()
		}
		if planFile != "" {
			req, err = readRequest(ctx, g, planFile, inputFlags{}, false)
			if err != nil {
				return err
			}
		}
		if _, err := findOwner(g, cmd); err != nil {
			return err
		}
		changes := req.submission(rand.Text())
		var p *plan.Plan // set if the retry is to be done here
		run, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) {
			old, err := s.Outline(ctx, args[0])
			if err != nil {
				return nil, err
			}
			args[0] = old.ID
			if !s.NoServer() {
				return s.Retry(ctx, old.ID, from, changes)
			}
			p, err = s.Plan(ctx, old.ID)
			return old, err
		})
		switch {
		case err != nil:
			return err
		case p != nil:
			if err := requireRolesFile(g, cmd, rootOf(run)); err != nil {
				return err
			}
			return runLocally(ctx, g, runs.NewID(), cmp.Or(req.plan, p), flags, func(l *node.Local) error {
				return l.Retry(ctx, run.ID, from, req.submission(""), req.plan)
			})
		case wait:
			return watch(ctx, g, run.ID)
		}
		return g.Show(run, func(w io.Writer) { fmt.Fprintln(w, run.ID) })
	}
	cmd.Flags().StringVar(&from, "from", "", "also do `STEP` again, and all that comes after it")
	cmd.Flags().StringVar(&planFile, "plan", "", "use the edited plan in `FILE`")
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run, and exit with its outcome")
	flags.AddLocal(cmd.Flags())
	return cmd
}

// Resume returns the resume command.
func Resume(g *session.Global) *cobra.Command {
	var flags config.ExecutorFlags
	var raise runs.Limits
	var wait bool
	cmd := cli.NewCommand("resume RUN", "Carry on a run that is paused or was interrupted")
	cmd.Long = `Carry on a run that is paused or was interrupted. With no server, it runs here, as with "orchestrator run".`
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if wait {
			g.BePatient()
		}
		if _, err := findOwner(g, cmd); err != nil {
			return err
		}
		if cmd.Flags().Changed("tokens") && raise.Tokens < 1 || cmd.Flags().Changed("usd") && (!(raise.USD > 0) || math.IsInf(raise.USD, 0)) {
			return cli.Refuse("--tokens and --usd take the new limit for the whole run, which must be above zero")
		}
		var p *plan.Plan // set if the run is to be carried on here
		run, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) {
			run, err := s.Run(ctx, args[0])
			if err != nil {
				return nil, err
			}
			if s.NoServer() && !run.Status.Ended() && !s.DoesLocally(run) {
				p, err = s.Plan(ctx, rootOf(run))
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
		switch {
		case p == nil && wait:
			return watch(ctx, g, run.ID)
		case p == nil:
			return g.Show(run, func(w io.Writer) { show.StatusLine(w, run) })
		}
		if err := requireRolesFile(g, cmd, rootOf(run)); err != nil {
			return err
		}
		return runLocally(ctx, g, rootOf(run), p, flags, func(l *node.Local) error { return l.Resume(ctx, run.ID, raise) })
	}
	flags.AddLocal(cmd.Flags())
	cmd.Flags().Var((*cli.Decimal)(&raise.Tokens), "tokens", "the run's new limits.tokens")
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
