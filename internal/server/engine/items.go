package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// fan is the items of a for_each step.
type fan struct {
	list                  *ledger.Value
	values                cost.Once[[]json.RawMessage] // of list
	rows                  []row
	next                  int // the first item that has not had its turn
	open, settled, failed int
}

// itemList is what a for_each gives. items is nil for a list that is too long to split.
type itemList struct {
	list  json.RawMessage
	count int
	items []json.RawMessage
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
	d.emit(event.StepExpanded(w.id, l.count, d.value(l.list)))
	w.fan.values.Get(nil, 0, func() []json.RawMessage { return l.items })
}

func (w *row) listItems(m *cost.Meter) (l itemList, err error) {
	if l.list, err = w.def.ForEach.JSON(w.run.scope(m, w)); err != nil {
		return l, fmt.Errorf("for_each: %w", err)
	}
	if l.list[0] != '[' {
		return l, fmt.Errorf("for_each needs a list, not %.100s; if a step prints one, give it `output: {type: array}`", l.list)
	}
	m.Spend(cost.Scan(len(l.list)))
	// Counted first, since a list far past the limit would not fit in memory once split.
	if l.count = jsonv.Len(l.list); l.count <= plan.MaxSteps {
		m.Spend(2 * l.count)
		l.items = make([]json.RawMessage, 0, l.count)
		must(0, json.Unmarshal(l.list, &l.items))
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
	if f.settled == len(f.rows) {
		w.work.setState(onAgenda)
	}
}

// join ends a step whose items have all ended.
func (d *decision) join(w *row) {
	if w.fan.failed > w.def.Tolerate {
		d.fail(w, w.itemFailures())
		return
	}
	list := bytes.NewBufferString("[")
	for i := range w.fan.rows {
		if i > 0 {
			list.WriteByte(',')
		}
		list.Write(d.load(w.fan.rows[i].output))
		if list.Len() >= jsonv.MaxBytes {
			d.fail(w, "the list of its items' outputs is "+jsonv.ErrTooLarge.Error())
			return
		}
	}
	list.WriteByte(']')
	d.succeed(w, event.StepSucceeded(event.Report{Task: event.Task{Step: w.id}}, d.value(list.Bytes())))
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
