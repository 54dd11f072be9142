package engine

// list is a first-in, first-out line that a task can leave from anywhere in
// constant time. A task is in at most one.
type list struct {
	first, last *task
	len         int
}

type link struct {
	list       *list
	prev, next *task
}

func (l *list) push(t *task) {
	t.unlink()
	t.link = link{list: l, prev: l.last}
	if l.last == nil {
		l.first = t
	} else {
		l.last.link.next = t
	}
	l.last = t
	l.len++
}

func (t *task) unlink() {
	l, prev, next := t.link.list, t.link.prev, t.link.next
	if l == nil {
		return
	}
	if prev == nil {
		l.first = next
	} else {
		prev.link.next = next
	}
	if next == nil {
		l.last = prev
	} else {
		next.link.prev = prev
	}
	l.len--
	t.link = link{}
}

// queue serves retries, reviews and reworks before first attempts, so that a
// wide fan-out finishes items as it goes and not all at its end.
type queue struct{ begun, fresh list }

func (q *queue) push(t *task) {
	if !t.own() || t.attempts > 0 {
		q.begun.push(t)
	} else {
		q.fresh.push(t)
	}
}

func (q *queue) first() *task {
	if q.begun.first != nil {
		return q.begun.first
	}
	return q.fresh.first
}
