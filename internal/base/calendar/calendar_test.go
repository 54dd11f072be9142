package calendar_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/testing/expect"
)

func at(text string) time.Time { return expect.Must(calendar.ParseTime(text)) }

func cron(expression, zone string) calendar.Series {
	return expect.Must(calendar.Cron(expression, expect.Must(calendar.Zone(zone))))
}

// first writes so many instants to the minute, in UTC.
func first(s calendar.Series, after time.Time, count int) string {
	var times []string
	for t, ok := s.Next(after); ok && len(times) < count; t, ok = s.Next(t) {
		times = append(times, t.Format("2006-01-02T15:04"))
	}
	return strings.Join(times, " ")
}

func TestCronFields(t *testing.T) {
	saturday := at("2027-01-02T00:00:00Z")
	for expression, want := range map[string]string{
		"* * * * *":            "2027-01-02T00:01 2027-01-02T00:02",
		" 05\t09  * * * ":      "2027-01-02T09:05 2027-01-03T09:05",
		"10-40/15,59 0 * * *":  "2027-01-02T00:10 2027-01-02T00:25 2027-01-02T00:40 2027-01-02T00:59",
		"50/5 0 * * *":         "2027-01-02T00:50 2027-01-02T00:55 2027-01-03T00:50",
		"*/60 */24 * * *":      "2027-01-03T00:00 2027-01-04T00:00",
		"0 0 */15 */6 *":       "2027-01-16T00:00 2027-01-31T00:00 2027-07-01T00:00",
		"0 0 31 * *":           "2027-01-31T00:00 2027-03-31T00:00",
		"0 0 1 FEB-mar,June *": "2027-02-01T00:00 2027-03-01T00:00 2027-06-01T00:00",
		"0 0 * * 7":            "2027-01-03T00:00 2027-01-10T00:00",
		"0 0 * * 5-7":          "2027-01-03T00:00 2027-01-08T00:00 2027-01-09T00:00",
		"0 0 ? * Fri-Sun":      "2027-01-03T00:00 2027-01-08T00:00 2027-01-09T00:00",
		"0 0 * * 1/2":          "2027-01-04T00:00 2027-01-06T00:00 2027-01-08T00:00 2027-01-11T00:00",
		"0 0 13 * 5":           "2027-01-08T00:00 2027-01-13T00:00 2027-01-15T00:00",
		"0 0 1-31 * 5":         "2027-01-03T00:00 2027-01-04T00:00",
		"0 0 */10 * 5":         "2027-01-08T00:00 2027-01-11T00:00",
		"0 0 */1 * 5":          "2027-01-08T00:00 2027-01-15T00:00",
		"0 0 30 2 mon":         "2027-02-01T00:00 2027-02-08T00:00",
		"0 0 29 2 *":           "2028-02-29T00:00 2032-02-29T00:00",
		"@hourly":              "2027-01-02T01:00 2027-01-02T02:00",
		"@Daily":               "2027-01-03T00:00 2027-01-04T00:00",
		"@midnight":            "2027-01-03T00:00 2027-01-04T00:00",
		"@weekly":              "2027-01-03T00:00 2027-01-10T00:00",
		"@monthly":             "2027-02-01T00:00 2027-03-01T00:00",
		"@yearly":              "2028-01-01T00:00 2029-01-01T00:00",
		"@annually":            "2028-01-01T00:00 2029-01-01T00:00",
	} {
		if got := first(cron(expression, ""), saturday, len(strings.Fields(want))); got != want {
			t.Errorf("%q gives %s, want %s", expression, got, want)
		}
	}
}

func TestCronRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"": "five fields", "* * * *": "five fields", "*****": "five fields", "0 0 0 * * *": "has 6 fields",
		"60 * * * *": "minute must be from 0 to 59", "0 24 * * *": "hour must be from 0 to 23", "0 0 0 * *": "day of the month must be from 1",
		"0 0 * 13 *": "month must be from 1 to 12", "0 0 * * 8": "day of the week must be from 0 to 7", "0 0 * * mo": "a name such as mon",
		", * * * *": "minute", "1,,2 * * * *": "minute", "*-5 * * * *": "minute", "-1 * * * *": "minute", "+1 * * * *": "minute", "1-2-3 * * * *": "minute",
		"*/0 * * * *": "step from 1 to 60", "*/90 * * * *": "every: 90m", "*/ * * * *": "step", "*/2/2 * * * *": "step",
		"0 22-2 * * *": "22-23,0-2", "0 0 * * fri-mon": "5-6,0-1", "0 0 L * *": "not supported", "0 0 * * 5#2": "not supported",
		"0 0 30 2 *": "never fire", "0 0 31 4,6,9,11 *": "never fire", "* * 30,31 feb ?": "never fire",
		"@reboot": "@hourly", "@every 5m": "every in place of cron", "CRON_TZ=Asia/Tokyo 0 0 * * *": "zone:",
		strings.Repeat("1,", 600) + "1 * * * *": "limit of 1000",
	} {
		_, err := calendar.Cron(expression, time.UTC)
		expect.Error(t, err, want)
	}
}

func TestCronAtClockChanges(t *testing.T) {
	for _, tc := range []struct{ why, cron, zone, after, want string }{
		{"a skipped time falls at the gap's end", "30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T01:00 2027-03-29T00:30"},
		{"all in a gap, and its end, fall once", "0,30 2,3 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T01:00 2027-03-28T01:30"},
		{"a repeated time falls once", "30 1 * * *", "America/New_York", "2027-11-07T00:00:00Z", "2027-11-07T05:30 2027-11-08T06:30"},
		{"also if asked in the repeat", "30 1 * * *", "America/New_York", "2027-11-07T06:10:00Z", "2027-11-08T06:30"},
		{"every hour, through a gap", "30 * * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "2027-03-28T00:30 2027-03-28T01:30 2027-03-28T02:30"},
		{"every hour, through a repeat", "30 0-23 * * *", "Europe/Berlin", "2027-10-31T00:00:00Z", "2027-10-31T00:30 2027-10-31T01:30 2027-10-31T02:30"},
		{"a gap of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", "2027-10-02T15:30 2027-10-03T15:15"},
		{"a repeat of half an hour", "45 1 * * *", "Australia/Lord_Howe", "2027-04-03T00:00:00Z", "2027-04-03T14:45 2027-04-04T15:15"},
		{"a skipped midnight", "@daily", "America/Santiago", "2024-09-07T12:00:00Z", "2024-09-08T04:00 2024-09-09T03:00"},
		{"a repeated midnight", "@daily", "America/Havana", "2024-11-02T12:00:00Z", "2024-11-03T04:00 2024-11-04T05:00"},
		{"a skipped day", "0 9 * * *", "Pacific/Apia", "2011-12-29T12:00:00Z", "2011-12-29T19:00 2011-12-30T10:00 2011-12-30T19:00"},
		{"the last day of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-30T12:00:00Z", "2040-12-31T11:00 2041-01-01T11:00"},
		{"2100 is no leap year", "0 0 29 2 *", "Europe/Berlin", "2096-03-01T00:00:00Z", "2104-02-28T23:00"},
	} {
		if got := first(cron(tc.cron, tc.zone), at(tc.after), len(strings.Fields(tc.want))); got != tc.want {
			t.Errorf("%s: %s in %s gives %s, want %s", tc.why, tc.cron, tc.zone, got, tc.want)
		}
	}
}

// walk finds a schedule's instants as a daemon would that looks at the clock every minute.
func walk(zone *time.Location, from, to time.Time, hourly bool, matches func(clock time.Time) bool) (times []time.Time) {
	clock := func(t time.Time) time.Time {
		t = t.In(zone)
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
	}
	seen := clock(from)
	for t := from.Add(time.Minute); !t.After(to); t = t.Add(time.Minute) {
		now := clock(t)
		fires := hourly && matches(now)
		for !hourly && seen.Before(now) {
			seen = seen.Add(time.Minute)
			fires = fires || matches(seen)
		}
		if fires {
			times = append(times, t)
		}
	}
	return times
}

func TestCronAgreesWithAWalkThroughClockChanges(t *testing.T) {
	schedules := []struct {
		cron    string
		hourly  bool
		matches func(time.Time) bool
	}{
		{"* * * * *", true, func(time.Time) bool { return true }},
		{"0 * * * *", true, func(c time.Time) bool { return c.Minute() == 0 }},
		{"*/20 * * * 0", true, func(c time.Time) bool { return c.Minute()%20 == 0 && c.Weekday() == time.Sunday }},
		{"0 0 * * *", false, func(c time.Time) bool { return c.Minute() == 0 && c.Hour() == 0 }},
		{"15 2 * * *", false, func(c time.Time) bool { return c.Minute() == 15 && c.Hour() == 2 }},
		{"45 1,23 * * *", false, func(c time.Time) bool { return c.Minute() == 45 && (c.Hour() == 1 || c.Hour() == 23) }},
		{"* 0-3 * * *", false, func(c time.Time) bool { return c.Hour() <= 3 }},
		{"30 */2 30 * 0", false, func(c time.Time) bool {
			return c.Minute() == 30 && c.Hour()%2 == 0 && (c.Day() == 30 || c.Weekday() == time.Sunday)
		}},
	}
	for name, days := range map[string]string{
		"Europe/Berlin":       "2027-03-28 2027-10-31 2060-03-28 2060-10-31",
		"America/New_York":    "2027-03-14 2027-11-07",
		"Australia/Lord_Howe": "2027-04-04 2027-10-03",
		"America/Santiago":    "2024-04-07 2024-09-08",
		"America/Havana":      "2024-03-10 2024-11-03",
		"Pacific/Apia":        "2011-12-30",
		"Pacific/Chatham":     "2027-04-04 2027-09-26",
		"Antarctica/Troll":    "2027-03-28 2027-10-31", // by two hours
	} {
		zone := expect.Must(calendar.Zone(name))
		for day := range strings.FieldsSeq(days) {
			from, to := at(day+"T00:00:00Z").Add(-24*time.Hour), at(day+"T00:00:00Z").Add(24*time.Hour)
			if from.In(zone).Format("-0700") == to.In(zone).Format("-0700") {
				t.Fatalf("the clocks of %s don't change on %s", name, day)
			}
			for _, s := range schedules {
				t.Run(fmt.Sprint(name, " ", day, " ", s.cron), func(t *testing.T) {
					agree(t, cron(s.cron, name), from, to, walk(zone, from, to, s.hourly, s.matches))
				})
			}
		}
	}
}

// agree asks a series from many moments of a span, on instants and between them.
func agree(t *testing.T, s calendar.Series, from, to time.Time, want []time.Time) {
	t.Helper()
	moments := slices.Clone(want)
	for moment := from; moment.Before(to); moment = moment.Add(599500 * time.Millisecond) {
		moments = append(moments, moment)
	}
	for _, moment := range moments {
		past, exactly := slices.BinarySearchFunc(want, moment, time.Time.Compare)
		if exactly {
			past++
		}
		if next, _ := s.Next(moment); past < len(want) && !next.Equal(want[past]) || past == len(want) && !next.After(to) {
			t.Fatalf("after %s comes %s, want the first of %v", moment, next, want[past:min(len(want), past+1)])
		}
		if latest, ok := s.Latest(from, moment); ok != (past > 0) || ok && !latest.Equal(want[past-1]) {
			t.Fatalf("the latest by %s is %s, %t, want the last of %v", moment, latest, ok, want[max(0, past-1):past])
		}
	}
}

func TestEveryCountsFromTheEpoch(t *testing.T) {
	from := at("2027-01-01T00:00:00Z")
	to := from.Add(30 * time.Minute)
	for _, period := range []time.Duration{time.Second, 1500 * time.Millisecond, 7 * time.Minute} {
		var want []time.Time
		for moment := from.Add(500 * time.Millisecond); !moment.After(to); moment = moment.Add(500 * time.Millisecond) {
			if moment.Sub(time.Unix(0, 0))%period == 0 {
				want = append(want, moment)
			}
		}
		agree(t, expect.Must(calendar.Every(period)), from, to, want)
	}
	weekly := expect.Must(calendar.Every(7 * 24 * time.Hour))
	expect.Equal(t, first(weekly, at("1969-12-20T00:00:00Z"), 3), "1969-12-25T00:00 1970-01-01T00:00 1970-01-08T00:00")
	_, err := calendar.Every(999 * time.Millisecond)
	expect.Error(t, err, "1s or longer")
}

// A walk through these outages would outlast the test's time.
func TestLatestAfterALongOutage(t *testing.T) {
	for want, s := range map[string]calendar.Series{
		"9000-06-01T12:34:56Z": expect.Must(calendar.Every(time.Second)),
		"9000-06-01T12:34:00Z": cron("* * * * *", "Europe/Berlin"),
		"8996-02-29T00:00:00Z": cron("0 0 29 2 *", "UTC"),
	} {
		latest, _ := s.Latest(at("2027-01-01T00:00:00Z"), at("9000-06-01T12:34:56.7Z"))
		expect.Equal(t, latest.Format(time.RFC3339Nano), want)
		expect.Equal(t, first(s, at("9999-12-31T23:59:59Z"), 1), "")
	}
}

func TestZone(t *testing.T) {
	for _, name := range []string{"", "utc", "Etc/GMT+5", "America/Argentina/Buenos_Aires", "America/Port-au-Prince", "EST5EDT", "GB"} {
		_, err := calendar.Zone(name)
		expect.NoError(t, err)
	}
	for _, name := range []string{"Berlin", "europe/berlin", "Europe", "localtime", "right/UTC", "/etc/localtime", "Europe/../UTC", "+02:00"} {
		_, err := calendar.Zone(name)
		expect.Error(t, err, "unknown time zone")
	}
	_, err := calendar.Zone("Local")
	expect.Error(t, err, "differ from one server")
}

func FuzzCron(f *testing.F) {
	f.Add("10-40/15,59 */2 1,15 feb-nov 5-7", int64(1_806_195_600))
	f.Add("@weekly", int64(-1))
	zone := expect.Must(calendar.Zone("Australia/Lord_Howe"))
	f.Fuzz(func(t *testing.T, expression string, seconds int64) {
		s, err := calendar.Cron(expression, zone)
		if err != nil {
			return
		}
		after := time.Unix(seconds%1e10, 0)
		next, ok := s.Next(after)
		if latest, _ := s.Latest(after, next); !ok || !next.After(after) || !latest.Equal(next) {
			t.Fatalf("after %s comes %s, %t, and the latest by then is %s", after, next, ok, latest)
		}
	})
}
