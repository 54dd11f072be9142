package plan_test

import (
	"fmt"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

func TestWakes(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	wakes := func(sleep string) (time.Time, error) {
		p := reload(t, parse(t, "inputs: {n: {type: integer}, any: {}}\nsteps:\n- id: a\n  sleep: "+sleep))
		return p.Steps[0].Wakes(scopeOf([]byte(`{"any":5,"n":5}`)), now)
	}
	for sleep, want := range map[string]time.Duration{
		"0s": 0, "1d 12h": 36 * time.Hour, "${{ inputs.n / 2 }}m": 2 * time.Minute, "${{ duration('90s') }}": 90 * time.Second,
		"2030-01-01T03:00:00.5+01:00": 2*time.Hour + time.Second/2, "2030-01-01 01:00:00+00:00": time.Hour, "2030-01-01t01:00:00z": time.Hour,
		"${{ timestamp('2030-01-01T00:00:00Z') + duration('1h') }}": time.Hour, "1999-01-01T00:00:00Z": 0, "2030-01-01T00:00:00-0100": time.Hour,
	} {
		if got, err := wakes(sleep); err != nil || got.Sub(now) != want {
			t.Errorf("%s wakes at %s, %v; want after %s", sleep, got, err, want)
		}
	}
	_, err := wakes("${{ inputs.any }}")
	expect.Error(t, err, "needs a unit, as in 5s")
	_, err = wakes("${{ inputs.n }} weeks")
	expect.Error(t, err, `not "5 weeks"`)
}

func TestWaitingStepsTakeOnlyTheDefaultsThatSuitThem(t *testing.T) {
	p := reload(t, parse(t, `
defaults:
  {role: echo, input: 1, timeout: 1m, idle_timeout: 1m, retries: 2, on_lost: ask, output: {type: string}, acceptance: Good,
   reviews: [{id: r, run: x}], questions: {role: boss}, concurrency: {key: k}}
steps: [{id: a, sleep: 1s}, {id: b, wait: go}]`))
	expect.Equal(t, string(p.Stored()),
		`{"steps":[{"id":"a","sleep":"1s","concurrency":{"key":"k","limit":1}},{"id":"b","wait":"go","concurrency":{"key":"k","limit":1}}]}`)
	expect.Equal(t, []plan.Kind{p.Steps[0].Kind, p.Steps[1].Kind}, []plan.Kind{plan.KindSleep, plan.KindWait})
}

func TestASleepAndAKeySeeWhatTheirStepDoes(t *testing.T) {
	p := reload(t, parse(t, `
steps:
  - {id: when, wait: when}
  - {id: where, wait: where}
  - {id: nap, sleep: "${{ steps.when.output }}", concurrency: {key: "${{ steps.where.output }}"}}
  - {id: each, for_each: [api], run: x, concurrency: {key: "deploy-${{ item }}"}}`))
	expect.Equal(t, fmt.Sprint(p.Steps[2].Reads), "[when where]")
	expect.Equal(t, expect.Must(p.Steps[3].Concurrency.Name(plan.Scope{Item: plan.NewValue([]byte(`"api"`))})), "deploy-api")
}
