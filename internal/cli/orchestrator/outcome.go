package orchestrator

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/runs"
)

// outcome is what there is to say when the wait for a run is over.
type outcome struct {
	run *runs.Run
	// failures are the first few steps that failed.
	failures []failure
	// rolesFile is the one that a local run was given, and a resume will need.
	rolesFile string
	// checkout says how to get the files of a run that succeeded, if it has any.
	checkout string
}

type failure struct {
	step runs.Step
	log  string
}

func gatherOutcome(ctx context.Context, c *client.Client, id string) (*outcome, error) {
	const shown = 5
	run, err := c.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	o := &outcome{run: run}
	if run.Status == runs.Succeeded {
		o.checkout = checkoutHint(ctx, c, run.ID)
	}
	tolerant := "[" // begins the ids of the items whose step succeeded in spite of them
	for i, step := range run.Steps {
		// A step with items says no more than they do.
		hasItems := i+1 < len(run.Steps) && run.Steps[i+1].ID == step.ID+"[0]"
		if hasItems && step.Status == runs.Succeeded {
			tolerant = step.ID + "["
		}
		if run.Status != runs.Failed || step.Status != runs.Failed || hasItems || strings.HasPrefix(step.ID, tolerant) || len(o.failures) == shown {
			continue
		}
		logs, err := c.Logs(ctx, id, step.ID)
		if err != nil {
			return nil, err
		}
		f := failure{step: step}
		// An earlier attempt's log would explain the wrong failure.
		if n := len(logs); n > 0 && (logs[n-1].Review != "" || logs[n-1].Attempt == step.Attempts) {
			f.log = logs[n-1].Text
		}
		o.failures = append(o.failures, f)
	}
	return o, nil
}

// showOutcome prints the run's output, or why it has none, and returns its exit status.
func (a *app) showOutcome(o *outcome) error {
	run := o.run
	flags := ""
	if o.rolesFile != "" {
		flags = " --roles " + shellWord(o.rolesFile)
	}
	o.explainFailures()
	note("\n%s", headline(run))
	err := a.show(run, func(w io.Writer) {
		if run.Status == runs.Succeeded && string(run.Output) != "null" {
			verbatim(w, jsonv.Text(run.Output))
		}
	})
	switch {
	case err != nil:
		return err
	case run.Status == runs.Paused:
		if !strings.Contains(run.Reason, "orchestrator resume") {
			note("Carry on with: orchestrator resume %s%s", run.ID, flags)
		} else if flags != "" {
			note("Add%s to that command.", flags)
		}
		return cli.Exit{Status: cli.ExitPaused}
	case run.Status != runs.Succeeded:
		note("See every step with: orchestrator status %s\nRedo only what didn't succeed with: orchestrator retry %[1]s%s", run.ID, flags)
		return cli.Exit{Status: cli.ExitFailed}
	}
	for _, step := range slices.Backward(run.Steps) {
		if step.Status == runs.Succeeded && !strings.Contains(step.ID, "[") && string(run.Output) == "null" && !a.json {
			note("See a step's output with: orchestrator output %s %s", run.ID, shellWord(step.ID))
			break
		}
	}
	if o.checkout != "" && !a.json {
		note("%s", o.checkout)
	}
	return nil
}

func (o *outcome) explainFailures() {
	for _, f := range o.failures {
		note("\nStep %s failed: %s", f.step.ID, f.step.Error)
		if f.log != "" {
			note("%s\nWhole log: orchestrator logs %s %s", indent(lastLines(f.log, 15)), o.run.ID, shellWord(f.step.ID))
		}
	}
}

// headline sums a run up, with the count of its steps by status if it has them.
func headline(run *runs.Run) string {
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
		text += fmt.Sprintf(" %s after %s", strings.Replace(string(run.Status), "cancelled", "was cancelled", 1), elapsed(run.Created, run.Ended))
	}
	if run.Status == runs.Failed {
		text += ": " + cli.Line(run.Error, 300)
	}
	if counts := countSteps(run.Steps); counts != "" {
		text += "\nSteps: " + counts
	}
	if used := spend(run.Usage); used != "" {
		text += strings.TrimSuffix("\nUsage: "+used+"; "+limits(run.Limits), "; ")
	}
	if run.RetryOf != "" {
		reused := len(slices.DeleteFunc(slices.Clone(run.Steps), func(s runs.Step) bool { return !s.Reused }))
		text += fmt.Sprintf("\nA retry of run %s, with %s reused", run.RetryOf, plural(reused, "step"))
	}
	if p := run.Parent; p != nil {
		text += fmt.Sprintf("\nParent: step %s of run %s", p.Step, p.Run)
	}
	return text
}

func countSteps(steps []runs.Step) string {
	counts := map[runs.Status]int{}
	var order []runs.Status
	for _, step := range steps {
		if counts[step.Status]++; !slices.Contains(order, step.Status) {
			order = append(order, step.Status)
		}
	}
	parts := make([]string, len(order))
	for i, status := range order {
		parts[i] = fmt.Sprintf("%d %s", counts[status], status)
	}
	return strings.Join(parts, ", ")
}

func lastLines(text string, n int) []string {
	const widest = 2000
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if dropped := len(lines) - n; dropped > 0 {
		lines = append([]string{fmt.Sprintf("(%s before these)", plural(dropped, "line"))}, lines[dropped:]...)
	}
	for i, line := range lines {
		if len(line) > widest {
			lines[i] = "…" + strings.ToValidUTF8(line[len(line)-widest:], "")
		}
	}
	return lines
}

func indent(lines []string) string { return "  | " + strings.Join(lines, "\n  | ") }
