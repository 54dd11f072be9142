package show

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/runs"
)

// Headline sums a run up, with the count of its steps by status if it has them.
func Headline(run *runs.Run) string {
	text := "Run " + run.ID
	if run.Name != "" {
		text += " (" + cli.Line(run.Name, 200) + ")"
	}
	switch run.Status {
	case runs.Running:
		text += " is running"
	case runs.Paused:
		text += " is paused: " + run.Reason
	default:
		text += fmt.Sprintf(" %s after %s", strings.Replace(string(run.Status), "cancelled", "was cancelled", 1), Elapsed(run.Created, run.Ended))
	}
	if run.Status == runs.Failed {
		text += ": " + cli.Line(run.Error, 300)
	}
	if counts := CountSteps(run.Steps); counts != "" {
		text += "\nSteps: " + counts
	}
	if used := spend(run.Usage); used != "" {
		text += strings.TrimSuffix("\nUsage: "+used+"; "+limits(run.Limits), "; ")
	}
	if run.RetryOf != "" {
		reused := len(slices.DeleteFunc(slices.Clone(run.Steps), func(s runs.Step) bool { return !s.Reused }))
		text += fmt.Sprintf("\nA retry of run %s, with %s reused", run.RetryOf, Plural(reused, "step"))
	}
	if p := run.Parent; p != nil {
		text += fmt.Sprintf("\nParent: step %s of run %s", p.Step, p.Run)
	}
	return cli.Printable(text)
}

// StatusLine prints a run's headline.
func StatusLine(w io.Writer, run *runs.Run) { fmt.Fprintln(w, Headline(run)) }

// Failures explains the first few failed steps of a failed run, each with the end of its log.
func Failures(ctx context.Context, c *client.Client, run *runs.Run) (texts []string, err error) {
	const shown = 5
	tolerated := "[" // begins the ids of the items whose step succeeded in spite of them
	for i, step := range run.Steps {
		// A step with items says no more than they do.
		hasItems := i+1 < len(run.Steps) && run.Steps[i+1].ID == step.ID+"[0]"
		if hasItems && step.Status == runs.Succeeded {
			tolerated = step.ID + "["
		}
		if run.Status != runs.Failed || step.Status != runs.Failed || hasItems || strings.HasPrefix(step.ID, tolerated) || len(texts) == shown {
			continue
		}
		logs, err := c.Logs(ctx, run.ID, step.ID)
		if err != nil {
			return nil, err
		}
		text := fmt.Sprintf("\nStep %s failed: %s", step.ID, step.Error)
		// An earlier attempt's log would explain the wrong failure.
		if n := len(logs); n > 0 && logs[n-1].Text != "" && (logs[n-1].Review != "" || logs[n-1].Attempt == step.Attempts) {
			tail, _ := Tail(logs[n-1].Text, 15)
			text += fmt.Sprintf("\n%s\nWhole log: orchestrator logs %s %s", tail, run.ID, ShellWord(step.ID))
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// CountSteps gives the number of steps with each status, in the order in which the statuses first appear.
func CountSteps(steps []runs.Step) string {
	counts := map[runs.Status]int{}
	var order []runs.Status
	for _, step := range steps {
		if counts[step.Status] == 0 {
			order = append(order, step.Status)
		}
		counts[step.Status]++
	}
	parts := make([]string, len(order))
	for i, status := range order {
		parts[i] = fmt.Sprintf("%d %s", counts[status], status)
	}
	return strings.Join(parts, ", ")
}
