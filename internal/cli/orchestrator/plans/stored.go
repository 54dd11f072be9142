package plans

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// Stored returns the plan command. start is the one among its own that begins a run.
func Stored(g *session.Global, start *cobra.Command) *cobra.Command {
	cmd := cli.NewCommand("plan", "Store plans on the server, to be started by name, on a schedule or by a webhook")
	cmd.Example = `  orchestrator plan apply triage.yaml
  orchestrator plan start triage -i repo=app
  orchestrator plan show triage`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(apply(g), list(g), showStored(g), start,
		change(g, "enable NAME", "Let a stored plan's triggers fire, from now on", (*client.Client).EnablePlan),
		change(g, "disable NAME", "Stop a stored plan's triggers; its runs go on", (*client.Client).DisablePlan),
		remove(g), times(g))
	return cmd
}

func apply(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("apply PLAN", "Store a plan under its name, as a new revision if it has changed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, source, err := Read(args[0])
		if err != nil {
			return err
		}
		return changeAndShow(cmd.Context(), g, func(s *session.Session) (*runs.StoredPlan, error) { return s.ApplyPlan(cmd.Context(), source) })
	}
	return cmd
}

func change(g *session.Global, use, short string, do func(*client.Client, context.Context, string) (*runs.StoredPlan, error)) *cobra.Command {
	cmd := cli.NewCommand(use, short)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return changeAndShow(cmd.Context(), g, func(s *session.Session) (*runs.StoredPlan, error) { return do(s.Client, cmd.Context(), args[0]) })
	}
	return cmd
}

// changeAndShow makes a change that is safe to repeat.
func changeAndShow(ctx context.Context, g *session.Global, do func(*session.Session) (*runs.StoredPlan, error)) error {
	offline := false
	stored, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.StoredPlan, error) {
		offline = s.NoServer()
		return do(s)
	})
	if err != nil {
		return err
	}
	if offline && stored.Next != nil {
		show.Note("No server is running, and only `orchestrator serve` fires triggers.")
	}
	return g.Show(stored, func(w io.Writer) { fmt.Fprintln(w, headline(stored)) })
}

func headline(p *runs.StoredPlan) string {
	text := fmt.Sprintf("Plan %s, revision %d, is %s", cli.Line(p.Name, 200), p.Revision, state(p))
	if p.Next != nil {
		text += ", and next fires at " + moment(p.Next)
	}
	return text
}

func state(p *runs.StoredPlan) string {
	if p.Enabled {
		return "enabled"
	}
	return "disabled"
}

// moment names the reader's zone, which may not be the schedule's.
func moment(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.Local().Format(time.DateTime + " MST")
}

func list(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("list", "List the stored plans, with when each next fires")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		get := func(s *session.Session) ([]runs.StoredPlan, error) {
			return s.StoredPlans(cmd.Context(), client.PlanOptions{})
		}
		return session.Print(cmd.Context(), g, get, func(w io.Writer, stored []runs.StoredPlan) {
			if len(stored) == 0 {
				show.Note("No stored plans. Store one with `orchestrator plan apply PLAN`.")
				return
			}
			show.Table(w, "NAME REVISION STATE NEXT", stored, func(p runs.StoredPlan) []string {
				return []string{p.Name, strconv.Itoa(p.Revision), state(&p), moment(p.Next)}
			})
		})
	}
	return cmd
}

func showStored(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("show NAME", "Show a stored plan's source, its triggers and what they last did")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		get := func(s *session.Session) (*runs.StoredPlan, error) { return s.StoredPlan(cmd.Context(), args[0]) }
		return session.Print(cmd.Context(), g, get, printStored)
	}
	return cmd
}

func printStored(w io.Writer, p *runs.StoredPlan) {
	fmt.Fprintf(w, "%s\nApplied at %s by %s\n\n", headline(p), moment(&p.Applied), cli.Line(p.By, 200))
	show.Verbatim(w, strings.TrimRight(p.Source, "\r\n"))
	if len(p.Triggers) > 0 {
		fmt.Fprintln(w)
		show.Table(w, "TRIGGER WHEN NEXT", p.Triggers, func(t runs.Trigger) []string { return []string{string(t.Kind), t.Text, moment(t.Next)} })
	}
	if len(p.Firings) > 0 {
		fmt.Fprintln(w)
		show.Table(w, "TIME TRIGGER OUTCOME DETAIL", p.Firings, func(f runs.Firing) []string {
			outcome := string(f.Outcome)
			if f.Count > 1 {
				outcome += fmt.Sprintf(" %d times", f.Count)
			}
			return []string{moment(&f.Time), string(f.Kind), outcome, cmp.Or(f.Reason, "run "+f.Run)}
		})
	}
}

func remove(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("remove NAME", "Forget a stored plan; its runs go on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := session.Change(cmd.Context(), g, func(s *session.Session) (any, error) { return nil, s.RemovePlan(cmd.Context(), args[0]) })
		if err != nil {
			return err
		}
		removed := map[string]any{"name": args[0], "removed": true}
		return g.Show(removed, func(w io.Writer) { fmt.Fprintf(w, "Removed plan %s\n", cli.Line(args[0], 200)) })
	}
	return cmd
}
