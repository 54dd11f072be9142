package runs

import (
	"encoding/json"
	"time"

	"example.com/rostrum/ledger"
)

// StoredPlan is a plan that the orchestrator keeps under its name, and starts when asked or when a trigger fires.
type StoredPlan struct {
	Name     string `json:"name"`
	Revision int    `json:"revision"`
	// Enabled says that its triggers fire.
	Enabled bool `json:"enabled"`
	// Next is when a schedule next fires, or nil if none will.
	Next *time.Time `json:"next"`
	// Applied is when this revision was stored, and By the token that did that.
	Applied time.Time `json:"applied"`
	By      string    `json:"by,omitempty"`

	// A list leaves out the rest.

	Source string `json:"source,omitempty"`
	// Inputs has the schema of each.
	Inputs   map[string]json.RawMessage `json:"inputs,omitempty"`
	Triggers []Trigger                  `json:"triggers,omitempty"`
	// Firings are the latest things that its triggers did, newest first.
	Firings []Firing `json:"firings,omitempty"`
}

// Start asks for a run of a stored plan. Its fields are a Submission's, but for Texts.
type Start struct {
	Inputs Inputs `json:"inputs,omitempty"`
	// Texts are more inputs, as a person would type them. Each is read as text or as JSON, whichever its schema asks for.
	Texts    map[string]string `json:"texts,omitempty"`
	Key      string            `json:"key,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Priority *int              `json:"priority,omitempty"`
}

// Trigger is a schedule or the webhook of a stored plan.
type Trigger struct {
	Kind ledger.TriggerKind `json:"kind"`
	// Text is the schedule, or the webhook's route and scheme, in a few words.
	Text string     `json:"text"`
	Next *time.Time `json:"next,omitempty"`
}

// Firing is what came of a schedule's instant or of a webhook's delivery.
type Firing struct {
	Kind    ledger.TriggerKind `json:"kind"`
	Time    time.Time          `json:"time"`
	Outcome Outcome            `json:"outcome"`
	// Run is the one that it started, and Reason why it started none.
	Run    string `json:"run,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Count, if above 1, is how many in a row came to the same. Time is the last's.
	Count int `json:"count,omitempty"`
}

// Outcome is a Firing's.
type Outcome string

// The outcomes.
const (
	OutcomeStarted Outcome = "started"
	OutcomeSkipped Outcome = "skipped" // by overlap, catch_up or if
	OutcomeRefused Outcome = "refused" // no run could be made of it
)
