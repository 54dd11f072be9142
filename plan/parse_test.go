package plan_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

func scopeOf(inputs []byte) plan.Scope { return plan.Scope{Inputs: plan.NewValue(inputs)} }

func parse(t testing.TB, src string) *plan.Plan {
	t.Helper()
	p, err := plan.Parse("plan.yaml", []byte(src))
	if err != nil {
		t.Fatalf("Parse:\n%v", err)
	}
	return p
}

// reload checks that Load restores every field, before any lazy compilation.
func reload(t testing.TB, p *plan.Plan) *plan.Plan {
	t.Helper()
	stored := p.Stored()
	loaded, err := plan.Load(stored)
	if err != nil {
		t.Fatalf("Load(%s): %v", stored, err)
	}
	if again := loaded.Stored(); string(again) != string(stored) {
		t.Fatalf("stored again as\n%s\nwant\n%s", again, stored)
	}
	if !reflect.DeepEqual(loaded.Graph(), p.Graph()) {
		t.Fatalf("the graph changed in %s", stored)
	}
	compileSchemas(loaded) // as Parse has
	for i, s := range p.Steps {
		got, want := *loaded.Steps[i], *s
		if s.Plan != nil {
			reload(t, s.Plan)
			got.Plan, want.Plan = nil, nil
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("loaded step\n%+v\nwant\n%+v", got, want)
		}
	}
	return loaded
}

func compileSchemas(p *plan.Plan) {
	for _, s := range p.Inputs {
		_ = s.Check(nil)
	}
	for _, s := range p.Steps {
		_ = s.Output.Check(nil)
		if s.Plan != nil {
			compileSchemas(s.Plan)
		}
	}
}

// storedStep returns the stored form of a plan's last step, less the fields
// that have their usual defaults.
func storedStep(t *testing.T, src string) string {
	t.Helper()
	p := parse(t, src)
	reload(t, p)
	var stored struct{ Steps []json.RawMessage }
	expect.NoError(t, json.Unmarshal(p.Stored(), &stored))
	usual := strings.NewReplacer(`,"timeout":"1h","on_lost":"retry"`, "", `,"questions":{"max":3}`, "", `,"backoff":{"initial":"1s","max":"1m"}`, "")
	return usual.Replace(string(stored.Steps[len(stored.Steps)-1]))
}

func TestSteps(t *testing.T) {
	for name, tc := range map[string]struct{ src, want string }{
		"scalars as written": {`steps: [{id: 028, run: true, env: {V: 1.10, B: True, E: , N: 007}}]`,
			`{"id":"028","role":"shell","run":"true","env":{"B":"True","E":"","N":"007","V":"1.10"}}`},
		"core schema": {`steps: [{id: a, role: echo, input: [no, on, 2026-01-02, 1_000, 1.0, 0x1F, ~, 18446744073709551615, -9223372036854775808]}]`,
			`{"id":"a","role":"echo","input":["no","on","2026-01-02","1_000",1.0,31,null,18446744073709551615,-9223372036854775808]}`},
		"escape in run": {`steps: [{id: a, run: "echo '$${{ x }}' ${HOME} $$"}]`,
			`{"id":"a","role":"shell","run":"echo '${{ x }}' ${HOME} $$"}`},
		"prose in quotes": {`steps: [{id: a, prompt: “Why not?”}]`, `{"id":"a","role":"agent","prompt":"“Why not?”"}`},
		"needs once": {`steps: [{id: a, run: x}, {id: b, run: x}, {id: c, run: x, needs: [b, a, b]}]`,
			`{"id":"c","needs":["b","a"],"role":"shell","run":"x"}`},
		"expressions add edges": {`steps: [{id: a, run: x}, {id: b, run: x}, {id: c, needs: a, prompt: "${{ steps.a.output }}", reviews: [{id: r, ask: "${{ steps.b.status + '' }}"}]}]`,
			`{"id":"c","needs":["a"],"reads":["b"],"role":"agent","prompt":"${{ steps.a.output }}","reviews":[{"id":"r","ask":"${{ steps.b.status + '' }}","retries":2}],"max_reworks":3,"on_rejected":"fail"}`},
		"loop variable named steps": {`steps: [{id: a, role: echo, input: "${{ [{'a': 1}].map(steps, steps.a) }}"}]`,
			`{"id":"a","role":"echo","input":"${{ [{'a': 1}].map(steps, steps.a) }}"}`},
		"defaults": {`{defaults: {retries: 2, env: {A: b}, parallel: 3}, steps: [{id: a, run: x}]}`,
			`{"id":"a","role":"shell","run":"x","env":{"A":"b"},"retries":2}`},
		"zero and null win over defaults": {`{defaults: {retries: 2, env: {A: b}}, steps: [{id: a, run: x, retries: 0, env: null}]}`,
			`{"id":"a","role":"shell","run":"x"}`},
		"defaults spare ask": {`{defaults: {role: gpu, env: {A: b}, timeout: 1s, output: {type: object}}, steps: [{id: a, ask: Go?, approval: true}]}`,
			`{"id":"a","ask":"Go?","approval":true}`},
		"default role":        {`{defaults: {role: gpu}, steps: [{id: a}]}`, `{"id":"a","role":"gpu"}`},
		"default role agent":  {`{defaults: {role: agent}, steps: [{id: a, run: x}]}`, `{"id":"a","role":"shell","run":"x"}`},
		"default needs":       {`{defaults: {needs: a}, steps: [{id: a, run: x}, {id: b, run: x}]}`, `{"id":"b","needs":["a"],"role":"shell","run":"x"}`},
		"timeout of ask":      {`steps: [{id: a, ask: Go?, timeout: 2d}]`, `{"id":"a","ask":"Go?","questions":{"max":3,"timeout":"48h"}}`},
		"none":                {`steps: [{id: a, run: x, idle_timeout: none, questions: {max: 0, timeout: none, role: none}}]`, `{"id":"a","role":"shell","run":"x"}`},
		"what can't apply":    {`steps: [{id: a, run: x, max_reworks: 9, backoff: {max: 5s}}]`, `{"id":"a","role":"shell","run":"x"}`},
		"backoff gives way":   {`steps: [{id: a, run: x, retries: 1, backoff: {initial: 5m}}]`, `{"id":"a","role":"shell","run":"x","retries":1,"backoff":{"initial":"5m","max":"5m"}}`},
		"no backoff":          {`steps: [{id: a, run: x, retries: 1, backoff: {max: 0s}}]`, `{"id":"a","role":"shell","run":"x","retries":1,"backoff":{"initial":"0s","max":"0s"}}`},
		"literal if and list": {`steps: [{id: a, run: x, if: false, for_each: [1, "${{ 2 }}"]}]`, `{"id":"a","role":"shell","run":"x","if":false,"for_each":[1,"${{ 2 }}"]}`},
		"if in a block":       {"steps:\n- id: a\n  run: x\n  if: |\n    ${{ true }}\n", `{"id":"a","role":"shell","run":"x","if":"${{ true }}"}`},
		"merge key":           {"steps:\n- &base {id: a, run: x, always: true}\n- {<<: *base, id: b}", `{"id":"b","role":"shell","run":"x","always":true}`},
		"questions role":      {`steps: [{id: a, run: x, questions: {role: boss}}]`, `{"id":"a","role":"shell","run":"x","questions":{"max":3,"role":"boss"}}`},
		"no role allowed": {`steps: [{id: a, run: x}, {id: b, plan: "${{ steps.a.output }}", allow_roles: []}]`,
			`{"id":"b","reads":["a"],"generated":"${{ steps.a.output }}","allow_roles":[]}`},
		"plan as text": {`{defaults: {allow_roles: [b, a, b]}, steps: [{id: a, run: x}, {id: b, plan: "${{ 'steps: []' }}\n", timeout: 2h}]}`,
			`{"id":"b","generated":"${{ 'steps: []' }}","allow_roles":["a","b"],"timeout":"2h"}`},
		"defaults and a child": {`{defaults: {role: gpu, input: 1, timeout: 1s, idle_timeout: 1s, on_lost: ask, retries: 1}, steps: [{id: a, plan: {steps: [{id: a, run: x}]}}]}`,
			`{"id":"a","plan":{"steps":[{"id":"a","role":"shell","run":"x"}]},"retries":1}`},
		"review of a child": {`steps: [{id: a, plan: {steps: []}, reviews: [{id: r, run: y}]}]`,
			`{"id":"a","plan":{"steps":[]},"reviews":[{"id":"r","role":"shell","run":"y","retries":2,"timeout":"1h"}],"max_reworks":3,"on_rejected":"fail"}`},
		"review": {`steps: [{id: a, run: x, timeout: 5m, max_reworks: 0, reviews: [{id: r, run: y, role: ci, env: {B: c}, retries: 0}]}]`,
			`{"id":"a","role":"shell","run":"x","timeout":"5m","on_lost":"retry","reviews":[{"id":"r","role":"ci","run":"y","env":{"B":"c"},"timeout":"5m"}],"on_rejected":"fail"}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := storedStep(t, tc.src); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestSpellingsStoreAlike(t *testing.T) {
	const want = `{"name":"café","inputs":{"n":{"default":1e3,"type":"number"}},"limits":{"timeout":"1h30m"},"steps":[` +
		`{"id":"a","role":"echo","input":{"a":"<😀/>","b":1},"timeout":"1h","on_lost":"retry","questions":{"max":3}}]}`
	for _, src := range []string{
		"name: café\ninputs:\n  n: {type: number, default: 1e3}\nlimits: {timeout: 90m}\nsteps:\n- id: a\n  role: echo\n  input: {b: +1, a: <😀/>}\n",
		"{\n\t" + `"steps": [{"input": {"a": "\u003c\ud83d\ude00\/>", "b": 1}, "role": "echo", "id": "a", "retries": 0, "timeout": "60m"}],` +
			`"limits": {"timeout": "1h 30m"}, "inputs": {"n": {"default": 1e3, "type": "number"}}, "name": "caf\u00e9"}`,
	} {
		if got := string(parse(t, src).Stored()); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "1.5h": 90 * time.Minute, "30 s": 30 * time.Second, "1d12h": 36 * time.Hour, "1h0m5s": time.Hour + 5*time.Second,
	} {
		p := reload(t, parse(t, "steps: [{id: a, run: x, timeout: "+text+"}]"))
		if got := time.Duration(p.Steps[0].Timeout); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestGraphAndReviewNeeds(t *testing.T) {
	p := parse(t, `
steps:
  - {id: last, role: echo, input: "${{ steps['a.b'].output }}"}
  - id: a.b
    run: x
    reviews: [{id: x, run: x, needs: [z, y]}, {id: y, role: judge}, {id: z, prompt: Check, needs: y}]
`)
	if i, ok := p.Index("a.b"); i != 1 || !ok {
		t.Errorf("Index = %d, %v", i, ok)
	}
	if got := p.Graph().Order(); !reflect.DeepEqual(got, []int{1, 0}) {
		t.Errorf("Order = %v", got)
	}
	if got := p.Steps[1].ReviewNeeds(); !reflect.DeepEqual(got, [][]int{{2, 1}, nil, {1}}) {
		t.Errorf("ReviewNeeds = %v", got)
	}
}

func TestLoadRefuses(t *testing.T) {
	for stored, want := range map[string]string{
		`{"steps":[{"id":"a","plan":{"new":1}}]}`: `field "new"`,
		`{"steps":[{"id":"a","needs":["b"]}]}`:    `needs "b"`,
		`{"steps":[{"id":"a","reads":["a"]}]}`:    "cycle",
		`{"steps":[{"id":"a","kind":1}]}`:         `field "kind"`,
		`{"steps":[null]}`:                        "is null",
		`{"steps":[{"id":"a","reviews":[null]}]}`: "is null",
	} {
		if _, err := plan.Load([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Load(%s) = %v, want %s", stored, err, want)
		}
	}
}
