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
	return &cobra.Command{
		Use:   "tell RUN STEP TEXT",
		Short: "Put a message into an agent's next turn",
		Args:  cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := session.Change(cmd.Context(), g, func(s *session.Session) (any, error) { return nil, s.Tell(cmd.Context(), args[0], args[1], args[2]) })
			if err == nil {
				show.Note("Told %s.", args[1])
			}
			return err
		},
	}
}

// Cancel returns the cancel command.
func Cancel(g *session.Global) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN [STEP]",
		Short: "Cancel a run, or one step of it",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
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
		},
	}
}

// Pause returns the pause command.
func Pause(g *session.Global) *cobra.Command {
	return &cobra.Command{
		Use:   "pause RUN",
		Short: "Stop a run's agents before their next call, and start nothing more",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return session.Print(cmd.Context(), g, func(s *session.Session) (*runs.Run, error) { return s.Pause(cmd.Context(), args[0]) }, show.StatusLine)
		},
	}
}
