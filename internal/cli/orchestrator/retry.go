package orchestrator

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func (a *app) retryCommand() *cobra.Command {
	var flags cli.ExecutorFlags
	var from, planFile string
	var wait bool
	cmd := &cobra.Command{
		Use:   "retry RUN",
		Short: "Run again what failed or was edited, and reuse the rest",
		Long: `Start a new run that reuses every accepted step and item of RUN whose definition and inputs are unchanged. RUN stays
as it was. If the workspace's path is written as before, the files are those that RUN began with.
With no server, the new run is done here, as with "orchestrator run".`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, j := cmd.Context(), new(job)
			if planFile != "" {
				if j, err = a.readJob(ctx, planFile, inputFlags{}, false); err != nil {
					return err
				}
			}
			if _, err := a.owner(cmd); err != nil {
				return err
			}
			changes := j.submission(rand.Text())
			var p *plan.Plan // set if the retry is to be done here
			run, err := fetch(ctx, a, func(s *session) (*runs.Run, error) {
				old, err := s.Outline(ctx, args[0])
				if err != nil {
					return nil, err
				}
				if args[0] = old.ID; s.visit == nil {
					return s.Retry(ctx, old.ID, from, changes)
				}
				p, err = s.visit.Plan(ctx, old.ID)
				return old, err
			})
			switch {
			case err != nil:
				return err
			case p != nil:
				if err := a.insistOnRoles(cmd, rootOf(run)); err != nil {
					return err
				}
				return a.runLocally(ctx, runs.NewID(), cmp.Or(j.plan, p), flags, func(n *node.Node) error {
					return n.Retry(ctx, run.ID, from, j.submission(""), j.plan)
				})
			case wait:
				return a.watch(ctx, run.ID)
			}
			return a.show(run, func(w io.Writer) { fmt.Fprintln(w, run.ID) })
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "also do `STEP` again, and all that comes after it")
	cmd.Flags().StringVar(&planFile, "plan", "", "use the edited plan in `FILE`")
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run, and exit with its outcome")
	flags.AddLocal(cmd.Flags())
	return cmd
}
