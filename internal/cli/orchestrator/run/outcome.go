package run

import (
	"context"
	"io"
	"slices"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// outcome is what there is to say when the wait for a run is over.
type outcome struct {
	run      *runs.Run
	failures []string
	// rolesFile is the one that a local run was given, and a resume will need.
	rolesFile string
	// hasFiles says that the run succeeded, and has a workspace.
	hasFiles bool
}

func gatherOutcome(ctx context.Context, c *client.Client, id string) (*outcome, error) {
	run, err := c.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	o := &outcome{run: run}
	if run.Status == runs.Succeeded {
		_, err := c.Commits(ctx, run.ID, "")
		o.hasFiles = err == nil
	}
	o.failures, err = show.Failures(ctx, c, run)
	return o, err
}

// showOutcome prints the run's output, or why it has none, and returns its exit status.
func showOutcome(g *session.Global, o *outcome) error {
	run := o.run
	flags := ""
	if o.rolesFile != "" {
		flags = " --roles " + show.ShellWord(o.rolesFile)
	}
	show.Notes(o.failures)
	show.Note("\n%s", show.Headline(run))
	err := g.Show(run, func(w io.Writer) {
		if run.Status == runs.Succeeded && string(run.Output) != "null" {
			show.Verbatim(w, jsonv.Text(run.Output))
		}
	})
	switch {
	case err != nil:
		return err
	case run.Status == runs.Paused:
		if !run.Cause.Limit() { // the reason for a pause at a limit gives the command
			show.Note("Carry on with: orchestrator resume %s%s", run.ID, flags)
		} else if flags != "" {
			show.Note("Add%s to that command.", flags)
		}
		return cli.Exit{Status: cli.ExitPaused}
	case run.Status != runs.Succeeded:
		show.Note("See every step with: orchestrator status %s\nRedo only what didn't succeed with: orchestrator retry %[1]s%s", run.ID, flags)
		return cli.Exit{Status: cli.ExitFailed}
	}
	for _, step := range slices.Backward(run.Steps) {
		if step.Status == runs.Succeeded && !strings.Contains(step.ID, "[") && string(run.Output) == "null" && !g.JSON {
			show.Note("See a step's output with: orchestrator output %s %s", run.ID, show.ShellWord(step.ID))
			break
		}
	}
	if o.hasFiles && !g.JSON {
		show.Note("See its changes with: orchestrator diff %s\nTake them with: orchestrator checkout %[1]s --branch NAME (or --dir DIR)", run.ID)
	}
	return nil
}
