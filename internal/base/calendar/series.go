package calendar

import (
	"errors"
	"sort"
	"time"
)

// Series is the instants of a schedule. It never changes, and is safe for concurrent use.
type Series struct {
	next func(after time.Time) time.Time // zero if there is none
}

// Every gives the multiples of a period, counted from the Unix epoch.
func Every(period time.Duration) (Series, error) {
	if period < time.Second {
		return Series{}, errors.New("must be 1s or longer")
	}
	if period%time.Millisecond != 0 {
		return Series{}, errors.New("must be a whole number of milliseconds")
	}
	ms := period.Milliseconds()
	return Series{func(after time.Time) time.Time {
		at := after.UnixMilli()
		return time.UnixMilli(at - (at%ms+ms)%ms + ms)
	}}, nil
}

// Next returns the first instant that is later than after, in UTC. There is none past the year 9999.
func (s Series) Next(after time.Time) (time.Time, bool) {
	t := s.next(after).UTC()
	if t.IsZero() || t.Year() > lastYear {
		return time.Time{}, false
	}
	return t, true
}

// Latest returns the last instant that is later than after, and no later than until.
// It takes a few dozen calls of Next, however many instants there are.
func (s Series) Latest(after, until time.Time) (time.Time, bool) {
	isLast := func(t time.Time) bool {
		next, ok := s.Next(t)
		return !ok || next.After(until)
	}
	first, ok := s.Next(after)
	if !ok || first.After(until) {
		return time.Time{}, false
	}
	if isLast(first) {
		return first, true
	}
	// Instants are at least a second apart, so the last is the only one in the second that this finds.
	second := func(i int) time.Time { return time.Unix(first.Unix()+int64(i), 0) }
	past := sort.Search(int(until.Unix()-first.Unix())+1, func(i int) bool { return isLast(second(i)) })
	return s.Next(second(past - 1))
}
