package run

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/cli/tui"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

// Watch returns the watch command.
func Watch(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("watch RUN", "Follow a run, and exit with its outcome")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		g.BePatient()
		run, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) { return s.Outline(ctx, args[0]) })
		if err != nil {
			return err
		}
		return watch(ctx, g, run.ID)
	}
	return cmd
}

var (
	errNoServer  = errors.New("no server")
	errSuspended = errors.New("suspended")
)

// watch follows a run through any restart of its server.
func watch(ctx context.Context, g *session.Global, id string) error {
	f := tui.NewFollower(id, false)
	g.NoteWith(f.Note)
	for told := ""; ; {
		result, err := session.Change(ctx, g, func(s *session.Session) (*outcome, error) {
			if s.Offline == nil {
				if err := f.Follow(ctx, s.Client); err != nil {
					return nil, err
				}
			}
			result, err := gatherOutcome(ctx, g, s.Client, id, s.Offline != nil)
			switch {
			case err != nil || result.run.Status.Ended() || result.run.Status == runs.Paused:
				return result, err
			case s.Offline != nil && s.DoesLocally(result.run):
				return nil, errSuspended
			}
			return nil, errNoServer
		})
		message := "The orchestrator has gone; waiting for it to come back."
		switch {
		case err == nil:
			f.Leave(result.run)
			return showOutcome(g, result)
		case ctx.Err() != nil:
			f.Leave(nil)
			show.Note("The run goes on. Stop it with `orchestrator cancel %s`.", id)
			return ctx.Err()
		case errors.Is(err, errNoServer):
			message = noServer(id)
		case errors.Is(err, errSuspended):
			message = "The process that does this run is suspended; waiting for it to go on."
		case !session.Transient(err):
			return err
		}
		if message != told {
			show.Note("%s", message)
			told = message
		}
		awaitServer(ctx, g)
	}
}

// awaitServer returns once the data folder has an owner, or after five seconds. For a named server it only pauses.
func awaitServer(ctx context.Context, g *session.Global) {
	folder, err := home.Locate(g.Data)
	for deadline := time.Now().Add(5 * time.Second); sleep.For(ctx, 100*time.Millisecond) && time.Now().Before(deadline); {
		if err != nil || g.NamedServer() != "" {
			return
		}
		if _, owned, _ := folder.Owner(); owned {
			return
		}
	}
}

// outcome is what there is to say when the wait for a run is over.
type outcome struct {
	run      *runs.Run
	failures []string
	// rolesFile is the one that a local run was given, and a resume will need.
	rolesFile string
	// hasFiles says that the run succeeded, and has a workspace.
	hasFiles bool
	// largeOutput is one that run leaves out.
	largeOutput io.ReadCloser
}

func gatherOutcome(ctx context.Context, g *session.Global, c *client.Client, id string, stopping bool) (*outcome, error) {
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
	if err == nil && run.OutputBytes > 0 && !g.JSON {
		o.largeOutput, err = session.OpenOutput(context.WithoutCancel(ctx), c, run.ID, "", stopping) // however long that takes
	}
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
	if err == nil && o.largeOutput != nil {
		err = g.PrintOutput(o.largeOutput)
	}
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
	case run.Status == runs.Cancelled && run.Error != "": // a retry could cancel the run that replaced it
		return cli.Exit{Status: cli.ExitFailed}
	case run.Status != runs.Succeeded:
		show.Note("See every step with: orchestrator status %s\nRedo only what didn't succeed with: orchestrator retry %[1]s%s", run.ID, flags)
		return cli.Exit{Status: cli.ExitFailed}
	}
	for _, step := range slices.Backward(run.Steps) {
		if step.Status == runs.Succeeded && !strings.Contains(step.ID, "[") && string(run.Output) == "null" && o.largeOutput == nil && !g.JSON {
			show.Note("See a step's output with: orchestrator output %s %s", run.ID, show.ShellWord(step.ID))
			break
		}
	}
	if o.hasFiles && !g.JSON {
		show.Note("See its changes with: orchestrator diff %s\nTake them with: orchestrator checkout %[1]s --branch NAME (or --dir DIR)", run.ID)
	}
	return nil
}
