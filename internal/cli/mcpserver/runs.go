package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/silence"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/runs"
)

const (
	runParameter = `"run": {"type": "string", "minLength": 1, "description": "A run's id, a unique prefix of it, or @latest"}`
	defaultWait  = 30 * time.Second
	// A short run is seen to end soon, and a long one costs little to wait for.
	firstPoll, slowestPoll = 50 * time.Millisecond, time.Second
)

func (s *server) addRunTools() {
	add(s, tool{
		name: "wait_run", required: []string{"run"},
		description: "Wait until a run ends, pauses or has an open question, or the time is up. Returns the run as get_run does, " +
			"with `returned_because`: ended, paused, question, no_server or timeout. After a timeout the run goes on: call this again.",
		parameters: runParameter + `,
			"seconds": {"type": "number", "minimum": 0, "maximum": 600, "description": "The longest to wait. Default 30; keep it under your limit for a tool call"},
			"ignore_questions": {"type": "array", "items": {"type": "string"}, "description": "Ids of questions that you have passed on to the user, and that shouldn't end the wait"}`,
	}, s.wait)
	addConnected(s, tool{
		name: "get_run", required: []string{"run"},
		description: "Get a run's status, usage, output if it is small, open questions and steps, each with its error or what it is waiting for. " +
			"Of a large run it lists the steps that most need attention, and counts all in `step_counts`.",
		parameters: runParameter + `,
			"offset": {"type": "integer", "minimum": 0, "description": "List the steps in plan order instead, from this position; go on from next_offset"}`,
	}, getRun)
	addConnected(s, tool{
		name: "cancel_run", required: []string{"run"}, changes: true,
		description: "Cancel a run, which can't be undone, or only one of its steps, which then counts as failed.",
		parameters:  runParameter + `, "step": {"type": "string", "minLength": 1, "description": "A step, or an item such as audit[2]. Leave it out for the whole run"}`,
	}, cancelRun)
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
	v.Error, v.Reason = shortLine(v.Error), shortLine(v.Reason)
	shortenLabels(v.Labels)
	if slices.ContainsFunc(run.Steps, func(s runs.Step) bool { return s.Wait.Kind == runs.WaitSignal }) {
		v.Notes = append(v.Notes, "A step waits for a signal, which whatever it waits for should send. send_signal can too.")
	}
	if size := max(len(v.Output), v.OutputBytes); size > pageBytes {
		v.Notes = append(v.Notes, fmt.Sprintf("The output is left out, as it has %d bytes: read it with get_output.", size))
		v.Output = nil
	}
	if run.Status == runs.Queued {
		v.Notes = append(v.Notes, "The run is queued, and starts by itself once it gets its concurrency key.")
	}
	if run.Status == runs.Paused {
		v.Notes = append(v.Notes, "The run is paused until a person gives `orchestrator resume "+run.ID+"`.")
	}
	for i := range run.Steps {
		step := &run.Steps[i]
		step.Error, step.WaitingFor, step.Doing = shortLine(step.Error), shortLine(step.WaitingFor), shortLine(step.Doing)
		step.Children = step.Children[max(0, len(step.Children)-20):]
		v.StepCounts[step.Status]++
	}
	v.Steps = firstPage(run.Steps)
	if len(v.Steps) < len(run.Steps) {
		v.Steps = firstPage(slices.SortedStableFunc(slices.Values(run.Steps), func(a, b runs.Step) int {
			return slices.Index(urgency, a.Status) - slices.Index(urgency, b.Status)
		}))
	}
	return v
}

// undriven reports whether a run is unfinished, and no process is carrying it on.
func (c Connection) undriven(run *runs.Run) bool {
	root := run.ID
	if run.Parent != nil {
		root = run.Parent.Root
	}
	return c.NoServer && !run.Status.Ended() && !slices.Contains(c.LocalRuns, root)
}

// describe gives a run with its questions, and its steps from offset if there is
// one. Questions that the caller knows come last, so that they crowd out no new one.
func describe(ctx context.Context, c Connection, id string, offset *int, known []string) (*runView, error) {
	run, err := c.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	open, err := c.ListQuestions(ctx, client.QuestionOptions{Run: run.ID, Limit: len(known) + pageQuestions})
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
	v, asked := viewOf(run), questionsView(append(fresh, old...), max(run.OpenQuestions, len(open)))
	v.Questions, v.Notes = asked.Questions, append(v.Notes, asked.Notes...)
	if offset != nil {
		v.Steps = firstPage(run.Steps[min(*offset, len(run.Steps)):])
		v.NextOffset = nextOffset(*offset, len(v.Steps), len(run.Steps))
	}
	if c.undriven(run) {
		v.Notes = append(v.Notes, noServer)
	}
	return v, nil
}

func getRun(ctx context.Context, c Connection, a struct {
	Run    string
	Offset *int
}) (any, error) {
	return describe(ctx, c, a.Run, a.Offset, nil)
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
	wait := func(c Connection) (any, error) {
		for poll := firstPoll; ; poll = min(2*poll, slowestPoll) {
			reason, err := a.reasonToReturn(ctx, c)
			if err != nil {
				return nil, err
			}
			if reason == "" && time.Now().Before(deadline) {
				sleep.For(ctx, min(poll, time.Until(deadline))) // the next poll reports a cancellation
				continue
			}
			v, err := describe(ctx, c, a.Run, nil, a.Ignore)
			switch {
			case err != nil:
				return nil, err
			case v.Status.Ended():
				reason = "ended"
			case reason == "":
				reason = "timeout"
			}
			v.ReturnedBecause = reason
			return v, nil
		}
	}
	for { // a frozen server may thaw in time
		if v, err := s.Call(ctx, true, wait); !errors.Is(err, silence.ErrSilent) || time.Until(deadline) < silence.Limit {
			return v, err
		}
	}
}

// reasonToReturn is empty while the wait should go on. It replaces a.Run by the run's id, since @latest may change.
func (a *waitArguments) reasonToReturn(ctx context.Context, c Connection) (string, error) {
	run, err := c.Outline(ctx, a.Run)
	if err != nil {
		return "", err
	}
	a.Run = run.ID
	switch {
	case run.Status.Ended():
		return "ended", nil
	case c.undriven(run):
		return "no_server", nil
	case run.Status == runs.Paused:
		return "paused", nil
	case run.OpenQuestions == 0:
		return "", nil
	}
	open, err := c.ListQuestions(ctx, client.QuestionOptions{Run: run.ID, Limit: len(a.Ignore) + 1})
	if slices.ContainsFunc(open, func(q runs.Question) bool { return !slices.Contains(a.Ignore, q.ID) }) {
		return "question", nil
	}
	return "", err
}

func cancelRun(ctx context.Context, c Connection, a struct{ Run, Step string }) (any, error) {
	var run *runs.Run
	var err error
	if a.Step == "" {
		run, err = c.Cancel(ctx, a.Run)
	} else {
		run, err = c.CancelStep(ctx, a.Run, a.Step)
	}
	if err != nil {
		return nil, err
	}
	return viewOf(run), nil
}
