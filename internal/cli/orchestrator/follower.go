package orchestrator

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/tui"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// follower shows a run's progress: in the live view, or where that can't be
// drawn, a line an event.
type follower struct {
	run string
	// settle says to stay, after a pause, until the running attempts have ended.
	settle bool

	seq     atomic.Uint64
	paused  bool
	running map[string]map[string]bool // reviews, or "" for the step's own attempt, by step
	// At most one of these is set.
	view  *tui.View
	asker *asker
}

func newFollower(run string, settle bool) *follower {
	f := &follower{run: run, settle: settle, running: map[string]map[string]bool{}, view: tui.New(run)}
	if f.view == nil {
		f.asker = newAsker(run)
	}
	return f
}

func (f *follower) drawing() bool { return f.view != nil && f.view.Drawing() }

// leave prints the view's last frame: of run, or if that is nil, as it last was.
func (f *follower) leave(run *runs.Run) {
	if f.view != nil {
		f.view.Leave(run)
	}
}

// logger is plain unless that would write across the view.
func (f *follower) logger(plain *slog.Logger) *slog.Logger {
	if f.view == nil {
		return plain
	}
	return slog.New(slog.NewTextHandler(f.view, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// follow returns nil once the run has ended or is paused.
func (f *follower) follow(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	var explaining sync.WaitGroup
	defer explaining.Wait()
	defer cancel()
	if f.view != nil {
		defer f.view.Start(ctx, c)()
	}
	explaining.Go(func() { f.explainSilence(ctx, c) })
	if f.asker != nil {
		defer f.asker.start(ctx, c)()
	}
	if over, err := f.atRest(ctx, c); over || err != nil {
		return err
	}
	for e, err := range c.Events(ctx, f.run, f.seq.Load()) {
		if err != nil {
			// A run that is set aside shows as paused, with no event to say so.
			if run, _ := c.Outline(ctx, f.run); run != nil && run.Status == runs.Paused {
				return nil
			}
			return err
		}
		if f.track(e); f.view != nil {
			f.view.See(e)
		}
		if f.print(e); f.asker != nil {
			f.asker.see(e)
		}
		if over, err := f.atRest(ctx, c); over || err != nil {
			return err
		}
	}
	return nil
}

// atRest reports whether a pause has ended the wait.
func (f *follower) atRest(ctx context.Context, c *client.Client) (bool, error) {
	if !f.paused || f.settle && len(f.running) > 0 {
		return false, nil
	}
	// The pause may be an old one, with its resume still to be read.
	run, err := c.Outline(ctx, f.run)
	if err != nil {
		return false, err
	}
	f.paused = run.Status == runs.Paused
	return f.paused, nil
}

func (f *follower) track(e *ledger.Event) {
	f.seq.Store(e.Seq)
	switch e.Type {
	case ledger.RunPaused, ledger.RunResumed:
		f.paused = e.Type == ledger.RunPaused
	case ledger.StepStarted, ledger.ReviewStarted:
		if f.running[e.Step] == nil {
			f.running[e.Step] = map[string]bool{}
		}
		f.running[e.Step][e.Review] = true
	case ledger.StepFailed, ledger.StepCancelled:
		delete(f.running, e.Step)
	case ledger.ReportStale, ledger.ModelCalled, ledger.ToolCalled, ledger.CheckpointSaved, ledger.StepTold:
	default:
		if delete(f.running[e.Step], e.Review); len(f.running[e.Step]) == 0 {
			delete(f.running, e.Step)
		}
	}
}

var progressWords = map[ledger.Type]string{
	ledger.RunSubmitted: "submitted", ledger.RunPaused: "paused", ledger.RunResumed: "resumed",
	ledger.StepExpanded: "fans out", ledger.StepStarted: "started", ledger.StepSentBack: "sent back",
	ledger.StepSucceeded: "succeeded", ledger.StepFailed: "failed", ledger.StepSkipped: "skipped",
	ledger.StepBlocked: "blocked", ledger.StepCancelled: "cancelled", ledger.MilestoneReached: "milestone",
	ledger.AttemptFailed: "error", ledger.AttemptLost: "lost", ledger.AttemptReleased: "handed back",
	ledger.RetryScheduled: "will retry", ledger.ReviewStarted: "started", ledger.ReviewApproved: "approved",
	ledger.ReviewRejected: "rejected", ledger.QuestionAsked: "asks", ledger.QuestionAnswered: "answered",
	ledger.QuestionPassed: "asks", ledger.ChildStarted: "delegates", ledger.ChildEnded: "collects", ledger.ChildRefused: "error",
	ledger.ToolCalled: "tool", ledger.StepTold: "told",
}

func (f *follower) print(e *ledger.Event) {
	word, shown := progressWords[e.Type]
	// The view has no lasting place for these two, so they go above it.
	if !shown || e.Type != ledger.MilestoneReached && e.Type != ledger.QuestionAnswered && f.drawing() {
		return
	}
	who := subject(e)
	if who == "" {
		who = "run " + e.Run
	}
	line := progressLine(e.Time, word, who)
	if text := cli.Line(detail(e), 200); text != "" {
		line += ": " + text
	}
	if (e.Type == ledger.QuestionAsked && e.Data.Role == "" || e.Type == ledger.QuestionPassed) && f.asker == nil {
		line += fmt.Sprintf("\n%22s%s", "", howToSettle(e.Data.Question, runs.QuestionKind(e.Data.Kind)))
	}
	f.say(line)
}

func progressLine(at time.Time, word, text string) string {
	return fmt.Sprintf("%s  %-11s %s", at.Local().Format(time.TimeOnly), word, cli.Printable(text))
}

func (f *follower) say(line string) {
	switch {
	case f.view != nil:
		fmt.Fprintln(f.view, line)
	case f.asker != nil:
		f.asker.print(line)
	default:
		fmt.Fprintln(os.Stderr, line)
	}
}

// explainSilence says what is holding the run up whenever no event has come for
// a while. The ledger can't, since nothing is happening.
func (f *follower) explainSilence(ctx context.Context, c *client.Client) {
	const soonest, latest = 2 * time.Second, 30 * time.Second
	var said map[string]bool
	for wait, seq := soonest, f.seq.Load(); sleep.For(ctx, wait); wait = min(2*wait, latest) {
		if now := f.seq.Load(); now != seq || f.drawing() {
			wait, seq = soonest/2, now
			continue
		}
		run, err := c.Run(ctx, f.run)
		if err != nil {
			continue
		}
		holdups := map[string]bool{}
		for _, step := range run.Steps {
			if strings.HasPrefix(step.WaitingFor, "its items") {
				continue // they say it themselves
			}
			word, holdup := "running", step.Doing
			if strings.Contains(step.WaitingFor, "no executor serves") || strings.Contains(step.WaitingFor, "a person's reply") {
				word, holdup = "waiting", step.WaitingFor
			}
			if holdup != "" && !holdups[holdup] && !said[holdup] {
				f.say(progressLine(time.Now(), word, step.ID+": "+cli.Line(holdup, 200)))
			}
			holdups[holdup] = true
		}
		said = holdups
	}
}

func howToSettle(id string, kind runs.QuestionKind) string {
	if kind == runs.KindApproval {
		return fmt.Sprintf("orchestrator approve %s, or orchestrator reject %[1]s --note TEXT", id)
	}
	return fmt.Sprintf("orchestrator answer %s VALUE", id)
}
