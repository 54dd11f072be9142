// Package calendar reads time zones, instants and cron expressions, and says when those fall due.
package calendar

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // an image may have no zones of its own

	"example.com/rostrum/internal/base/document"
)

var (
	// zoneName starts with a capital, as the database's names do. That leaves out the other
	// files of a host's folder of zones, such as localtime, posixrules and right/UTC.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{1,30}(/[A-Z][\w+-]{0,30}){0,2}$`)
	zones    sync.Map // of names, each with its *time.Location
)

// Zone finds a zone of the IANA database, such as Europe/Berlin. No name means UTC.
// Only the first call for a name reads anything.
func Zone(name string) (*time.Location, error) {
	if name == "" || strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	if strings.EqualFold(name, "Local") {
		return nil, fmt.Errorf("the zone %s would differ from one server to the next; name one, such as Europe/Berlin or UTC", name)
	}
	if zoneName.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(strings.Clone(name), zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %s; give its IANA name, with its capitals, such as Europe/Berlin, America/New_York or UTC", document.Quote(name))
}

// ExampleTime is an RFC 3339 time, for a message.
const ExampleTime = "2030-01-31T09:00:00Z"

// ParseTime reads an RFC 3339 time, and returns it in UTC. As the RFC allows, and as YAML
// writers do, it may have small letters, or a space in place of the T. Its offset may lack the
// colon, as that of date +%z does.
func ParseTime(text string) (time.Time, error) {
	usual := strings.ToUpper(strings.Replace(text, " ", "T", 1))
	t, err := time.Parse(time.RFC3339, usual)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05Z0700", usual)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("%s is not an RFC 3339 time, with a date, a time of day and Z or an offset, such as %s", document.Quote(text), ExampleTime)
	}
	if t = t.UTC(); t.Year() < 0 || t.Year() > lastYear {
		return time.Time{}, fmt.Errorf("%s is outside the years 0 to %d in UTC", document.Quote(text), lastYear)
	}
	return t, nil
}

// lastYear is the last that RFC 3339 can write.
const lastYear = 9999

// Later is max for times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
