package ledger_test

import (
	"testing"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

func TestAPeriodFollowsItsZonesCalendar(t *testing.T) {
	for _, c := range []struct {
		why             string
		per             ledger.Period
		zone            string
		at, from, until string
	}{
		{"midnight begins a day", ledger.Day, "", "2030-01-02T00:00", "2030-01-02T00:00", "2030-01-03T00:00"},
		{"a week begins on Monday, whatever the year", ledger.Week, "", "2027-01-03T23:59", "2026-12-28T00:00", "2027-01-04T00:00"},
		{"a leap month", ledger.Month, "Asia/Kathmandu", "2028-02-29T18:14", "2028-01-31T18:15", "2028-02-29T18:15"},
		{"a day of 23 hours", ledger.Day, "Europe/Berlin", "2027-03-28T12:00", "2027-03-27T23:00", "2027-03-28T22:00"},
		{"a day of 24 and a half", ledger.Day, "Australia/Lord_Howe", "2027-04-04T00:00", "2027-04-03T13:00", "2027-04-04T13:30"},
		{"a midnight that is skipped", ledger.Day, "America/Santiago", "2024-09-08T12:00", "2024-09-08T04:00", "2024-09-09T03:00"},
		{"a midnight that is repeated", ledger.Day, "America/Havana", "2024-11-03T04:30", "2024-11-03T04:00", "2024-11-04T05:00"},
	} {
		const layout = "2006-01-02T15:04"
		from, until := c.per.Span(expect.Must(time.Parse(layout, c.at)), expect.Must(calendar.Zone(c.zone)))
		if from.Format(layout) != c.from || until.Format(layout) != c.until {
			t.Errorf("%s: got %v to %v, want %s to %s", c.why, from, until, c.from, c.until)
		}
	}
}
