package plan

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/duration"
)

// Wakes returns when a step of KindSleep ends, if it begins now. That is never before now.
func (s *Step) Wakes(scope Scope, now time.Time) (time.Time, error) {
	text, err := s.Sleep.Text(scope)
	if err != nil {
		return time.Time{}, fmt.Errorf("sleep: %w", err)
	}
	return wakes(strings.TrimSpace(text), now)
}

func wakes(text string, now time.Time) (time.Time, error) {
	text = document.Shorten(text, 200) // which neither a duration nor a time needs
	if amount, err := strconv.ParseFloat(text, 64); err == nil && amount >= 0 && text[0] <= '9' {
		return time.Time{}, fmt.Errorf("sleep needs a unit, as in %[1]ss, %[1]sm or %[1]sh", document.Shorten(text, 20))
	}
	if d, ok := duration.Parse(text); ok {
		return now.Add(d), nil
	}
	if !startsAsDate.MatchString(text) {
		return time.Time{}, fmt.Errorf("sleep must be a duration such as 90s or 1h30m, in the units %s, or a time such as %s, not %s",
			duration.Units, calendar.ExampleTime, document.Quote(text))
	}
	until, err := calendar.ParseTime(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("sleep: %w", err)
	}
	if until.Before(now) {
		return now, nil
	}
	return until, nil
}

var startsAsDate = regexp.MustCompile(`^\d{4}-\d`)

func (p *parser) readSleep(n *document.Node, position int) *Template {
	if n == nil {
		return nil
	}
	t := p.lineTemplate(n, templateField{field: "sleep", step: position, want: stringType})
	if text, fixed := t.fixedText(); fixed && n.Kind < document.List && !n.CurlyQuoted() {
		if _, err := wakes(text, time.Time{}); err != nil {
			p.Fault(n, "%v", err)
		}
	}
	return t
}

// signalName needs no escaping in a URL's path, and is never taken for a flag, or for . or .. there.
var signalName = regexp.MustCompile(`^\w[\w.:-]{0,99}$`)

func (p *parser) readWait(n *document.Node) string {
	if n == nil {
		return ""
	}
	_, isDuration := duration.Parse(n.Text)
	switch {
	case n.CurlyQuoted():
		p.Exact(n, "wait")
	case isDuration || n.Kind == document.Number:
		p.Fault(n, "wait takes the name of a signal, not %s; to wait for a length of time, use sleep", document.Describe(n))
	case n.Kind != document.String:
		p.Fault(n, "wait takes the name of one signal, as in wait: ci-done, not %s", document.Describe(n))
	case strings.Contains(n.Text, expressionStart):
		p.Fault(n, "wait can't hold an expression: a signal's name is fixed, so that a misspelled one can be refused; put what varies in its value")
	case !signalName.MatchString(n.Text):
		p.Fault(n, "the signal's name %s must be 1 to 100 of a-z, A-Z, 0-9 and _ - . :, and not start with - . or :", document.Quote(n.Text))
	}
	return n.Text
}

// notForWaiting has the keys that mean nothing to a step that only sleeps or waits, with the reason.
var notForWaiting = map[string]string{
	"role": noExecutor, "input": noExecutor, "idle_timeout": noExecutor, "on_lost": noExecutor, "questions": noExecutor,
	"retries": noAttempts, "backoff": noAttempts,
	"acceptance": noWork, "reviews": noWork, "max_reworks": noWork, "on_rejected": noWork,
}

const (
	noExecutor = "no executor runs it"
	noAttempts = "it has no attempt to try again"
	noWork     = "it does no work to review"
)

// checkWaiting checks the other fields of a step that sleeps or waits.
func (p *parser) checkWaiting(n *document.Node, s *Step) {
	work := "wait"
	if s.Kind == KindSleep {
		work = "sleep"
	}
	for key, value := range n.Pairs() {
		reason := notForWaiting[key.Text]
		switch {
		case s.Kind == KindSleep && key.Text == "output":
			reason = "its output is null"
		case s.Kind == KindSleep && key.Text == "timeout":
			reason = "it ends by itself"
		}
		if reason != "" && !value.Unset() {
			p.Fault(value, "a %s step takes no %s: %s", work, key.Text, reason)
		}
	}
}
