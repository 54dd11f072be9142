package plan

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/duration"
)

// Duration is a time.Duration that is written as text, such as "1h30m".
type Duration time.Duration

// String leaves out zero minutes and seconds: "1h", not "1h0m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes d as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration as a plan has it, such as "90s" or "1d 12h".
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, ok := duration.Parse(string(text))
	if !ok {
		return fmt.Errorf("%.40q is not a duration with a unit, such as 30d or 12h", text)
	}
	*d = Duration(parsed)
	return nil
}

// duration reads a length of time, which may be zero.
func (p *parser) duration(n *document.Node, name string, fallback Duration) Duration {
	if n.Unset() {
		return fallback
	}
	if amount, err := strconv.ParseFloat(n.Text, 64); err == nil && amount >= 0 && amount < math.MaxInt64 {
		p.Fault(n, "%s needs a unit, as in %[2]ss, %[2]sm or %[2]sh", name, document.Shorten(n.Text, 20))
		return fallback
	}
	if d, ok := duration.Parse(n.Text); ok {
		return Duration(d)
	}
	p.Fault(n, "%s must be a duration such as 90s or 1h30m, in the units %s, not %s", name, duration.Units, document.Describe(n))
	return fallback
}

// timeout reads a duration above zero. Where the fallback is no timeout, so is "none".
func (p *parser) timeout(n *document.Node, name string, fallback Duration) Duration {
	if n.Unset() || fallback == 0 && n.Text == "none" {
		return fallback
	}
	var d Duration
	if n.Text != "0" { // which no unit would mend
		d = p.duration(n, name, -1)
	}
	if d == 0 {
		p.Fault(n, "%s must be longer than zero; leave it out for the default", name)
	}
	if d <= 0 {
		return fallback
	}
	return d
}
