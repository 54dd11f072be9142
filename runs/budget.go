package runs

import (
	"time"

	"example.com/rostrum/ledger"
)

// Budget is a cap on what some runs spend in each period, with how this period stands.
type Budget struct {
	ledger.PeriodBudget
	// Spent is since the period began. Reserved is for calls that are under way.
	Spent    Amount `json:"spent"`
	Reserved Amount `json:"reserved"`
	// Resets is when the next period begins.
	Resets time.Time `json:"resets"`
	// Waiting counts the tasks whose calls don't fit in what is left.
	Waiting int `json:"waiting"`
}

// Amount is so many dollars, and so many tokens in and out together.
type Amount struct {
	USD    float64 `json:"usd"`
	Tokens int64   `json:"tokens"`
}
