package show

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Title falls back on the name, for a server of an earlier release.
func Title(run *runs.Run) string { return cmp.Or(run.Title, run.Name) }

// Labels writes each as K=V.
func Labels(labels map[string]string) string { return strings.Join(runs.LabelTexts(labels), ", ") }

// origin has a line for each of a run's trigger, labels and priority, if it has that.
func origin(run *runs.Run) (text string) {
	if run.Trigger != nil {
		text += "\nStarted " + trigger(run.Trigger)
	}
	if len(run.Labels) > 0 {
		text += "\nLabels: " + cli.Line(Labels(run.Labels), 2000)
	}
	if run.Priority != 0 {
		text += fmt.Sprint("\nPriority: ", run.Priority)
	}
	return text
}

// submitted has the same of a run.submitted, and its title.
func submitted(d *ledger.Data) (parts []string) {
	if d.Title != "" && d.Title != d.Name {
		parts = append(parts, fmt.Sprintf("titled %q", d.Title))
	}
	if d.Trigger != nil {
		parts = append(parts, trigger(d.Trigger))
	}
	if len(d.Labels) > 0 {
		parts = append(parts, "labelled "+Labels(d.Labels))
	}
	if d.Priority != 0 {
		parts = append(parts, fmt.Sprint("with priority ", d.Priority))
	}
	return parts
}

func trigger(t *ledger.Trigger) string {
	text := fmt.Sprintf("from revision %d of stored plan %s", t.Revision, t.Plan)
	switch t.Kind {
	case ledger.BySchedule:
		text += ", on its schedule for " + t.Time.Local().Format(time.DateTime)
	case ledger.ByWebhook:
		text += strings.TrimSuffix(", on a webhook's delivery "+cli.Line(t.Delivery, 100), " ")
	case ledger.ByHand:
	}
	return text
}
