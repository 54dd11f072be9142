package run

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/cli/tui"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

// Watch returns the watch command.
func Watch(g *session.Global) *cobra.Command {
	return &cobra.Command{
		Use:   "watch RUN",
		Short: "Follow a run, and exit with its outcome",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			run, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) { return s.Outline(ctx, args[0]) })
			if err != nil {
				return err
			}
			return watch(ctx, g, run.ID)
		},
	}
}

var errNoServer = errors.New("no server")

// watch follows a run through any restart of its server.
func watch(ctx context.Context, g *session.Global, id string) error {
	f := tui.NewFollower(id, false)
	for told := ""; ; {
		result, err := session.Change(ctx, g, func(s *session.Session) (*outcome, error) {
			if s.Offline == nil {
				if err := f.Follow(ctx, s.Client); err != nil {
					return nil, err
				}
			}
			result, err := gatherOutcome(ctx, s.Client, id)
			if err == nil && result.run.Status == runs.Running {
				return nil, errNoServer
			}
			return result, err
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
