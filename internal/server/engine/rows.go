package engine

import (
	"container/list"
	"slices"
	"sort"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// shown is what lets a run be read at the cost of what is asked for, or has changed.
type shown struct {
	folded   uint64    // events
	claimed  list.List // the tasks that are running
	awaiting list.List // those that wait for a child
	layout   *Layout   // nil until its rows are read
	inbox    Inbox     // of the run and its descendants
}

// Events counts those that have been folded.
func (r *Run) Events() uint64 { return r.folded }

// Span is the events after one sequence, up to and including another.
type Span struct{ After, End uint64 }

// A run's rows are cut into at most maxPages pages, so that their tags fit in a URL.
const minPageSize, maxPages = 16, 256

// Layout numbers a run's rows in plan order, and cuts them into pages. A step that fans
// out later has no items in it, so rows that are read at different times still fit together.
type Layout struct {
	Count, PageSize int

	fans       []fanPlace // in plan order
	versions   []uint64   // by page
	conditions conditions
}

// fanPlace is a step that has items, and the number of its own row.
type fanPlace struct{ step, row, items int }

// conditions are all that a row's view depends on, but for what calls changed.
type conditions struct {
	paused, ending, admitting, driven, queued bool
	served                                    string
	keys                                      uint64 // their changes, if a row may name a holder
}

// Layout returns the layout of a run's rows, and a number for each page that grows whenever
// one of its rows may have changed. It costs the same for any run, unless a step has fanned out.
func (e *Engine) Layout(r *Run) (_ *Layout, versions []uint64) {
	if r.broken != nil {
		return &Layout{PageSize: minPageSize}, nil
	}
	if r.layout == nil || r.layout.Count != r.rows {
		l := &Layout{PageSize: max(minPageSize, r.rows/maxPages+1)}
		for i := range r.steps {
			items := len(r.steps[i].items())
			if items > 0 {
				l.fans = append(l.fans, fanPlace{i, l.Count, items})
			}
			l.Count += 1 + items
		}
		l.versions = make([]uint64, (l.Count+l.PageSize-1)/l.PageSize)
		r.layout = l
	}
	e.noteConditions(r)
	return r.layout, slices.Clone(r.layout.versions)
}

func (e *Engine) noteConditions(r *Run) {
	if r.status.Ended() {
		return
	}
	now := conditions{r.status == runs.Paused, r.ending(), r.admits() && r.fresh.Len()+r.continuing.Len() > 0, e.cfg.Drives(r.Root()), r.awaitsKey(), e.scheduler.Served(), 0}
	if r.parkedBy[awaitingKey] > 0 {
		now.keys = e.keys.changes
	}
	if l := r.layout; l.conditions != now {
		l.conditions = now
		for i := range l.versions {
			l.versions[i]++
		}
	}
}

// AppendRows appends the rows of a layout from one number up to another, as they are now.
func (e *Engine) AppendRows(steps []runs.Step, r *Run, l *Layout, from, to int) ([]runs.Step, error) {
	err := r.guard(func() error {
		e.noteConditions(r)
		for n := from; n < min(to, l.Count); n++ {
			steps = append(steps, e.viewRow(r.rowAt(l.place(n))))
		}
		return nil
	})
	return steps, err
}

// place returns the step and the item that have a number.
func (l *Layout) place(n int) (step, item int) {
	i := sort.Search(len(l.fans), func(i int) bool { return l.fans[i].row > n })
	if i == 0 {
		return n, 0
	}
	f := l.fans[i-1]
	if n <= f.row+f.items {
		return f.step, n - f.row
	}
	return f.step + n - f.row - f.items, 0
}

// number is the opposite of place.
func (l *Layout) number(step, item int) int {
	i := sort.Search(len(l.fans), func(i int) bool { return l.fans[i].step >= step })
	if i == 0 {
		return step + item
	}
	f := l.fans[i-1]
	return f.row + f.items + step - f.step + item
}

// changed must be called whenever a row's view may have changed. That of a step tells of its items.
func (w *row) changed() {
	if l := w.run.layout; l != nil && l.Count == w.run.rows {
		l.versions[l.number(w.step, w.item)/l.PageSize]++
		l.versions[l.number(w.step, 0)/l.PageSize]++
	}
}

// changedBelow is changed for the rows that wait for r, since they say what holds it up.
func (r *Run) changedBelow() {
	for t := r.parentTask; t != nil; t = t.row.run.parentTask {
		t.row.changed()
	}
}

// folded notes an event that has been applied to the row.
func (w *row) folded(e *ledger.Event) {
	r := w.run
	w.changed()
	if r.layout != nil && w.parent == nil && endings[e.Type] != "" {
		for _, i := range r.plan.Graph().Dependents(w.step) {
			r.steps[i].changed()
		}
	}
	for ; w != nil && e.Data.Log != nil; w = w.parent {
		if w.logs.End == 0 {
			w.logs.After = r.folded - 1
		}
		w.logs.End = r.folded
	}
}

// attempts yields the running tasks of a row and its items, in the order in which they started.
func (w *row) attempts(yield func(*task) bool) {
	for place := w.run.claimed.Front(); place != nil; place = place.Next() {
		if t := place.Value.(*task); (t.row == w || t.row.parent == w) && !yield(t) {
			return
		}
	}
}
