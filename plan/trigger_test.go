package plan_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

// triggers reads the on of a plan with the optional inputs a and b, by way of its stored form.
func triggers(t *testing.T, on string) plan.Triggers {
	t.Helper()
	p := parse(t, "inputs: {a: {default: 0}, b: {default: 0}}\nsteps: []\non:\n  "+on)
	expect.Equal(t, string(p.Stored()), `{"inputs":{"a":{"default":0},"b":{"default":0}},"steps":[]}`)
	loaded := expect.Must(plan.LoadTriggers(p.On.Stored()))
	expect.Equal(t, string(loaded.Stored()), string(p.On.Stored()))
	return loaded
}

func TestTriggersAreStoredByTheirMeaning(t *testing.T) {
	const want = `{"schedules":[{"cron":"0 3 * * *","catch_up":true},{"every":"1h","allow_overlap":true}]}`
	for _, on := range []string{
		`schedule: [{cron: "0 3 * * *"}, {every: 1h, overlap: allow, catch_up: none}]`,
		`schedule: [{zone: UTC, cron: " 0  3 * * * ", overlap: skip, inputs: {}}, {every: 60m, catch_up: none, overlap: allow}]`,
	} {
		expect.Equal(t, string(triggers(t, on).Stored()), want)
	}
	expect.Equal(t, string(triggers(t, "schedule: []").Stored()), "")
	_, err := plan.LoadTriggers([]byte(`{"mail":{}}`))
	expect.Error(t, err, "upgrade it")
}

func TestTimesOfSeveralSchedules(t *testing.T) {
	on := triggers(t, `schedule: [{every: 12h}, {cron: "0 9,10 * * *", zone: Asia/Tokyo}]`)
	expect.Equal(t, on.Schedules[0].String()+"; "+on.Schedules[1].String(), "every 12h; 0 9,10 * * * (Asia/Tokyo)")
	after := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	expect.Equal(t, string(jsonv.Must(expect.Must(on.Times(after, 4)))),
		`["2030-01-01T01:00:00Z","2030-01-01T12:00:00Z","2030-01-02T00:00:00Z","2030-01-02T01:00:00Z"]`)
	expect.Equal(t, string(jsonv.Must(expect.Must(plan.Triggers{}.Times(after, 4)))), "[]")
	for _, count := range []int{0, 50_001} {
		_, err := on.Times(after, count)
		expect.Error(t, err, "count must be from 1 to 50000")
	}
}

func TestAScheduleGivesItsInstant(t *testing.T) {
	s := triggers(t, `schedule: {every: 1h, inputs: {a: "${{ trigger.time }}", b: "${{ timestamp(trigger.time).getHours() }}"}}`).Schedules[0]
	given := expect.Must(s.Given(nil, time.Date(2030, 1, 1, 5, 0, 0, 0, time.FixedZone("", 3600))))
	expect.Equal(t, string(jsonv.Must(given)), `{"a":"2030-01-01T04:00:00Z","b":4}`)
}

func webhook(t *testing.T, fields string) *plan.Webhook {
	t.Helper()
	return triggers(t, "webhook: {verify: token, secret_env: S, "+fields+"}").Webhook
}

func TestAWebhookChoosesDeliveriesAndGivesTheirInputs(t *testing.T) {
	w := webhook(t, `if: "${{ event.headers['x-kind'] == 'issue' && event.body.action == 'opened' }}",
    inputs: {a: "${{ event.body.issue.id }}", b: "Fix: ${{ event.body.issue.title }}"}`)
	// A large body is read another way.
	for _, padding := range []string{"", strings.Repeat("x", 100_000)} {
		deliver := func(kind, members string) (string, bool, error) {
			body := `{ "padding": "` + padding + `", ` + members + " }\n"
			inputs, wanted, err := w.Given(nil, plan.Event{Body: []byte(body), Headers: map[string]string{"x-kind": kind}})
			return string(jsonv.Must(inputs)), wanted, err
		}
		inputs, wanted, err := deliver("issue", `"action": "opened", "issue": {"id": 12345678901234567890, "title": "${{ 1 + 1 }} $${{"}`)
		expect.NoError(t, err)
		expect.Equal(t, []any{inputs, wanted}, []any{`{"a":12345678901234567890,"b":"Fix: ${{ 1 + 1 }} $${{"}`, true})
		for kind, members := range map[string]string{"issue": `"action": "closed"`, "push": `"ref": "main"`} {
			if _, wanted, err := deliver(kind, members); wanted || err != nil {
				t.Errorf("%s: wanted is %t, %v", members, wanted, err)
			}
		}
		for members, want := range map[string]string{`"ref": "main"`: "has()", `"action": "opened"`: "inputs: ", `"action"`: "the body is not JSON"} {
			_, _, err := deliver("issue", members)
			expect.Error(t, err, want)
		}
	}
}

func TestAWebhookMayTakeItsBodyForTheInputs(t *testing.T) {
	w := webhook(t, `inputs: "${{ event.body }}"`)
	inputs, _, err := w.Given(nil, plan.Event{Body: []byte(`{"a": [1]}`)})
	expect.NoError(t, err)
	expect.Equal(t, string(jsonv.Must(inputs)), `{"a":[1]}`)
	_, _, err = w.Given(nil, plan.Event{Body: []byte(`[1]`)})
	expect.Error(t, err, "inputs must be a map, but is [1]")
}

func TestAWebhookSaysWhyABodyOfTextHasNoFields(t *testing.T) {
	_, _, err := webhook(t, `if: "${{ event.body.action == 'opened' }}"`).Given(nil, plan.Event{Body: jsonv.Must(`{"action": "open`)})
	expect.Error(t, err, "the body is text")
}

func TestAWebhookDecodesOnlyWhatItReads(t *testing.T) {
	w := webhook(t, `if: "${{ has(event.body.action) && event.body.action == 'opened' }}"`)
	body := []byte(`{"commits": [` + strings.Repeat(`{"a":1},`, 1<<17) + `{}], "action": "opened"}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, wanted, err := w.Given(nil, plan.Event{Body: body})
	runtime.ReadMemStats(&after)
	if copies := int(after.TotalAlloc-before.TotalAlloc) / len(body); !wanted || err != nil || copies > 10 {
		t.Errorf("wanted is %t, %v, and it took %d times the body's size", wanted, err, copies)
	}
}

func TestTheMostSchedules(t *testing.T) {
	source := func(count int) []byte {
		var b strings.Builder
		b.WriteString("steps: []\ntitle: ${{ inputs.a + '!' }}\ninputs: {a: {type: string, pattern: '^\\d+ '}}\non:\n  schedule:\n")
		for i := range count {
			fmt.Fprintf(&b, "  - {cron: %d 3 * * *, zone: Asia/Tokyo, inputs: {a: '%d ${{ trigger.time.substring(0, 10) }}'}}\n", i%60, i)
		}
		return []byte(b.String())
	}
	expect.Equal(t, len(expect.Must(plan.Parse("plan", source(10_000))).On.Schedules), 10_000)
	_, err := plan.Parse("plan", source(10_001))
	expect.Error(t, err, "limit of 10,000")
}
