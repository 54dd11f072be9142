package gateway

import (
	"cmp"
	"slices"
	"time"
)

// burstTime is how close together requests come that a program has sent at once. It also
// covers the time that it takes to notice that one has dropped the call which it is sending again.
const burstTime = 50 * time.Millisecond

// order is a stored form: a request's place among those that are equal to it, which is all that tells them apart.
// Within a burst they arrive in any order, but a client takes up its connections in the order of its calls.
type order struct {
	Attempt int `json:"attempt"`
	// Burst is the Number of the first of its burst, and Connection counts those that the gateway has accepted.
	Burst      int `json:"burst"`
	Connection int `json:"connection"`
	Number     int `json:"number"`
}

func (o order) compare(other order) int {
	return cmp.Or(o.Attempt-other.Attempt, o.Burst-other.Burst, o.Connection-other.Connection, o.Number-other.Number)
}

// asking is a request, as far as finding its reply goes.
type asking struct {
	key string
	order
	// during has the Functions that were running when it came.
	during []string
	found  *reply
}

// burst is equal requests that have come together, none of which has been answered.
type burst struct {
	number  int
	began   time.Time
	waiting []*asking
}

// find returns the reply that is waiting for a request, if one is. The caller must call release.
func (a *Attempt) find(q *asking) *reply {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests++
	b := a.bursts[q.key]
	if b == nil || time.Since(b.began) > burstTime {
		b = &burst{number: a.requests, began: time.Now()}
		a.bursts[q.key] = b
	}
	q.Attempt, q.Burst, q.Number = a.task.Attempt, b.number, a.requests
	if !contested(a.replies[q.key]) {
		return a.take(q)
	}
	b.waiting = append(b.waiting, q)
	a.mu.Unlock()
	time.Sleep(burstTime)
	a.mu.Lock()
	slices.SortFunc(b.waiting, func(x, y *asking) int { return x.compare(y.order) })
	for _, each := range b.waiting {
		each.found = a.take(each)
	}
	b.waiting = nil
	return q.found
}

// contested reports whether a moment may change which of them a request gets: whether the next
// recordings are of one burst, or a call is under way whose reader may be leaving.
func contested(equal []*reply) bool {
	if len(equal) > 1 && equal[0].recording != nil && equal[1].recording != nil {
		if x, y := equal[0].recording, equal[1].recording; x.Attempt == y.Attempt && x.Burst == y.Burst {
			return true
		}
	}
	return slices.ContainsFunc(equal, (*reply).awaited)
}

// take returns the first reply that suits the request, and that nobody is reading. It needs the lock.
func (a *Attempt) take(q *asking) *reply {
	for _, least := range []fit{fits, mayFit} {
		for _, r := range a.replies[q.key] {
			if r.recording == nil && r.take() {
				return r
			}
			if r.recording != nil && r.recording.fit(a.functions, q.during) >= least && r.take() {
				a.logf("[model %s: the reply is an earlier attempt's, and costs nothing]", r.recording.Model)
				return r
			}
		}
	}
	return nil
}

// release ends a request. A reply that didn't reach its program is kept, for when the request comes again.
func (a *Attempt) release(q *asking, r *reply, delivered bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.bursts, q.key)
	if delivered {
		a.forget(q.key, r)
	} else if r != nil {
		r.leave()
	}
}

// forget needs the lock.
func (a *Attempt) forget(key string, r *reply) {
	if a.replies[key] = slices.DeleteFunc(a.replies[key], func(other *reply) bool { return other == r }); len(a.replies[key]) == 0 {
		delete(a.replies, key)
	}
}
