package engine

import (
	"fmt"
	"strconv"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// fan is the items of a for_each step.
type fan struct {
	list                  *ledger.Value
	parsedList            cost.Once[*plan.Value]
	rows                  []row
	next                  int // the first item that has not had its turn
	firstOpen             int // the first that has not ended
	open, settled, failed int
}

// itemList is what a for_each gives.
type itemList struct {
	list  *plan.Value
	count int
}

func (d *decision) expand(w *row) {
	l, err := compute(d, &w.work.jobs, forItems, w.listItems)
	if d.failed(&w.work, "", err) {
		return
	}
	if err := d.roomFor(l.count); err != nil {
		d.fail(w, fmt.Sprintf("for_each: %d items %v", l.count, err))
		return
	}
	d.spend(l.count * rowCost)
	d.emit(event.StepExpanded(w.id, l.count, d.recordValue(l.list, d.form())))
	w.fan.parsedList.Get(nil, 0, func() *plan.Value { return l.list })
}

func (w *row) listItems(m *cost.Meter) (l itemList, err error) {
	if l.list, err = w.def.ForEach.Value(w.run.scope(m, w)); err != nil {
		return l, fmt.Errorf("for_each: %w", err)
	}
	if l.count, err = l.list.Len(m); err != nil {
		return l, fmt.Errorf("for_each needs a list, not %w; if a step prints one, give it `output: {type: array}`", err)
	}
	if l.list, err = l.list.Prepare(m, w.run.form()); err != nil {
		return l, fmt.Errorf("for_each: %w", err)
	}
	// A list far past the limit would not fit in memory once split.
	if l.count > 0 && l.count <= plan.MaxSteps {
		l.list.Item(m, 0)
	}
	return l, nil
}

func (w *row) expand(e *ledger.Event) {
	w.work.setState(idle)
	w.stage, w.started = expanded, e.Time
	w.fan = &fan{list: e.Data.Items, rows: make([]row, e.Data.Count)}
	for i := range w.fan.rows {
		item := &w.fan.rows[i]
		item.init(w.run, w.def, w.id+"["+strconv.Itoa(i)+"]", w.step)
		item.item, item.parent, item.inDoubt = i+1, w, w.inDoubt
	}
	w.run.rows += e.Data.Count
	w.startItems()
}

// startItems makes items ready while there is room, and puts the step back on
// the agenda once all have ended.
func (w *row) startItems() {
	f := w.fan
	for ; f.next < len(f.rows) && (w.def.Parallel == 0 || f.open < w.def.Parallel); f.next++ {
		if item := &f.rows[f.next]; item.stage == unready {
			f.open++
			item.makeReady()
		}
	}
	for f.firstOpen < len(f.rows) && f.rows[f.firstOpen].stage == ended {
		f.firstOpen++
	}
	if f.settled == len(f.rows) {
		w.work.setState(onAgenda)
	}
}

// joinedBytes is the longest list of outputs that is stored as a value of its own. A longer one only names its step.
const joinedBytes = 1 << 20

// join ends a step whose items have all ended.
func (d *decision) join(w *row) {
	if w.fan.failed > w.def.Tolerate {
		d.fail(w, w.itemFailures())
		return
	}
	list := &ledger.Value{ItemsOf: w.id, Size: len("[]") + max(0, len(w.fan.rows)-1)}
	for i := range w.fan.rows {
		list.Size += w.fan.rows[i].output.Len()
	}
	d.spend(len(w.fan.rows) / 4)
	if list.Size <= joinedBytes {
		list = d.value(d.load(list))
	}
	d.succeed(w, event.StepSucceeded(event.Report{Task: event.Task{Step: w.id}}, list))
}

func (w *row) itemFailures() string {
	f := w.fan
	text := fmt.Sprintf("%d of %d items failed", f.failed, len(f.rows))
	if w.def.Tolerate > 0 {
		text += fmt.Sprintf(", and it tolerates %d", w.def.Tolerate)
	}
	for i := range f.rows {
		if item := &f.rows[i]; item.unsuccessful() {
			return fmt.Sprintf("%s; %s: %s", text, item.id, item.err)
		}
	}
	return text
}
