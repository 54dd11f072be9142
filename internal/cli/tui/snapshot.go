package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// urgency decides which rows get the room, when not all of them fit.
type urgency int

const (
	asking urgency = iota
	failed
	stuck
	active
	next
	later
	done
)

// row is a step, or an item that stands out from its fan-out.
type row struct {
	*runs.Step
	urgency urgency
	place   int // among the rows
	item    bool
	items   tally
	spent   ledger.Usage // with its items
	// question is what it asks of a person, and setback why its latest attempt failed.
	question, setback string
}

// snapshot is a run at one moment. All the work that grows with the run is done
// in making it, so that a frame costs only as much as it shows.
type snapshot struct {
	run       *runs.Run
	questions []runs.Question
	// rows are the most urgent first.
	rows []*row
	// steps counts the items of a fan-out in its place, and listed counts the rows.
	steps, listed      tally
	idWidth, roleWidth int
}

func newSnapshot(run *runs.Run, questions []runs.Question, place map[string]int, setbacks map[string]string) *snapshot {
	s := &snapshot{run: run, questions: questions, steps: tally{}, listed: tally{}}
	asked := map[string]string{} // by step, or by child run
	for _, q := range slices.Backward(questions) {
		if q.Run == run.ID {
			asked[q.Step] = q.Text
		} else {
			asked["/"+q.Run] = q.Text
		}
	}
	const mostItems = 5 // of one fan-out and one urgency
	var step *row
	var shown [done + 1]int
	for i := range run.Steps {
		r := &row{Step: &run.Steps[i], question: asked[run.Steps[i].ID], setback: setbacks[run.Steps[i].ID]}
		if n := len(r.Children); n > 0 {
			r.question = cmp.Or(r.question, asked["/"+r.Children[n-1]])
		}
		r.urgency, r.spent = r.weigh(), r.Usage
		s.steps[r.Status]++
		s.idWidth, s.roleWidth = max(s.idWidth, len(r.ID)), max(s.roleWidth, len(r.Role))
		if step == nil || !strings.HasPrefix(r.ID, step.ID+"[") {
			step, r.place, shown = r, place[r.ID], [done + 1]int{}
			s.rows = append(s.rows, r)
			continue
		}
		if step.items == nil {
			step.items = tally{}
			s.steps[step.Status]--
		}
		step.items[r.Status]++
		step.spent = step.spent.Plus(r.Usage)
		s.idWidth = max(s.idWidth, len(itemIndent+r.ID))
		if r.item, r.place = true, step.place; r.standsOut() && shown[r.urgency] < mostItems {
			shown[r.urgency]++
			s.rows = append(s.rows, r)
			step.urgency = min(step.urgency, r.urgency)
		} else if r.urgency == stuck { // and so are the rest, which one line says as well as many
			step.urgency, step.setback = min(step.urgency, stuck), r.WaitingFor
		}
	}
	slices.SortStableFunc(s.rows, func(a, b *row) int { return a.place - b.place })
	for i, r := range s.rows {
		r.place = i
		s.listed[r.Status]++
	}
	slices.SortFunc(s.rows, func(a, b *row) int {
		if a.urgency == done && b.urgency == done {
			return b.place - a.place // the end of the plan says more than its start
		}
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), a.place-b.place)
	})
	return s
}

func (r *row) weigh() urgency {
	switch {
	case r.Status == runs.Failed:
		return failed
	case r.Status == runs.Succeeded, r.Status == runs.Skipped:
		return done
	case r.Status.Ended():
		return later
	case strings.HasPrefix(r.WaitingFor, "its items"): // whose own rows say what holds them up
		return active
	case r.question != "", strings.Contains(r.WaitingFor, "a person's reply"):
		return asking
	case strings.Contains(r.WaitingFor, "no executor serves"):
		return stuck
	case r.Status == runs.Queued:
		return next
	case r.Status == runs.Pending:
		return later
	}
	return active
}

// standsOut reports whether an item deserves a row. One that is over in a moment would only flicker.
func (r *row) standsOut() bool {
	return r.urgency < stuck || r.urgency == active && time.Since(r.Started) > 3*time.Second
}

// pick returns at most n rows, in dependency order.
func (s *snapshot) pick(n int) []*row {
	from := func(u urgency) int {
		i, _ := slices.BinarySearchFunc(s.rows, u, func(r *row, u urgency) int { return cmp.Compare(r.urgency, u) })
		return i
	}
	// A wall of trouble must not hide the work that goes on, which keeps a third of the room.
	trouble, working := from(active), from(next)-from(active)
	first := min(trouble, n-min(working, n/3))
	picked := slices.Concat(s.rows[:first], s.rows[trouble:min(len(s.rows), trouble+n-first)])
	slices.SortFunc(picked, func(a, b *row) int { return a.place - b.place })
	return picked
}

// tally counts steps by status.
type tally map[runs.Status]int

var statuses = []runs.Status{
	runs.Failed, runs.Running, runs.Reviewing, runs.Waiting, runs.Queued, runs.Pending,
	runs.Blocked, runs.Cancelled, runs.Skipped, runs.Succeeded,
}

func (t tally) progress() (ended, all int) {
	for status, n := range t {
		if all += n; status.Ended() {
			ended += n
		}
	}
	return ended, all
}
