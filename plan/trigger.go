package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
)

// Triggers are what starts a stored plan by itself. Like a Plan, they are safe for concurrent
// use, and their JSON names are a stored form.
type Triggers struct {
	Schedules []*Schedule `json:"schedules,omitempty"`
	Webhook   *Webhook    `json:"webhook,omitempty"`
}

// Stored returns the same bytes for every layout of the same triggers, and nil if there are none.
// Two plans are the same if this and Plan.Stored are.
func (t Triggers) Stored() json.RawMessage {
	if len(t.Schedules) == 0 && t.Webhook == nil {
		return nil
	}
	return jsonv.Must(t)
}

// LoadTriggers is the inverse of Triggers.Stored.
func LoadTriggers(stored []byte) (Triggers, error) {
	var t Triggers
	if len(stored) == 0 {
		return t, nil
	}
	if err := decodeStored(stored, &t); err != nil {
		return Triggers{}, fmt.Errorf("stored triggers: %w", err)
	}
	for _, s := range t.Schedules {
		if s == nil {
			return Triggers{}, errors.New("stored triggers: a schedule is null")
		}
		var err error
		if s.Series, err = s.Instants(); err != nil {
			return Triggers{}, fmt.Errorf("stored triggers: %w", err)
		}
	}
	return t, nil
}

// DefaultTimes is how many instants to list when nobody says.
const DefaultTimes = 10

// Times lists, in UTC and once each, the first count instants after a time at which a schedule fires.
// The list is never nil. The error starts with the word count.
func (t Triggers) Times(after time.Time, count int) ([]time.Time, error) {
	// Every schedule may fire at each of the instants.
	const mostWork = 100_000
	if most := mostWork / max(1, len(t.Schedules)); count < 1 || count > most {
		return nil, fmt.Errorf("count must be from 1 to %d for this plan, not %d", most, count)
	}
	times := []time.Time{}
	next := make([]time.Time, len(t.Schedules)) // zero for one that has no more
	for i, s := range t.Schedules {
		next[i], _ = s.Next(after)
	}
	for len(times) < count {
		var first time.Time
		for _, due := range next {
			if !due.IsZero() && (first.IsZero() || due.Before(first)) {
				first = due
			}
		}
		if first.IsZero() {
			break
		}
		times = append(times, first)
		for i, s := range t.Schedules {
			if next[i].Equal(first) {
				next[i], _ = s.Next(first)
			}
		}
	}
	return times, nil
}

// Schedule has either Cron or Every.
type Schedule struct {
	Cron  string   `json:"cron,omitempty"`
	Every Duration `json:"every,omitempty"`
	// Zone is that of Cron, and empty for UTC.
	Zone   string    `json:"zone,omitempty"`
	Inputs *Template `json:"inputs,omitempty"`
	// AllowOverlap starts a run even while the last one from this schedule is unfinished.
	AllowOverlap bool `json:"allow_overlap,omitempty"`
	// CatchUp starts one run after an outage, for the latest instant that was missed.
	CatchUp bool `json:"catch_up,omitempty"`

	// Series gives it Next and Latest.
	calendar.Series `json:"-"`
}

// Instants works out its Series from Cron and Zone, or from Every.
func (s *Schedule) Instants() (calendar.Series, error) {
	if s.Cron == "" {
		return calendar.Every(time.Duration(s.Every))
	}
	zone, err := calendar.Zone(s.Zone)
	if err != nil {
		return calendar.Series{}, err
	}
	return calendar.Cron(s.Cron, zone)
}

// String says when it fires, as in "every 5m" or "0 3 * * 1-5 (Europe/Berlin)".
func (s *Schedule) String() string {
	if s.Cron == "" {
		return "every " + s.Every.String()
	}
	return s.Cron + " (" + cmp.Or(s.Zone, "UTC") + ")"
}

// Given evaluates the inputs for an instant, to be passed to Bind. m may be nil.
func (s *Schedule) Given(m *cost.Meter, instant time.Time) (map[string]json.RawMessage, error) {
	trigger := jsonv.Must(map[string]string{"time": instant.UTC().Format(time.RFC3339Nano)})
	return givenInputs(s.Inputs, Scope{Meter: m, trigger: NewValue(trigger)})
}

// Webhook starts a run for each delivery that it wants.
type Webhook struct {
	Verify Verify `json:"verify"`
	// SecretEnv names the server's variable that holds the secret.
	SecretEnv string    `json:"secret_env"`
	If        *Template `json:"if,omitempty"`
	Inputs    *Template `json:"inputs,omitempty"`
}

// Verify says how a delivery proves its sender.
type Verify string

// The ways to verify.
const (
	VerifyGitHub   Verify = "github"
	VerifyStandard Verify = "standard"
	VerifyToken    Verify = "token"
)

// Event is a delivery as expressions see it.
type Event struct {
	// Body is JSON, or empty for null.
	Body json.RawMessage
	// Headers has lower-case names, and no credentials.
	Headers map[string]string
}

// hiddenHeader matches the names that credentials go by, and those that tell only of the way here. It
// goes by words and not by a list, because each sender and each proxy has names of its own.
var hiddenHeader = regexp.MustCompile(`authori[sz]ation|authenticat|cookie|signature|token|secret|passw|credential|api.?key|hmac|jwt|assertion|oidc|` +
	`(^|[-_])(auth|key|sig|session|cert|csrf|xsrf|proxy|forwarded|principal)($|[-_])|^x-original-|^(connection|expect|keep-alive|referer|te|upgrade)$`)

// ShowsHeader reports whether an Event may have the header of a lower-case name.
func ShowsHeader(name string) bool {
	// Bitbucket names its events in X-Event-Key.
	return name == "idempotency-key" || name == "x-event-key" || !hiddenHeader.MatchString(name)
}

// Given evaluates the inputs for a delivery, to be passed to Bind, unless If says that it isn't
// wanted. They may share memory with one copy of the body. Nothing in an event is ever taken for an expression.
// The error starts with the part that is at fault. m may be nil.
func (w *Webhook) Given(m *cost.Meter, e Event) (inputs map[string]json.RawMessage, wanted bool, err error) {
	m.Spend(cost.Scan(len(e.Body)))
	body, err := jsonv.Clean(bytes.TrimSpace(e.Body))
	if err != nil {
		return nil, false, fmt.Errorf("the body is %w", err)
	}
	headers := json.RawMessage("{}")
	if len(e.Headers) > 0 {
		headers = jsonv.Must(e.Headers)
	}
	scope := Scope{Meter: m, event: NewValue(slices.Concat([]byte(`{"body":`), body, []byte(`,"headers":`), headers, []byte(`}`)))}
	if wanted, err = w.If.Bool(scope); err != nil {
		switch {
		case !strings.Contains(err.Error(), "no such key"):
		case bytes.HasPrefix(body, []byte(`"`)):
			err = fmt.Errorf("%w; the body is text, as is any that is neither valid JSON nor a form", err)
		default:
			err = fmt.Errorf("%w; test a field that some deliveries lack with has(), and a header with in", err)
		}
		return nil, false, fmt.Errorf("if: %w", err)
	}
	if !wanted {
		return nil, false, nil
	}
	inputs, err = givenInputs(w.Inputs, scope)
	return inputs, err == nil, err
}

func givenInputs(t *Template, scope Scope) (map[string]json.RawMessage, error) {
	raw, err := t.JSON(scope)
	if err != nil {
		return nil, fmt.Errorf("inputs: %w", err)
	}
	members, err := NewValue(raw).Members(scope.Meter)
	if err != nil {
		return nil, fmt.Errorf("inputs must be a map, but is %w", err)
	}
	return mapValues(members, (*Value).JSON), nil
}
