// Package duration reads a length of time as people write it, the same way in
// plans, roles files and scripts' results.
package duration

import (
	"math"
	"strings"
	"time"
)

// Units lists what Parse takes, for a message.
const Units = "ms, s, m, h and d"

// maxLength keeps a huge text from being split into words.
const maxLength = 100

// Parse adds days of 24 hours, and spaces around units, to Go's syntax. It
// refuses a negative duration.
func Parse(text string) (time.Duration, bool) {
	if len(text) > maxLength {
		return 0, false
	}
	var total time.Duration
	for _, part := range joinUnits(strings.Fields(text)) {
		if count, rest, found := strings.Cut(part, "d"); found {
			hours, err := time.ParseDuration(count + "h")
			if err != nil || strings.Trim(count, "0123456789.") != "" || hours > (math.MaxInt64-total)/24 {
				return 0, false
			}
			total += 24 * hours
			part = rest
			if part == "" {
				continue
			}
		}
		d, err := time.ParseDuration(part)
		if err != nil || d < 0 || d > math.MaxInt64-total {
			return 0, false
		}
		total += d
	}
	return total, strings.TrimSpace(text) != ""
}

// joinUnits turns "30", "s" into "30s".
func joinUnits(words []string) []string {
	var parts []string
	for _, word := range words {
		if len(parts) > 0 && word[0] > '9' {
			parts[len(parts)-1] += word
		} else {
			parts = append(parts, word)
		}
	}
	return parts
}
