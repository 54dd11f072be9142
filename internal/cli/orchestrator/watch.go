package orchestrator

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch RUN",
		Short: "Follow a run, and exit with its outcome",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			run, err := fetch(ctx, a, func(s *session) (*runs.Run, error) { return s.Outline(ctx, args[0]) })
			if err != nil {
				return err
			}
			return a.watch(ctx, run.ID)
		},
	}
}

var errNoServer = errors.New("no server")

// watch follows a run through any restart of its server.
func (a *app) watch(ctx context.Context, id string) error {
	f := newFollower(id, false)
	for told := ""; ; {
		result, err := order(ctx, a, func(s *session) (*outcome, error) {
			if s.visit == nil {
				if err := f.follow(ctx, s.Client); err != nil {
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
			f.leave(result.run)
			return a.showOutcome(result)
		case ctx.Err() != nil:
			f.leave(nil)
			note("The run goes on. Stop it with `orchestrator cancel %s`.", id)
			return ctx.Err()
		case errors.Is(err, errNoServer):
			message = noServer(id)
		case !passing(err):
			return err
		}
		if message != told {
			note("%s", message)
			told = message
		}
		a.awaitServer(ctx)
	}
}

// awaitServer returns when it is worth looking at the run again.
func (a *app) awaitServer(ctx context.Context) {
	folder, err := home.Locate(a.data)
	for deadline := time.Now().Add(5 * time.Second); sleep.For(ctx, 100*time.Millisecond) && time.Now().Before(deadline); {
		if err != nil || a.namedServer() != "" {
			return
		}
		if _, owned, _ := folder.Owner(); owned {
			return
		}
	}
}
