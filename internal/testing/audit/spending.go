package audit

import (
	"errors"
	"fmt"
	"math"

	"example.com/rostrum/ledger"
)

// account is the reservations of one attempt.
type account struct {
	open map[int]ledger.Amount
	made int
	// lost says that they have been counted as spent.
	lost bool
	// records is the number of the last that has been counted.
	records int
}

func (c *account) sum() (total ledger.Amount) {
	for _, amount := range c.open {
		total = total.Plus(amount)
	}
	return total
}

// Same reports whether two amounts are equal, but for how sums of dollars round.
func Same(a, b ledger.Amount) bool { return a.Tokens == b.Tokens && math.Abs(a.USD-b.USD) < 1e-9 }

func accountKey(e ledger.Event) string {
	if e.Type == ledger.UsageLate && e.Data.Child != "" {
		return fmt.Sprint(e.Data.Child, " ", e.Attempt, " ", e.Data.Claim)
	}
	return fmt.Sprint(TaskOf(e), "#", e.Attempt)
}

func (t *Task) reserve(e ledger.Event) error {
	if t.Claim == "" || e.Attempt != t.Attempts {
		return errors.New("the attempt is not running")
	}
	c := t.account
	fresh := e.Data.Reservation > c.made
	c.open[e.Data.Reservation], c.made = e.Data.Amount(), e.Data.Reservation
	return unless(fresh, "a reservation is made twice")
}

// settle reads a record, late or not.
func (c *account) settle(e ledger.Event) error {
	_, open := c.open[e.Data.Reservation]
	delete(c.open, e.Data.Reservation)
	c.records = e.Data.Count
	return unless(open || e.Data.Reservation == 0, "it settles a reservation that is not open")
}

// close reads the event that ends an attempt, unless that is a cancel.
func (c *account) close(e ledger.Event) error {
	if c.lost = e.Type == ledger.AttemptLost; c.lost {
		return unless(e.Data.Usage.Amount() == c.sum(), "what was reserved is not counted as spent")
	}
	clear(c.open)
	return nil
}

func (a *Run) readLate(e ledger.Event) error {
	c := a.accounts[accountKey(e)]
	if c == nil {
		return errors.New("no such attempt has an account here")
	}
	before, fresh := c.sum(), e.Data.Count == 0 || e.Data.Count > c.records
	var err error
	if e.Data.Count > 0 {
		err = c.settle(e)
	} else {
		clear(c.open)
	}
	var replaced ledger.Amount
	if c.lost {
		replaced = before.Minus(c.sum())
	}
	return errors.Join(err, unless(fresh, "a record is counted twice"), unless(e.Data.Amount() == replaced, "it doesn't replace what was counted for it"))
}

// adopt reads the accounts that a child hands up, and returns what they have reserved.
func (a *Run) adopt(all []ledger.Unsettled) (reserved ledger.Amount) {
	for _, u := range all {
		c := &account{open: map[int]ledger.Amount{}, lost: u.Lost, records: u.Records}
		for _, r := range u.Reservations {
			c.open[r.Number] = r.Amount
		}
		a.accounts[fmt.Sprint(u.Run, " ", u.Attempt, " ", u.Claim)] = c
		if !c.lost {
			reserved = reserved.Plus(c.sum())
		}
	}
	return reserved
}

// Reserving is what the run's own accounts, and those that it has adopted, have set aside and not counted as spent.
func (a *Run) Reserving() (sum ledger.Amount) {
	for _, c := range a.accounts {
		if !c.lost {
			sum = sum.Plus(c.sum())
		}
	}
	return sum
}

// Reserved is what a run and its descendants have set aside, and have not counted as spent.
func (f Forest) Reserved(id string) (sum ledger.Amount) {
	sum = f[id].Reserving()
	for child, l := range f[id].children {
		if l.outcome == "" {
			sum = sum.Plus(f.Reserved(child))
		}
	}
	return sum
}

// Limits are the run's own limits on spending, as they stand.
func (a *Run) Limits() ledger.Amount { return ledger.Amount{Tokens: a.tokens, USD: a.usd} }

// Exceeds reports whether an amount is past either of the limits that the run has.
func (a *Run) Exceeds(amount ledger.Amount) bool {
	return a.tokens > 0 && amount.Tokens > a.tokens || a.usd > 0 && amount.USD > a.usd+1e-9
}

// CheckCap requires that spent plus reserved is within the limits of a run and of those
// above it. That holds between any two commits, if all that is spent is reserved first.
func (f Forest) CheckCap(id string) error {
	a, total := f[id], f.Usage(id).Amount().Plus(f.Reserved(id))
	if a.Exceeds(total) {
		return fmt.Errorf("run %s has spent and reserved %v, past its limits of %v", id, total, a.Limits())
	}
	if a.Parent != nil {
		return f.CheckCap(a.Parent.Run)
	}
	return nil
}
