package ledger

import "time"

// The types of the System ledger's events about stored plans.
const (
	PlanApplied Type = "plan.applied"
	// PlanScheduled follows PlanApplied in its commit, as often as it takes to list the revision's schedules.
	PlanScheduled Type = "plan.scheduled"
	PlanEnabled   Type = "plan.enabled"
	PlanDisabled  Type = "plan.disabled"
	PlanRemoved   Type = "plan.removed"
	TriggerFired  Type = "trigger.fired"
)

// Schedule is all that a timer needs of one of a stored plan's schedules, and how far that has come.
type Schedule struct {
	Timing
	// Overlaps is `overlap: allow`, and NoCatchUp is `catch_up: none`.
	Overlaps  bool `json:"overlaps,omitempty"`
	NoCatchUp bool `json:"no_catch_up,omitempty"`
	// Inputs begins the digest of its inputs, by which the next revision tells it from others.
	Inputs string `json:"inputs,omitempty"`
	// Through is the time up to which no instant can fire any more.
	Through time.Time `json:"through,omitzero"`
	// Run is the last that it started.
	Run string `json:"run,omitempty"`
}

// Timing is when a schedule fires, as its plan says that.
type Timing struct {
	Cron  string `json:"cron,omitempty"`
	Every string `json:"every,omitempty"`
	Zone  string `json:"zone,omitempty"`
}

// Webhook is all that it takes to check a delivery to a stored plan.
type Webhook struct {
	Verify string `json:"verify"`
	// SecretEnv names a variable of the server's.
	SecretEnv string `json:"secret_env"`
}
