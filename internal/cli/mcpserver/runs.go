package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/runs"
)

const (
	runParameter = `"run": {"type": "string", "minLength": 1, "description": "A run's id, a unique prefix of it, or @latest"}`
	defaultWait  = 30 * time.Second
	// A short run is seen to end soon, and a long one costs little to wait for.
	firstPoll, slowestPoll = 50 * time.Millisecond, time.Second
)

func (s *server) addRunTools(serving context.Context) {
	add(serving, s, tool{
		name: "wait_run", required: []string{"run"},
		description: "Wait until a run ends, pauses or has an open question, or the time is up. Returns the run as get_run does, " +
			"with `returned_because`: ended, paused, question, no_server or timeout. After a timeout the run goes on: call this again.",
		parameters: runParameter + `,
			"seconds": {"type": "number", "minimum": 0, "maximum": 600, "description": "The longest to wait. Default 30; keep it under your limit for a tool call"},
			"ignore_questions": {"type": "array", "items": {"type": "string"}, "description": "Ids of questions that you have passed on to the user, and that shouldn't end the wait"}`,
	}, s.wait)
	add(serving, s, tool{
		name: "get_run", required: []string{"run"},
		description: "Get a run's status, usage, output if it is small, open questions and steps, each with its error or what it is waiting for. " +
			"Of a large run it lists the steps that most need attention, and counts all in `step_counts`.",
		parameters: runParameter + `,
			"offset": {"type": "integer", "minimum": 0, "description": "List the steps in plan order instead, from this position; go on from next_offset"}`,
	}, s.status)
	add(serving, s, tool{
		name: "cancel_run", required: []string{"run"}, changes: true,
		description: "Cancel a run, which can't be undone, or only one of its steps, which then counts as failed.",
		parameters:  runParameter + `, "step": {"type": "string", "minLength": 1, "description": "A step, or an item such as audit[2]. Leave it out for the whole run"}`,
	}, s.cancel)
}

// runView is a run cut down to size, with what its reader should know.
type runView struct {
	runs.Run
	StepCounts      map[runs.Status]int `json:"step_counts,omitempty"`
	NextOffset      int                 `json:"next_offset,omitempty"`
	Questions       []runs.Question     `json:"questions,omitempty"`
	ReturnedBecause string              `json:"returned_because,omitempty"`
	Notes           []string            `json:"notes,omitempty"`
}

// urgency orders steps when not all can be shown.
var urgency = []runs.Status{
	runs.Failed, runs.Waiting, runs.Reviewing, runs.Running, runs.Queued,
	runs.Cancelled, runs.Blocked, runs.Pending, runs.Succeeded, runs.Skipped,
}

func viewOf(run *runs.Run) *runView {
	v := &runView{Run: *run, StepCounts: map[runs.Status]int{}}
	v.Error, v.Reason = line(v.Error), line(v.Reason)
	if len(v.Output) > pageBytes {
		v.Notes = append(v.Notes, fmt.Sprintf("The output is left out, as it has %d bytes: read it with get_output.", len(v.Output)))
		v.Output = nil
	}
	if run.Status == runs.Paused {
		v.Notes = append(v.Notes, "The run is paused until a person gives `orchestrator resume "+run.ID+"`.")
	}
	for i := range run.Steps {
		step := &run.Steps[i]
		step.Error, step.WaitingFor, step.Doing = line(step.Error), line(step.WaitingFor), line(step.Doing)
		step.Children = step.Children[max(0, len(step.Children)-20):]
		v.StepCounts[step.Status]++
	}
	if v.Steps = fitting(run.Steps); len(v.Steps) < len(run.Steps) {
		v.Steps = fitting(slices.SortedStableFunc(slices.Values(run.Steps), func(a, b runs.Step) int {
			return slices.Index(urgency, a.Status) - slices.Index(urgency, b.Status)
		}))
	}
	return v
}

// idle reports whether nothing is there to carry a run on.
func (l Link) idle(run *runs.Run) bool {
	return l.NoServer && !run.Status.Ended() && run.ID != l.LocalRun && (run.Parent == nil || run.Parent.Root != l.LocalRun)
}

// describe gives a run with its questions, and its steps from offset if there is
// one. Questions that the caller knows come last, so that they crowd out no new one.
func describe(ctx context.Context, l Link, id string, offset *int, known []string) (*runView, error) {
	run, err := l.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	open, err := l.Questions(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	var fresh, old []runs.Question
	for _, q := range open {
		if slices.Contains(known, q.ID) {
			old = append(old, q)
		} else {
			fresh = append(fresh, q)
		}
	}
	v, asked := viewOf(run), questionsView(append(fresh, old...))
	v.Questions, v.Notes = asked.Questions, append(v.Notes, asked.Notes...)
	if offset != nil {
		v.Steps = fitting(run.Steps[min(*offset, len(run.Steps)):])
		v.NextOffset = nextOffset(*offset, len(v.Steps), len(run.Steps))
	}
	if l.idle(run) {
		v.Notes = append(v.Notes, noServer)
	}
	return v, nil
}

func (s *server) status(ctx context.Context, a struct {
	Run    string
	Offset *int
}) (any, error) {
	return s.reach(ctx, true, func(l Link) (any, error) { return describe(ctx, l, a.Run, a.Offset, nil) })
}

type waitArguments struct {
	Run     string
	Seconds *float64
	Ignore  []string `json:"ignore_questions"`
}

// wait polls, because a child run's questions are not among its parent's events.
func (s *server) wait(ctx context.Context, a waitArguments) (any, error) {
	deadline := time.Now().Add(defaultWait)
	if a.Seconds != nil {
		deadline = time.Now().Add(time.Duration(*a.Seconds * float64(time.Second)))
	}
	return s.reach(ctx, true, func(l Link) (any, error) {
		for poll := firstPoll; ; poll = min(2*poll, slowestPoll) {
			because, err := a.over(ctx, l)
			if err != nil {
				return nil, err
			}
			if because == "" && time.Now().Before(deadline) {
				sleep.For(ctx, min(poll, time.Until(deadline))) // the next poll reports a cancellation
				continue
			}
			v, err := describe(ctx, l, a.Run, nil, a.Ignore)
			switch {
			case err != nil:
				return nil, err
			case v.Status.Ended():
				because = "ended"
			case because == "":
				because = "timeout"
			}
			v.ReturnedBecause = because
			return v, nil
		}
	})
}

// over says why there is no use in waiting on, if that is so. It pins the run, which @latest wouldn't.
func (a *waitArguments) over(ctx context.Context, l Link) (string, error) {
	run, err := l.Outline(ctx, a.Run)
	if err != nil {
		return "", err
	}
	switch a.Run = run.ID; {
	case run.Status.Ended():
		return "ended", nil
	case l.idle(run):
		return "no_server", nil
	case run.Status == runs.Paused:
		return "paused", nil
	}
	open, err := l.Questions(ctx, run.ID)
	if slices.ContainsFunc(open, func(q runs.Question) bool { return !slices.Contains(a.Ignore, q.ID) }) {
		return "question", nil
	}
	return "", err
}

func (s *server) cancel(ctx context.Context, a struct{ Run, Step string }) (any, error) {
	return s.reach(ctx, false, func(l Link) (any, error) {
		var run *runs.Run
		var err error
		if a.Step == "" {
			run, err = l.Cancel(ctx, a.Run)
		} else {
			run, err = l.CancelStep(ctx, a.Run, a.Step)
		}
		if err != nil {
			return nil, err
		}
		return viewOf(run), nil
	})
}
