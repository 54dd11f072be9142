package plan

import (
	"cmp"
	"strings"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
)

const (
	maxSchedules = 10_000
	// maxTrialCost bounds trying the inputs of all of a plan's schedules, at some seconds.
	maxTrialCost = 100_000_000
)

// trialStart is where a schedule's inputs are tried, so that a plan's faults don't depend on the day.
var trialStart = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// triggerParser reads a plan's on, once its inputs are known.
type triggerParser struct {
	*parser
	declared, required []string // the names of the plan's inputs
}

func (p *parser) readTriggers(root *document.Node) {
	n := root.Get("on")
	if p.isChild || n.Unset() {
		return
	}
	if n.Kind != document.Map {
		p.Fault(n, "on must be a map with schedule or webhook, not %s; %s", document.Describe(n), useWebhook)
		return
	}
	p.Fields(n, "on", triggerKeys)
	t := triggerParser{parser: p}
	// From the file, since a faulty schema is dropped along with its default.
	for key, schema := range root.Get("inputs").Pairs() {
		t.declared = append(t.declared, key.Text)
		if schema.Get("default") == nil {
			t.required = append(t.required, key.Text)
		}
	}
	entries := document.OneOrMore(n.Get("schedule"))
	if len(entries) > maxSchedules {
		p.Fault(&entries[maxSchedules], "the plan has %d schedules, more than the limit of 10,000", len(entries))
		return
	}
	for i := range entries {
		p.plan.On.Schedules = append(p.plan.On.Schedules, t.readSchedule(&entries[i]))
	}
	p.plan.On.Webhook = t.readWebhook(n.Get("webhook"))
}

func (p triggerParser) readSchedule(n *document.Node) *Schedule {
	s := &Schedule{}
	if n.Kind != document.Map {
		p.Fault(n, `a schedule must be a map such as {cron: "0 3 * * *"} or {every: 10m}, not %s`, document.Describe(n))
		return s
	}
	p.Fields(n, "a schedule", scheduleKeys)
	s.AllowOverlap = p.policy(n.Get("overlap"), "overlap", "skip", "allow") == "allow"
	s.CatchUp = p.policy(n.Get("catch_up"), "catch_up", "last", "none") == "last"
	s.Inputs = p.readGiven(n, "schedule", seesTrigger)
	zone, err := calendar.Zone(p.Exact(n.Get("zone"), "zone"))
	if err != nil {
		p.Fault(n.Get("zone"), "%v", err)
		zone = time.UTC
	}
	switch cron, every := n.Get("cron"), n.Get("every"); {
	case cron.Unset() && every.Unset() && misspells(n, scheduleKeys):
	case cron.Unset() == every.Unset():
		p.Fault(n, `a schedule has either cron, as in cron: "0 3 * * *", or every, as in every: 10m`)
	case cron.Unset():
		if s.Every = p.duration(every, "every", -1); s.Every >= 0 {
			if s.Series, err = s.Instants(); err != nil {
				p.Fault(every, "every %v, not %s", err, document.Describe(every))
			}
		}
	case cron.Kind >= document.List:
		p.Fault(cron, "cron must be one expression, not %s; for several, make schedule a list", document.Describe(cron))
	default:
		s.Cron = strings.Join(strings.Fields(p.Exact(cron, "cron")), " ")
		if zone != time.UTC {
			s.Zone = zone.String()
		}
		if s.Series, err = calendar.Cron(s.Cron, zone); err != nil {
			p.Fault(cron, "%v", err)
		}
	}
	return s
}

func (p triggerParser) readWebhook(n *document.Node) *Webhook {
	if n != nil && n.Unset() {
		p.Fault(n, "the webhook needs verify and secret_env, as in {verify: github, secret_env: HOOK_SECRET}")
	}
	if !p.Fields(n, "the webhook", webhookKeys) {
		return nil
	}
	w := &Webhook{
		Verify:    Verify(p.policy(n.Get("verify"), "verify", Policy(VerifyGitHub), Policy(VerifyStandard), Policy(VerifyToken))),
		SecretEnv: cmp.Or(n.Get("secret_env"), &document.Node{}).Text,
		If:        p.singleTemplate(n.Get("if"), templateField{field: "if", step: noStep, want: boolType, sees: seesEvent}),
		Inputs:    p.readGiven(n, "webhook", seesEvent),
	}
	if misspells(n, webhookKeys) {
		return w
	}
	if n.Get("verify").Unset() {
		p.Fault(n, "the webhook needs verify, which says how a delivery proves its sender: github, standard or token")
	}
	// The value is not shown, since it may be the secret itself.
	if !document.IsVariable(w.SecretEnv) {
		p.Fault(cmp.Or(n.Get("secret_env"), n), "the webhook needs secret_env, the name alone of the server's variable that holds the secret, as in secret_env: HOOK_SECRET")
	}
	return w
}

// readGiven reads a trigger's inputs, and finds what Bind would refuse, as far as they spell it out.
func (p triggerParser) readGiven(trigger *document.Node, noun string, sees view) *Template {
	n, at := trigger.Get("inputs"), templateField{field: "inputs", step: noStep, sees: sees}
	if !n.Unset() && n.Kind != document.Map {
		trimmed := *n
		if trimmed.Text = strings.TrimSpace(n.Text); !isExpression(&trimmed) {
			p.Fault(n, "a %s's inputs must be a map of values for the plan's inputs, or exactly one expression that gives one, not %s", noun, document.Describe(n))
			return nil
		}
		at.want = objectType
		return p.valueTemplate(&trimmed, at)
	}
	given := map[string]bool{}
	for key, value := range n.Pairs() {
		given[key.Text] = true
		s, declared := p.plan.Inputs[key.Text]
		if !declared {
			p.Fault(key, "the plan has no input %s%s", document.Quote(key.Text), cmp.Or(p.Suggest(key.Text, p.declared), "; declare it under the plan's inputs"))
		} else if literal := newTemplate(p.JSON(value)); literal.dynamic == nil {
			if err := s.Check(literal.source); err != nil {
				p.Fault(value, "input %s doesn't fit its schema: %v%s", document.Quote(key.Text), err, adviseQuoting(s, value))
			}
		}
	}
	p.checkRequired(cmp.Or(n, trigger), noun, given)
	if len(given) == 0 {
		return nil
	}
	return p.valueTemplate(n, at)
}

func (p triggerParser) checkRequired(n *document.Node, noun string, given map[string]bool) {
	const most = 10
	missing := 0
	for _, name := range p.required {
		if given[name] {
			continue
		}
		p.Fault(n, "input %s is required: it has no default, so give it a value under the %s's inputs", document.Quote(name), noun)
		if missing++; missing == most {
			return
		}
	}
}

// trySchedules does for one instant of each schedule what starting a run would. So a mistake
// shows now, and not in the night. The plan must have no other fault.
func (p *parser) trySchedules(list *document.Node) {
	entries := document.OneOrMore(list)
	_, finished := cost.Try(maxTrialCost, func(m *cost.Meter) {
		tried := map[string]bool{}
		for i, s := range p.plan.On.Schedules {
			inputs := string(s.Inputs.stored())
			if tried[inputs] {
				continue
			}
			tried[inputs] = true
			instant, _ := s.Next(trialStart)
			if err := p.plan.try(m, s, instant); err != nil {
				first, _, _ := strings.Cut(err.Error(), "\n")
				p.Fault(cmp.Or(entries[i].Get("inputs"), &entries[i]), "this schedule could start no run at %s: %s", instant.Format(time.RFC3339Nano), first)
			}
		}
	})
	if !finished {
		p.Fault(list, "the schedules' inputs take too much work to evaluate; do that work in a step")
	}
}

func (p *Plan) try(m *cost.Meter, s *Schedule, instant time.Time) error {
	given, err := s.Given(m, instant)
	if err != nil {
		return err
	}
	inputs, err := p.BindValues(m, mapValues(given, NewValue))
	if err != nil {
		return err
	}
	_, err = p.Heading(m, inputs)
	return err
}
