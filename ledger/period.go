package ledger

import (
	"slices"
	"time"
)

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

// SpentEvery is the length of time that one Spent covers.
const SpentEvery = 15 * time.Minute

// Span returns the beginning of the period that holds a time, and that of the next. A day whose
// midnight the clocks skip, or repeat, begins when its date first shows.
func (p Period) Span(at time.Time, zone *time.Location) (from, until time.Time) {
	of := func(t time.Time) [3]int {
		year, month, day := t.In(zone).Date()
		switch p {
		case Week:
			year, day = t.In(zone).ISOWeek()
			month = 0
		case Month:
			day = 0
		case Day:
		}
		return [3]int{year, int(month), day}
	}
	from = at.UTC().Truncate(SpentEvery)
	until, present := from, of(from)
	for of(from.Add(-SpentEvery)) == present {
		from = from.Add(-SpentEvery)
	}
	for of(until) == present {
		until = until.Add(SpentEvery)
	}
	return from, until
}

// AddSpent adds an amount, which may be below zero, to a list that is in order of time.
func AddSpent(list []Spent, s Spent) []Spent {
	s.At = s.At.UTC().Truncate(SpentEvery)
	i, found := slices.BinarySearchFunc(list, s.At, func(s Spent, at time.Time) int { return s.At.Compare(at) })
	if !found {
		return slices.Insert(list, i, s)
	}
	list[i].Amount = list[i].Plus(s.Amount)
	return list
}

// SpentSince adds up a list from a time on.
func SpentSince(list []Spent, from time.Time) (total Amount) {
	for _, s := range list {
		if !s.At.Before(from) {
			total = total.Plus(s.Amount)
		}
	}
	return total
}

// RecentSpent returns the part of a list that any period which holds a time may cover.
func RecentSpent(list []Spent, now time.Time) []Spent {
	const longestPeriod = 32 * 24 * time.Hour
	for len(list) > 0 && now.Sub(list[0].At) > longestPeriod {
		list = list[1:]
	}
	return list
}

// LabelDigests returns labels as Spending has them.
func LabelDigests(labels map[string]string) (digests []string) {
	for name, value := range labels {
		digests = append(digests, Digest([]byte(name + "=" + value))[:16])
	}
	slices.Sort(digests)
	return digests
}
