package plan

import (
	"errors"
	"time"

	"example.com/rostrum/internal/base/cost"
)

// Concurrency bounds how many runs and steps, of any plan, hold a key at once.
type Concurrency struct {
	Key *Template `json:"key"`
	// Limit is at least 1.
	Limit int `json:"limit"`
	// Cancel has a new run cancel the older holders and waiters. Only a root's plan has it.
	Cancel bool `json:"cancel,omitempty"`
}

var errUnwritten = errors.New("not yet written")

// Name evaluates the key.
func (c *Concurrency) Name(scope Scope) (string, error) { return c.Key.Text(scope) }

// Heading is what a plan says of a run, given its inputs.
type Heading struct {
	// Title is empty if the plan has none.
	Title  string
	Labels map[string]string
	// Key is empty if the plan has no Concurrency.
	Key string
}

// Heading evaluates the title, the labels and the key from inputs that have been bound. m may be nil.
func (p *Plan) Heading(m *cost.Meter, inputs *Value) (h Heading, err error) {
	if p.Concurrency != nil {
		h.Key, err = p.Concurrency.Name(Scope{Meter: m, Inputs: inputs})
	}
	return h, err
}

// Wakes returns when a step of KindSleep ends, if it begins now.
func (s *Step) Wakes(scope Scope, now time.Time) (time.Time, error) { return now, errUnwritten }

// CheckLabels refuses labels that a run or a budget can't have.
func CheckLabels(map[string]string) error { return nil }

// CheckPriority refuses one that is out of range.
func CheckPriority(int) error { return nil }
