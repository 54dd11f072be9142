package calendar

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"example.com/rostrum/internal/base/document"
)

// The fields are read here since the library's parser refuses */24 for hours, which crontabs have,
// takes *-5 for *, and doesn't say which field is wrong.

// maxCron leaves room to list every value of every field.
const maxCron = 1000

var shorthands = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

type cronField struct {
	name        string
	first, last int
	// names stand for the values from first on, whole or by their first three letters.
	names []string
}

var cronFields = [...]cronField{
	{name: "minute", last: 59},
	{name: "hour", last: 23},
	{name: "day of the month", first: 1, last: 31},
	{name: "month", first: 1, last: 12, names: strings.Fields("january february march april may june july august september october november december")},
	{name: "day of the week", last: saturday, names: strings.Fields("sunday monday tuesday wednesday thursday friday saturday")},
}

// Sunday is 0, and may also be written as the day after Saturday.
const saturday = 6

func readCron(expression string) (*cron.SpecSchedule, error) {
	if len(expression) > maxCron {
		return nil, fmt.Errorf("it is longer than the limit of %d characters", maxCron)
	}
	text := strings.ToLower(strings.TrimSpace(expression))
	if long, ok := shorthands[text]; ok {
		text = long
	}
	fields := strings.Fields(text)
	switch {
	case strings.HasPrefix(text, "@every"):
		return nil, errors.New("write a period with every in place of cron, as in every: 90m")
	case strings.HasPrefix(text, "@"):
		return nil, errors.New("the short forms are @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually")
	case strings.Contains(text, "tz="):
		return nil, errors.New("give the zone beside cron, as in zone: Europe/Berlin")
	case len(fields) > len(cronFields):
		return nil, fmt.Errorf("it has %d fields, but takes five: minute, hour, day of the month, month and day of the week; for seconds, use every", len(fields))
	case len(fields) < len(cronFields):
		return nil, errors.New("it takes five fields with spaces between: minute, hour, day of the month, month and day of the week, as in 0 3 * * 1-5")
	}
	var sets [len(cronFields)]uint64
	for i, f := range cronFields {
		for part := range strings.SplitSeq(fields[i], ",") {
			set, err := f.read(part)
			if err != nil {
				return nil, fmt.Errorf("the %s %w", f.name, err)
			}
			sets[i] |= set
		}
	}
	return &cron.SpecSchedule{
		Second: 1, Minute: sets[0], Hour: sets[1], Dom: sets[2], Month: sets[3], Dow: cron.NormalizeDOW(sets[4]),
		DowOrDom: isRestricted(fields[2]) && isRestricted(fields[4]),
		Location: time.UTC,
		// February 29 skips 2100.
		MaxSearchYears: 8,
	}, nil
}

// isRestricted goes by how a field is written, as POSIX does: 1-31 is restricted. So is */2.
func isRestricted(field string) bool {
	return !slices.ContainsFunc(strings.Split(field, ","), func(part string) bool { return part == "*" || part == "*/1" || part == "?" })
}

// read returns a bit for each value of one part of a list: *, 5 or 1-5, with or without a /step.
func (f cronField) read(part string) (set uint64, err error) {
	span, stepText, hasStep := strings.Cut(part, "/")
	low, high := f.first, f.last
	if span != "*" && span != "?" {
		lowText, highText, isRange := strings.Cut(span, "-")
		if low, err = f.value(lowText); err != nil {
			return 0, err
		}
		switch {
		case isRange:
			if high, err = f.value(highText); err != nil {
				return 0, err
			}
		case !hasStep || low > high:
			high = low
		}
	}
	if f.last == saturday && high == 0 && low > 0 {
		high = saturday + 1
	}
	if low > high {
		return 0, fmt.Errorf("%s runs backwards; write it as two ranges, %d-%d,%d-%d", document.Quote(span), low, max(low, f.last), f.first, high)
	}
	step := uint64(1)
	if hasStep {
		// A longer step would start again at each turn of the field, and not keep the pace that it seems to.
		most := f.last - f.first + 1
		if step, err = strconv.ParseUint(stepText, 10, 8); err != nil || step < 1 || int(step) > most {
			return 0, fmt.Errorf("takes a step from 1 to %d, not %s; for another period, use every, as in every: 90m", most, document.Quote(stepText))
		}
	}
	for value := low; value <= high; value += int(step) {
		set |= 1 << value
	}
	return set, nil
}

func (f cronField) value(text string) (int, error) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return text == name || text == name[:3] }); i >= 0 {
		return f.first + i, nil
	}
	most := f.last
	if most == saturday {
		most++
	}
	if n, err := strconv.ParseUint(text, 10, 8); err == nil && int(n) >= f.first && int(n) <= most {
		return int(n), nil
	}
	want := fmt.Sprintf("from %d to %d", f.first, most)
	if f.names != nil {
		want += ", or a name such as " + f.names[1][:3]
	}
	if bare := strings.Trim(text, "0123456789"); slices.Contains([]string{"l", "w", "lw", "h"}, bare) || strings.Contains(text, "#") {
		return 0, fmt.Errorf("must be %s, not %s; L, W, H and # are not supported", want, document.Quote(strings.ToUpper(text)))
	}
	return 0, fmt.Errorf("must be %s, not %s", want, document.Quote(text))
}
