package steer

import (
	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// Tell returns the tell command.
func Tell(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("tell RUN STEP TEXT", "Put a message into an agent's next turn")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := session.Change(cmd.Context(), g, func(s *session.Session) (any, error) { return nil, s.Tell(cmd.Context(), args[0], args[1], args[2]) })
		if err == nil {
			show.Note("Told %s.", args[1])
		}
		return err
	}
	return cmd
}

// Cancel returns the cancel command.
func Cancel(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("cancel RUN [STEP]", "Cancel a run, or one step of it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if len(args) == 2 && args[1] == "" {
			return cli.Refuse("STEP is empty; leave it out to cancel the whole run")
		}
		return session.Print(ctx, g, func(s *session.Session) (*runs.Run, error) {
			if len(args) == 1 {
				return s.Cancel(ctx, args[0])
			}
			run, err := s.CancelStep(ctx, args[0], args[1])
			if err == nil {
				show.Note("Step %s is cancelled.", args[1])
			}
			return run, err
		}, show.StatusLine)
	}
	return cmd
}

// Pause returns the pause command.
func Pause(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("pause RUN", "Stop a run's agents before their next call, and start nothing more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return session.Print(cmd.Context(), g, func(s *session.Session) (*runs.Run, error) { return s.Pause(cmd.Context(), args[0]) }, show.StatusLine)
	}
	return cmd
}
