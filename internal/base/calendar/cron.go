package calendar

import (
	"errors"
	"fmt"
	"time"

	cron "github.com/netresearch/go-cron"

	"example.com/rostrum/internal/base/document"
)

// Cron gives the instants of a cron expression in a zone.
//
// A time of day that the clocks skip falls at the end of the gap, and one that they repeat falls
// once, the first time. An expression for every hour follows the clocks through both.
func Cron(expression string, zone *time.Location) (Series, error) {
	spec, err := readCron(expression)
	if err != nil {
		return Series{}, fmt.Errorf("cron %s: %w", document.Quote(expression), err)
	}
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return Series{}, fmt.Errorf("cron %s: %w", document.Quote(expression), errNever)
	}
	c := zonedCron{spec: spec, zone: zone, hourly: spec.Hour == 1<<24-1}
	return Series{c.next}, nil
}

var errNever = errors.New("it would never fire, since none of its months has such a day")

// zonedCron has the library search only in UTC, where no clock changes: the library's own rules
// for those miss a gap of half an hour, or at midnight. What a zone's clocks show is called a
// reading here, and is held as the time in UTC that has the same digits.
type zonedCron struct {
	spec   *cron.SpecSchedule
	zone   *time.Location
	hourly bool
}

func (c zonedCron) next(after time.Time) time.Time {
	after = after.Truncate(time.Second)
	from := after.Add(time.Second)
	var due time.Time
	if !c.hourly {
		due = c.spec.Next(c.highestReading(after))
	}
	for from.Year() <= lastYear {
		offset, end := c.period(from)
		if c.hourly {
			due = c.spec.Next(from.Add(offset - time.Second).UTC())
		}
		if due.IsZero() {
			break
		}
		switch t := due.Add(-offset); {
		case t.Before(from):
			return from // the end of a gap
		case end.IsZero() || t.Before(end):
			return t
		}
		from = end
	}
	return time.Time{}
}

// highestReading is the most that the clocks have shown up to t. Just after they go back, that is more than they show.
func (c zonedCron) highestReading(t time.Time) time.Time {
	now := c.reading(t)
	if start, _ := t.In(c.zone).ZoneBounds(); !start.IsZero() {
		if before := c.reading(start.Add(-time.Second)); before.After(now) {
			return before
		}
	}
	return now
}

func (c zonedCron) reading(t time.Time) time.Time {
	offset, _ := c.period(t)
	return t.Add(offset).UTC()
}

// period returns the zone's offset at t, and a later time before which that holds, or zero for ever.
func (c zonedCron) period(t time.Time) (offset time.Duration, end time.Time) {
	t = t.In(c.zone)
	_, seconds := t.Zone()
	// Where a zone goes by a rule, ZoneBounds ends each year after 365 days, leap years too.
	if _, end = t.ZoneBounds(); !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	return time.Duration(seconds) * time.Second, end
}
