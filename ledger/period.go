package ledger

import "time"

// PeriodBudget caps what some runs spend in each day, week or month.
type PeriodBudget struct {
	Name string `json:"name"`
	Per  Period `json:"per"`
	// Zone is the IANA name of the one whose midnights begin the periods. Empty is UTC.
	Zone string `json:"zone,omitempty"`
	// USD and Tokens are the caps. Zero is none.
	USD    float64 `json:"usd"`
	Tokens int64   `json:"tokens"`
	// Labels pick the runs that have them all.
	Labels map[string]string `json:"labels,omitempty"`
}

// Period is a day, a week from Monday, or a month.
type Period string

// The periods.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

// Spent is what was spent in the quarter of an hour that begins at a time. Every zone's midnight begins one.
type Spent struct {
	At time.Time `json:"at"`
	Amount
}

// Spending is what runs with the same labels have spent.
type Spending struct {
	// Labels has a digest of each, sorted. They may come from a run's inputs, which a prune must leave no trace of.
	Labels []string `json:"labels,omitempty"`
	Spent  []Spent  `json:"spent"`
}
