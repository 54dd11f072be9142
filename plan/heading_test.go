package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

// heading evaluates the top of a plan whose one input, v, has a value.
func heading(t *testing.T, top string, v any) (plan.Heading, error) {
	t.Helper()
	p := reload(t, parse(t, top+"\ninputs: {v: {}}\nsteps: []"))
	return p.Heading(nil, plan.NewValue(expect.Must(p.Bind(map[string]json.RawMessage{"v": jsonv.Must(v)}))))
}

func TestHeading(t *testing.T) {
	h, err := heading(t, `
title: Issue ${{ inputs.v }}
labels: {issue: "${{ inputs.v }}", big: "${{ inputs.v > 5 }}", version: 1.10, none: ""}
concurrency:
  key: |
    issue-${{ inputs.v }}`, 7)
	expect.NoError(t, err)
	expect.Equal(t, fmt.Sprint(h), "{Issue 7 map[big:true issue:7 none: version:1.10] issue-7}")
}

func TestAnyTitleBecomesOneLine(t *testing.T) {
	for title, want := range map[any]string{
		nil:                              "",
		" a\r\nb\x1b[2J\u202ec\n":        "a b [2J c",
		"${{ 1 + 1 }}  👩‍💻":              "${{ 1 + 1 }}  👩‍💻",
		strings.Repeat("é", 300):         strings.Repeat("é", 300),
		strings.Repeat("€", 100_000):     strings.Repeat("€", 299) + "…",
		"a" + strings.Repeat("\a", 9999): "a…",
	} {
		h, err := heading(t, "title: ${{ inputs.v }}", title)
		expect.NoError(t, err)
		expect.Equal(t, h.Title, want)
	}
}

func TestLabelsAndKeysThatCannotBe(t *testing.T) {
	const label, key = `labels: {a: "${{ inputs.v }}"}`, `concurrency: {key: "${{ inputs.v }}"}`
	for _, tc := range []struct {
		top  string
		v    any
		want string
	}{
		{label, nil, "but is null"}, {label, []int{1}, "but is [1]"}, {label, "a\nb", "one line"}, {label, strings.Repeat("x", 501), "limit of 500"},
		{key, nil, "but is null"}, {key, " \n", "is empty"}, {key, strings.Repeat("x", 501), "limit of 500"},
	} {
		_, err := heading(t, tc.top, tc.v)
		expect.Error(t, err, tc.want)
	}
	many := map[string]string{}
	for i := range 64 {
		many[fmt.Sprint("équipe.example/", i)] = "a=b, c"
	}
	expect.NoError(t, plan.CheckLabels(many))
	many["more"] = ""
	expect.Error(t, plan.CheckLabels(many), "limit of 64")
	expect.Error(t, plan.CheckLabels(map[string]string{"": "x"}), "no name")
}

func TestAChildHasNoLabelsPriorityOrTriggers(t *testing.T) {
	const child = "{title: T, labels: {team: other}, priority: 9, on: {schedule: {every: 1s}}, inputs: {n: {}}, concurrency: {key: k}, steps: []}"
	inline := parse(t, "steps: [{id: a, input: {n: 1}, plan: "+child+"}]").Steps[0].Plan
	for _, p := range []*plan.Plan{inline, expect.Must(plan.ParseChild("plan", []byte(child)))} {
		expect.Equal(t, string(p.Stored())+string(p.On.Stored()), `{"title":"T","concurrency":{"key":"k","limit":1},"inputs":{"n":{}},"steps":[]}`)
	}
	_, err := plan.ParseChild("plan", []byte("{concurrency: {key: k, cancel: true}, steps: []}"))
	expect.Error(t, err, "a child plan can't cancel")
}
