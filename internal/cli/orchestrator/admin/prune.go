package admin

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/orchestrator/run"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/plan"
)

// age is a flag's duration, which may be in days as in a plan.
type age time.Duration

func (g *age) Type() string { return "duration" }

func (g *age) String() string {
	if *g == 0 {
		return ""
	}
	return plan.Duration(*g).String()
}

func (g *age) Set(text string) error {
	if (*plan.Duration)(g).UnmarshalText([]byte(text)) != nil || *g == 0 {
		return errors.New("it must be a positive duration with a unit, such as 30d or 12h")
	}
	return nil
}

// Prune returns the prune command.
func Prune(g *session.Global) *cobra.Command {
	var opts client.PruneOptions
	cmd := cli.NewCommand("prune [RUN]...", "Remove finished runs for good, with their blobs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Runs = args
		if (len(args) > 0) == (opts.OlderThan > 0) {
			return cli.Refuse("name the runs to remove, or else give --older-than, such as --older-than 30d")
		}
		ids, err := session.Change(cmd.Context(), g, func(s *session.Session) ([]string, error) { return s.Prune(cmd.Context(), opts) })
		if err != nil {
			return err
		}
		if opts.DryRun {
			show.Note("Would remove %s.", show.Plural(len(ids), "run"))
		} else {
			run.ForgetOverrides(g, ids)
			show.Note("Removed %s.", show.Plural(len(ids), "run"))
		}
		return g.Show(ids, func(w io.Writer) {
			for _, id := range ids {
				fmt.Fprintln(w, id)
			}
		})
	}
	cmd.Flags().Var((*age)(&opts.OlderThan), "older-than", "remove the runs that ended longer ago than this, such as 30d")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only list them")
	return cmd
}
