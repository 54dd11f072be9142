package run

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/cli/tui"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/plan"
)

// localRun is a run that this process does.
type localRun struct {
	*node.Local
	follower *tui.Follower
	executor *executor.Executor // nil if the plan uses no role
	// stalled says that another local run owns the folder, and is frozen.
	stalled atomic.Bool
}

// runLocally takes or joins the data folder, calls begin, and does the run's work until
// it ends, is paused or is interrupted.
func runLocally(ctx context.Context, g *session.Global, id string, p *plan.Plan, flags config.ExecutorFlags, begin func(*node.Local) error) error {
	folder, err := home.Locate(g.Data)
	if err != nil {
		return err
	}
	defined, err := config.LoadRoles(flags.RolesFile)
	if err != nil {
		return err
	}
	r := &localRun{follower: tui.NewFollower(id, true)}
	log := r.follower.Logger(cli.Logger(slog.LevelWarn))
	cfg := executor.Config{Name: node.LocalExecutor, DataDir: string(folder), Logger: log}
	// A plan that can't run here is refused before the folder is touched, and so before the executor's name is known.
	if r.executor, err = executorFor(p, defined, flags, cfg); err != nil {
		return err
	}
	err = g.AwaitFolder(func() (err error) {
		r.Local, err = node.Join(ctx, node.LocalConfig{Folder: folder, Run: id, Silent: r.noteSilence, Log: log})
		return err
	})
	if errors.Is(err, home.ErrRunning) {
		return cli.Refuse("%w", err)
	}
	if err != nil {
		return err
	}
	defer r.Close()
	if r.Executor != cfg.Name {
		cfg.Name = r.Executor
		if r.executor, err = executorFor(p, defined, flags, cfg); err != nil {
			return err
		}
	}
	if r.executor != nil {
		if err := config.Prepare(ctx, r.executor); err != nil {
			return err
		}
	}
	r.follower.OnSuspend(r.StepAside)

	err = r.work(ctx, func() error {
		err := begin(r.Local)
		if node.Refused(err) {
			return cli.Refuse("%w", err)
		}
		if err != nil {
			return err
		}
		return recordOverrides(folder, id, flags.RolesFile, defined)
	})
	if err != nil && ctx.Err() == nil {
		return err
	}
	closing, cancel := r.closing(ctx)
	defer cancel()
	var result *outcome
	err = r.Persist(closing, session.Transient, func() (err error) {
		result, err = gatherOutcome(closing, g, r.Client, id, true)
		return err
	})
	if err != nil && ctx.Err() != nil && r.stalled.Load() {
		r.follower.Leave(nil)
		show.Note("The run will be paused when the other one goes on. Carry on with: orchestrator resume %s", id)
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	r.Close()
	r.follower.Leave(result.run)
	result.rolesFile = flags.RolesFile
	if err := showOutcome(g, result); ctx.Err() == nil || result.run.Status.Ended() {
		return err
	}
	return cli.Exit{Status: cli.ExitInterrupted}
}

func (r *localRun) noteSilence(silent bool) {
	r.stalled.Store(silent)
	if silent {
		r.follower.Note("The run that has the data folder isn't answering: it may be suspended or frozen. This one goes on when that does, or ends.")
	} else {
		r.follower.Note("Going on.")
	}
}

// work runs the executor, calls begin and follows the run. It returns once the executor has stopped.
func (r *localRun) work(ctx context.Context, begin func() error) error {
	// An interrupt doesn't stop the executor. The run is paused first, so that the
	// attempts which the executor hands back are not started again.
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	following, stopFollowing := context.WithCancelCause(ctx)
	defer stopFollowing(nil)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if r.executor != nil {
			stopFollowing(r.executor.Run(working))
		}
	}()
	defer func() { stopWork(); <-stopped }()

	err := begin()
	if err == nil {
		err = r.Persist(following, session.Transient, func() error { return r.follower.Follow(following, r.Client) })
	}
	// A pause lets the attempts of child runs end too, and their events are not followed.
	for err == nil && following.Err() == nil && r.Busy(following) {
		sleep.For(following, 20*time.Millisecond)
	}
	if following.Err() != nil {
		err = context.Cause(following)
	}
	if err != nil {
		closing, cancel := r.closing(ctx)
		defer cancel()
		r.Interrupt(closing)
	}
	return err
}

// closing is the context of the last calls, which outlast an interrupt by up to a minute. They
// wait for a frozen owner only until there is an interrupt.
func (r *localRun) closing(ctx context.Context) (context.Context, context.CancelFunc) {
	const step = 100 * time.Millisecond
	closing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer cancel()
		for left := time.Minute; left > 0 && sleep.For(closing, step); {
			if !r.stalled.Load() {
				left -= step
			} else if ctx.Err() != nil {
				return
			}
		}
	}()
	return closing, cancel
}
