package tui

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/questions"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Follower shows a run's progress: in the live view, or where that can't be
// drawn, a line an event.
type Follower struct {
	run string
	// waitForAttempts says to go on following a paused run until its running attempts have ended.
	waitForAttempts bool

	seq     atomic.Uint64
	paused  bool
	running map[string]map[string]bool // reviews, or "" for the step's own attempt, by step
	// At most one of these is set.
	view       *view
	linePrompt *linePrompt
}

// NewFollower returns a follower of the run with that id.
func NewFollower(run string, waitForAttempts bool) *Follower {
	f := &Follower{run: run, waitForAttempts: waitForAttempts, running: map[string]map[string]bool{}, view: newView(run)}
	if f.view == nil {
		f.linePrompt = newLinePrompt(run)
	}
	return f
}

func (f *Follower) drawing() bool { return f.view != nil && f.view.drawing() }

// Leave prints the view's last frame: of run, or if that is nil, as it last was.
func (f *Follower) Leave(run *runs.Run) {
	if f.view != nil {
		f.view.leave(run)
	}
}

// Logger returns plain, unless that would write across the view.
func (f *Follower) Logger(plain *slog.Logger) *slog.Logger {
	if f.view == nil {
		return plain
	}
	return slog.New(slog.NewTextHandler(f.view, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// Note prints a line at once, above the view if there is one.
func (f *Follower) Note(text string) {
	if f.view == nil {
		show.Note("%s", text)
		return
	}
	fmt.Fprintln(f.view, cli.Printable(text))
}

// Follow returns nil once the run has ended or is paused.
func (f *Follower) Follow(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { f.explainSilence(ctx, c) })
	if f.view != nil {
		snapshots := make(chan *snapshot)
		background.Go(func() { f.view.poller.poll(ctx, c, snapshots) })
		background.Go(func() { f.view.draw(ctx, c, snapshots) })
	}
	if f.linePrompt != nil {
		background.Go(func() { f.linePrompt.askAll(ctx, c) })
	}
	if over, err := f.pausedAndQuiet(ctx, c); over || err != nil {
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
		f.track(e)
		if f.view != nil {
			f.view.poller.see(e)
		}
		f.print(e)
		if f.linePrompt != nil {
			f.linePrompt.see(e)
		}
		if over, err := f.pausedAndQuiet(ctx, c); over || err != nil {
			return err
		}
	}
	return nil
}

// pausedAndQuiet reports whether the run is paused, and there is nothing more to wait for.
func (f *Follower) pausedAndQuiet(ctx context.Context, c *client.Client) (bool, error) {
	if !f.paused || f.waitForAttempts && len(f.running) > 0 {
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

func (f *Follower) track(e *ledger.Event) {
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
	case ledger.ReportStale, ledger.ModelCalled, ledger.ToolCalled, ledger.CheckpointSaved, ledger.StepTold,
		ledger.UsageReserved, ledger.UsageReleased, ledger.UsageLate:
		// These come while an attempt goes on. Any other event about its task means that it is over.
	default:
		delete(f.running[e.Step], e.Review)
		if len(f.running[e.Step]) == 0 {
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
	ledger.ToolCalled: "tool", ledger.StepTold: "told", ledger.StepSleeping: "sleeps", ledger.SignalAwaited: "waits",
	ledger.SignalReceived: "signalled", ledger.KeyAwaited: "needs key", ledger.KeyTaken: "has key",
}

func (f *Follower) print(e *ledger.Event) {
	word, shown := progressWords[e.Type]
	// The view has no lasting place for milestones and answers, so only those are printed above it.
	if !shown || e.Type != ledger.MilestoneReached && e.Type != ledger.QuestionAnswered && f.drawing() {
		return
	}
	if e.Type == ledger.AttemptReleased && !e.Data.Due.IsZero() {
		word = "deferred"
	}
	line := progressLine(e.Time, word, cmp.Or(show.Subject(e), "run "+e.Run))
	if text := cli.Line(show.Detail(e), 200); text != "" {
		line += ": " + text
	}
	if (e.Type == ledger.QuestionAsked && e.Data.Role == "" || e.Type == ledger.QuestionPassed) && f.linePrompt == nil {
		line += fmt.Sprintf("\n%22s%s", "", questions.HowToReply(e.Data.Question, runs.QuestionKind(e.Data.Kind)))
	}
	if e.Type == ledger.SignalAwaited {
		line += fmt.Sprintf("\n%22s%s", "", cli.Printable(show.HowToSignal(e.Run, e.Data.Name)))
	}
	f.say(line)
}

func progressLine(at time.Time, word, text string) string {
	return fmt.Sprintf("%s  %-11s %s", at.Local().Format(time.TimeOnly), word, cli.Printable(text))
}

func (f *Follower) say(line string) {
	switch {
	case f.view != nil:
		fmt.Fprintln(f.view, line)
	case f.linePrompt != nil:
		f.linePrompt.print(line)
	default:
		fmt.Fprintln(os.Stderr, line)
	}
}

// explainSilence says what is holding the run up whenever no event has come for
// a while. The ledger can't, since nothing is happening.
func (f *Follower) explainSilence(ctx context.Context, c *client.Client) {
	const soonest, latest = 2 * time.Second, 30 * time.Second
	var said map[string]bool
	poller := client.Poller{Run: f.run}
	for wait, seq := soonest, f.seq.Load(); sleep.For(ctx, wait); wait = min(2*wait, latest) {
		if now := f.seq.Load(); now != seq || f.drawing() {
			wait, seq = soonest/2, now
			continue
		}
		run, err := poller.Poll(ctx, c)
		if err != nil {
			continue
		}
		open, _ := firstQuestions(ctx, c, run) // without them, a question may be mentioned twice
		holdups := map[string]bool{}
		if run.Status == runs.Queued {
			if holdups[run.Reason] = true; !said[run.Reason] {
				f.say(progressLine(time.Now(), "queued", "run "+run.ID+": "+cli.Line(run.Reason, 200)))
			}
		}
		for _, step := range run.Steps {
			if step.Wait.Kind == runs.WaitItems {
				continue // the items have lines of their own
			}
			// A step's own question has had its line already, but no event of this run tells of a child's.
			childAsks := step.Wait.Kind == runs.WaitPerson && len(step.Children) > 0 &&
				!slices.ContainsFunc(open, func(q runs.Question) bool { return q.Run == run.ID && q.Step == step.ID })
			// Nor does any tell of a provider that another run's task has met.
			delayed := step.Wait.Kind == runs.WaitProvider && step.Status != runs.Waiting
			// Nor of who has a key, nor of what a child waits for outside.
			outside := step.Wait.Kind == runs.WaitKey && run.Status != runs.Queued ||
				len(step.Children) > 0 && slices.Contains([]runs.WaitKind{runs.WaitSleep, runs.WaitSignal, runs.WaitBudget}, step.Wait.Kind)
			word, holdup := "running", step.Doing
			if step.Wait.Kind == runs.WaitUnserved || childAsks || delayed || outside {
				word, holdup = "waiting", step.WaitingFor
			}
			if holdup != "" && !holdups[holdup] && !said[holdup] {
				line := progressLine(time.Now(), word, step.ID+": "+cli.Line(holdup, 200))
				for _, command := range show.SignalHints(&runs.Run{ID: run.ID, Steps: []runs.Step{step}}) {
					line += fmt.Sprintf("\n%22s%s", "", cli.Printable(command))
				}
				f.say(line)
			}
			holdups[holdup] = true
		}
		said = holdups
	}
}

// trySend drops v if c is full.
func trySend[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}
