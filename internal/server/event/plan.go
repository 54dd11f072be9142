package event

import (
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Revision is one of a stored plan. Snapshots keep its JSON.
type Revision struct {
	Name   string `json:"name"`
	Number int    `json:"number"`
	// These are blobs: the stored forms of the plan and of its triggers, if it has any, and the text that they were read from.
	Plan     *ledger.Value `json:"plan"`
	Triggers *ledger.Value `json:"triggers,omitempty"`
	Source   *ledger.Value `json:"source"`

	Webhook *ledger.Webhook `json:"webhook,omitempty"`
	// Schedules counts those that PlanScheduled goes on to list.
	Schedules int `json:"schedules,omitempty"`
}

// Blobs returns those that it has.
func (r Revision) Blobs() []*ledger.Value {
	if r.Triggers == nil {
		return []*ledger.Value{r.Plan, r.Source}
	}
	return []*ledger.Value{r.Plan, r.Source, r.Triggers}
}

// Size is that of its stored forms.
func (r Revision) Size() int {
	if r.Triggers == nil {
		return r.Plan.Size
	}
	return r.Plan.Size + r.Triggers.Size
}

// Same reports whether two are the same plan, in whatever layout.
func (r Revision) Same(other Revision) bool {
	if r.Triggers == nil || other.Triggers == nil {
		return r.Plan.SHA256 == other.Plan.SHA256 && r.Triggers == other.Triggers
	}
	return r.Plan.SHA256 == other.Plan.SHA256 && r.Triggers.SHA256 == other.Triggers.SHA256
}

// PlanApplied stores a revision.
func PlanApplied(actor string, r Revision) Event {
	return by(actor, ledger.PlanApplied, ledger.Data{
		Name: r.Name, Revision: r.Number, Plan: r.Plan, Triggers: r.Triggers, Source: r.Source, Webhook: r.Webhook, Count: r.Schedules,
	})
}

// PlanScheduled lists the next of a new revision's schedules.
func PlanScheduled(name string, schedules []ledger.Schedule) Event {
	return by("", ledger.PlanScheduled, ledger.Data{Name: name, Schedules: schedules})
}

// PlanEnabled starts a plan's triggers.
func PlanEnabled(actor, name string) Event {
	return by(actor, ledger.PlanEnabled, ledger.Data{Name: name})
}

// PlanDisabled stops them.
func PlanDisabled(actor, name string) Event {
	return by(actor, ledger.PlanDisabled, ledger.Data{Name: name})
}

// PlanRemoved forgets a plan.
func PlanRemoved(actor, name string) Event {
	return by(actor, ledger.PlanRemoved, ledger.Data{Name: name})
}

// TriggerFired says what came of an instant or a delivery, or of several in a row. schedule counts from 1, and is 0 for the webhook.
func TriggerFired(name string, revision, schedule int, f runs.Firing) Event {
	return by("", ledger.TriggerFired, ledger.Data{
		Name: name, Trigger: &ledger.Trigger{Plan: name, Revision: revision, Kind: f.Kind, Time: f.Time}, Schedule: schedule,
		Outcome: string(f.Outcome), Run: f.Run, Reason: f.Reason, Count: f.Count,
	})
}
