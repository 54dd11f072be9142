// Package cost counts work, so that it can be bounded without a clock. A unit is
// about 100 ns of one core, and the same work always counts the same.
package cost

import (
	"math"
	"sync/atomic"
)

// Copy is the cost of copying or hashing so many bytes.
func Copy(bytes int) int { return bytes / 64 }

// Scan is the cost of checking, quoting or splitting so many bytes of JSON.
func Scan(bytes int) int { return bytes / 12 }

// Parse is the cost of decoding so many bytes of JSON into Go values.
func Parse(bytes int) int { return bytes / 2 }

// Meter counts the work of one Try, on one goroutine. A nil Meter has no limit.
type Meter struct {
	limit, used int
	over        bool
}

// Try runs f, and stops it at the Spend that passes the limit. It returns what was spent before that.
func Try(limit int, f func(*Meter)) (used int, finished bool) {
	m := &Meter{limit: limit}
	defer func() {
		if p := recover(); p != nil && p != any(m) {
			panic(p)
		}
		used, finished = m.used, !m.over
	}()
	f(m)
	return
}

// Spend comes before the work that it counts. Past the limit it doesn't return, but unwinds
// to Try, so it must not be called with shared state half changed, as inside a sync.Once.
func (m *Meter) Spend(units int) {
	if m == nil {
		return
	}
	if m.over = m.over || units > m.Left(); m.over {
		panic(m)
	}
	m.used += units
}

// Left is what may still be spent.
func (m *Meter) Left() int {
	if m == nil {
		return math.MaxInt
	}
	return m.limit - m.used
}

// Long is the cost of work that can't be counted, and may take a good part of a second.
const Long = 2_000_000

// Once is a result that is worked out at its first use, and paid for only then. Goroutines that
// ask at the same time each work it out, so that none waits for another's unmetered work.
type Once[T any] struct{ result atomic.Pointer[T] }

// Get returns the result, for which it calls f if there is none yet.
func (o *Once[T]) Get(m *Meter, units int, f func() T) T {
	if result := o.result.Load(); result != nil {
		return *result
	}
	m.Spend(units)
	result := f()
	o.result.CompareAndSwap(nil, &result)
	return *o.result.Load()
}

// Done reports whether there is a result.
func (o *Once[T]) Done() bool { return o.result.Load() != nil }
