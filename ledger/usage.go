package ledger

import (
	"errors"
	"math"
	"time"
)

// Usage is what model calls consumed.
type Usage struct {
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	USD          float64 `json:"usd"`
	// Unpriced says that some tokens had no known price, so USD is too low.
	Unpriced bool `json:"unpriced,omitempty"`
}

// Plus returns the sum of u and v.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.InputTokens + v.InputTokens, u.OutputTokens + v.OutputTokens, u.USD + v.USD, u.Unpriced || v.Unpriced}
}

// Amount is u in the units of a run's limits.
func (u Usage) Amount() Amount { return Amount{u.InputTokens + u.OutputTokens, u.USD} }

// Check refuses figures that would lower or overflow a run's total.
func (u Usage) Check() error {
	const most = 1e12
	if min(u.InputTokens, u.OutputTokens) < 0 || u.USD < 0 {
		return errors.New("usage can't be negative")
	}
	if max(u.InputTokens, u.OutputTokens) > most || u.USD > most || math.IsNaN(u.USD) {
		return errors.New("usage is out of range")
	}
	return nil
}

// Amount is so many tokens, in and out together, and so many dollars.
type Amount struct {
	Tokens int64   `json:"tokens,omitempty"`
	USD    float64 `json:"usd,omitempty"`
}

// Plus returns the sum of a and b.
func (a Amount) Plus(b Amount) Amount { return Amount{a.Tokens + b.Tokens, a.USD + b.USD} }

// Minus returns what is left of a without b.
func (a Amount) Minus(b Amount) Amount { return Amount{a.Tokens - b.Tokens, a.USD - b.USD} }

// Usage is a as if it had been spent. Its tokens count as output, since most of a reservation is for the reply.
func (a Amount) Usage() Usage { return Usage{OutputTokens: a.Tokens, USD: a.USD} }

// Reservation is an amount that is set aside for one call. An attempt numbers its own from 1.
type Reservation struct {
	Number int `json:"number"`
	Amount
}

// Unsettled is an attempt that ended without its executor's report, in a run that has
// since been sealed. What it reports later is counted by the run above.
type Unsettled struct {
	Run      string `json:"run"`
	Attempt  int    `json:"attempt"`
	Executor string `json:"executor"`
	Claim    string `json:"claim"`
	// Records is the number of its last record that has been counted.
	Records      int           `json:"records,omitempty"`
	Reservations []Reservation `json:"reservations,omitempty"`
	// Lost says that its reservations have been counted as spent.
	Lost bool `json:"lost,omitempty"`
	// LostAt is when, if it had any.
	LostAt time.Time `json:"lost_at,omitzero"`
}
