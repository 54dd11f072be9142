package ledger

import "time"

// Trigger is what started a run of a stored plan.
type Trigger struct {
	Plan     string      `json:"plan"`
	Revision int         `json:"revision"`
	Kind     TriggerKind `json:"kind"`
	// Time is a schedule's instant.
	Time time.Time `json:"time,omitzero"`
	// Delivery is the id that a webhook's sender gave, if any.
	Delivery string `json:"delivery,omitempty"`
}

// TriggerKind says which sort of trigger.
type TriggerKind string

// The kinds of trigger.
const (
	ByHand     TriggerKind = "manual" // `plan start`
	BySchedule TriggerKind = "schedule"
	ByWebhook  TriggerKind = "webhook"
)
