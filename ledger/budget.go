package ledger

// Budget counts setbacks of one kind against what a step allows. Budgets are
// the retry ledger: they change only by folding events, so
// no restart or change of executor gives a step more tries.
type Budget struct {
	Allowed int `json:"allowed"`
	Spent   int `json:"spent"`
}

// Spend counts one setback.
func (b *Budget) Spend() { b.Spent++ }

// Refund takes back setbacks that have been made up for.
func (b *Budget) Refund(n int) { b.Spent -= n }

// Left is how many more setbacks the step can survive.
func (b Budget) Left() int { return max(0, b.Allowed-b.Spent) }

// Overdrawn reports whether there has been one setback too many.
func (b Budget) Overdrawn() bool { return b.Spent > b.Allowed }
