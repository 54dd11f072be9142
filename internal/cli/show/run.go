package show

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/ledger"
	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

// Headline sums a run up, with the count of its steps by status if it has them.
func Headline(run *runs.Run) string {
	text := "Run " + run.ID
	if title := Title(run); title != "" {
		text += " (" + cli.Line(title, 300) + ")"
	}
	switch run.Status {
	case runs.Running:
		text += " is running"
	case runs.Paused, runs.Queued:
		text += " is " + string(run.Status) + ": " + run.Reason
	default:
		text += fmt.Sprintf(" %s after %s", strings.Replace(string(run.Status), "cancelled", "was cancelled", 1), Elapsed(run.Created, run.Ended))
	}
	if run.Status.Ended() && run.Error != "" {
		text += ": " + cli.Line(run.Error, 300)
	}
	if counts := CountSteps(run.Steps); counts != "" {
		text += "\nSteps: " + counts
	}
	if used := spend(run.Usage); used != "" {
		text += strings.TrimSuffix("\nUsage: "+used+"; "+limits(run.Limits), "; ")
	}
	text += origin(run)
	if run.RetryOf != "" {
		text += "\nA retry of run " + run.RetryOf
		if len(run.Steps) > 0 {
			reused := len(slices.DeleteFunc(slices.Clone(run.Steps), func(s runs.Step) bool { return !s.Reused }))
			text += ", with " + Plural(reused, "step") + " reused"
		}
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
		var last runs.Log
		for last, err = range c.ReadLogs(ctx, run.ID, step.ID, 0) {
			if err != nil {
				return nil, err
			}
		}
		text := fmt.Sprintf("\nStep %s failed: %s", step.ID, step.Error)
		// An earlier attempt's log would explain the wrong failure.
		if last.Text != "" && (last.Review != "" || last.Attempt == step.Attempts) {
			tail, _ := Tail(last.Text, 15)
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

// Subject names the step or review that an event is about.
func Subject(e *ledger.Event) string {
	name := e.Step
	if e.Review != "" {
		name += " review " + e.Review
	}
	if e.Consult {
		name += " question"
	}
	return name
}

// Detail says in words what an event's type leaves out.
func Detail(e *ledger.Event) string {
	d := &e.Data
	var parts []string
	used := spend(d.Usage)
	switch e.Type {
	case ledger.RunSubmitted:
		parts = append([]string{d.Name}, submitted(d)...)
		if d.Parent != nil {
			parts = append(parts, fmt.Sprintf("for step %s of run %s", d.Parent.Step, d.Parent.Run))
		}
		if d.RetryOf != "" {
			parts = append(parts, "a retry of run "+d.RetryOf)
		}
	case ledger.RunInherited, ledger.ModelCalled:
		parts = []string{d.Name}
	case ledger.RunResumed:
		parts = []string{limits(runs.Limits{Tokens: d.Tokens, USD: d.USD})}
	case ledger.UsageReserved:
		parts = []string{amount(d.Amount(), "$%.4f") + " for model " + d.Name}
	case ledger.UsageLate:
		parts = []string{strings.TrimSuffix(fmt.Sprintf("attempt %d in run %s", e.Attempt, d.Child), " in run "), d.Name}
		if replaced := amount(d.Amount(), "$%.4f"); replaced != "" {
			used = cmp.Or(spend(d.Usage.Plus(d.Amount().Usage())), "nothing") + ", in place of " + replaced
		}
	case ledger.ToolCalled:
		parts = []string{d.Name + ": " + d.Outcome}
	case ledger.StepSleeping, ledger.SignalAwaited, ledger.SignalReceived, ledger.SignalTaken, ledger.KeyAwaited, ledger.KeyTaken:
		parts = []string{waitDetail(e)}
	case ledger.StepTold:
		parts = []string{preview(d.Text)}
	case ledger.ChildStarted:
		parts = []string{"run " + d.Child + ", of " + Plural(d.Count, "step")}
	case ledger.ChildEnded:
		parts = []string{"run " + d.Child + " " + d.Outcome}
	case ledger.SystemTakeover:
		parts = []string{d.Name + ", with key " + d.PublicKey}
	case ledger.TokenCreated, ledger.TokenRevoked:
		parts = []string{d.Name, strings.Join(slices.Concat(d.Scopes, d.Roles), ", ")}
	case ledger.NotificationQueued, ledger.NotificationSettled:
		parts = []string{d.Name + ": " + d.Kind + d.Outcome}
	case ledger.SystemPruneStarted, ledger.SystemPruned, ledger.SystemRestored:
		parts = []string{Plural(d.Count+len(d.Runs), "run"), d.Note}
	case ledger.BudgetSet, ledger.BudgetRemoved, ledger.BudgetReached, ledger.SpendingCounted:
		parts = []string{budgetDetail(e)}
	case ledger.PlanApplied, ledger.PlanScheduled, ledger.PlanEnabled, ledger.PlanDisabled, ledger.PlanRemoved, ledger.TriggerFired:
		parts = []string{planDetail(e)}
	case ledger.RunSealed:
		parts = []string{"by key " + d.PublicKey}
	case ledger.StepExpanded:
		parts = []string{Plural(d.Count, "item")}
	case ledger.StepAssigned, ledger.ReviewAssigned, ledger.ConsultAssigned:
		parts = []string{"to role " + d.Role}
	case ledger.StepStarted, ledger.ReviewStarted, ledger.ConsultStarted:
		parts = []string{fmt.Sprintf("attempt %d on %s", e.Attempt, e.Executor)}
	case ledger.RetryScheduled:
		parts = []string{fmt.Sprintf("attempt %d in %s", e.Attempt, Duration(d.Due.Sub(e.Time)))}
	case ledger.AttemptFailed, ledger.AttemptLost, ledger.AttemptReleased, ledger.ReportStale:
		parts = []string{strings.TrimSuffix(fmt.Sprintf("attempt %d: %s", e.Attempt, cmp.Or(d.Error, d.Reason)), ": ")}
		if d.Kind == string(runs.WaitBudget) {
			parts[0] = fmt.Sprintf("attempt %d, to wait for budget %s", e.Attempt, budgetDetail(e))
		} else if !d.Due.IsZero() {
			parts[0] = fmt.Sprintf("attempt %d, until the next try in %s: %s", e.Attempt, Duration(d.Due.Sub(e.Time)), d.Reason)
		}
		if e.Type == ledger.AttemptLost && used != "" {
			used = "the " + amount(d.Usage.Amount(), "$%.4f") + " that it had reserved count as spent"
		}
	case ledger.StepProposed:
		parts = []string{fmt.Sprintf("for review, round %d", e.Round)}
	case ledger.StepSentBack:
		parts = []string{fmt.Sprintf("for rework after round %d", e.Round)}
	case ledger.ReviewApproved, ledger.ReviewRejected:
		parts = []string{findings(d.Findings)}
	case ledger.QuestionAsked, ledger.QuestionPassed:
		parts = []string{d.Question + ": " + preview(d.Text)}
		if d.Role != "" {
			parts = append(parts, "to role "+d.Role+" first")
		}
	case ledger.QuestionAnswered:
		parts = []string{d.Question + ": " + answerGiven(d), d.Note}
	default:
		parts = []string{cmp.Or(d.Error, d.Reason, d.Note)}
	}
	if d.Reused != "" {
		parts = append(parts, "reused from run "+d.Reused)
	}
	if d.Commit != "" {
		parts = append(parts, fmt.Sprintf("commit %.12s", d.Commit))
	}
	parts = append(parts, used)
	if by := "by " + e.Actor; e.Actor != "" && !strings.Contains(parts[0], by) {
		parts = append(parts, by)
	}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "; ")
}

// answerGiven puts an approval's true or false into words.
func answerGiven(d *ledger.Data) string {
	text := preview(d.Answer)
	if d.Kind != string(runs.KindApproval) {
		return text
	}
	return cmp.Or(map[string]string{"true": "approved", "false": "rejected"}[text], text)
}

func preview(v *ledger.Value) string {
	switch {
	case v == nil:
		return ""
	case v.IsBlob():
		return fmt.Sprintf("(%d bytes, blob %.12s)", v.Size, v.SHA256)
	case v.InParts():
		return fmt.Sprintf("(%d bytes, in parts)", v.Size)
	}
	return jsonv.Text(v.JSON)
}

func findings(v *ledger.Value) string {
	var list []reviews.Finding
	if v == nil || json.Unmarshal(v.JSON, &list) != nil {
		return preview(v)
	}
	texts := make([]string, len(list))
	for i, f := range list {
		texts[i] = f.Text
	}
	return strings.Join(texts, "; ")
}
