package show

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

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
	switch e.Type {
	case ledger.RunSubmitted:
		parts = []string{d.Name}
		if d.Parent != nil {
			parts = append(parts, fmt.Sprintf("for step %s of run %s", d.Parent.Step, d.Parent.Run))
		}
		if d.RetryOf != "" {
			parts = append(parts, "a retry of run "+d.RetryOf)
		}
	case ledger.RunInherited:
		parts = []string{d.Name}
	case ledger.RunResumed:
		parts = []string{limits(runs.Limits{Tokens: d.Tokens, USD: d.USD})}
	case ledger.ModelCalled:
		parts = []string{d.Name}
	case ledger.ToolCalled:
		parts = []string{d.Name + ": " + d.Outcome}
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
	parts = append(parts, spend(d.Usage))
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
