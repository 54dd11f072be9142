package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"example.com/rostrum/plan"
)

// Each case has exactly one fault, whose line holds want.
var faultCases = []struct{ src, want string }{
	{"", "1:1: the file is empty"},
	{"- id: a", "1:1: a plan is a map"},
	{"name: x", "steps is missing"},
	{"steps: {a: {run: x}}", "1:8: steps must be a list"},
	{"steps: [make]", "1:9: a step must be a map"},
	{"steps: []\nworkspace: {}", `2:12: workspace needs either a path or a url`},
	{"steps: []\nlimits: {usd: 0}", "limits.usd must be a finite number above zero"},
	{"steps: []\nlimits: {usd: $5}", "limits.usd must be a plain number"},
	{"steps: []\nlimits: {tokens: -1}", "above zero, not -1"},
	{"steps: []\nlimits: {tokens: 1.5}", "limits.tokens must be a whole number"},
	{"steps: []\nlimits: {tokens: 1e19}", "at most 9007199254740991"},
	{"steps: [{id: a, run: x, questions: {role: Boss}}]", `role name "Boss"`},
	{"steps: []\nname: " + strings.Repeat("é", 201), "name has 201 characters"},
	{"limits: {steps: 1}\nsteps: [{id: a, run: x}, {id: b, run: x}]", "1:17: the plan has 2 steps, more than its limits.steps of 1"},

	{"steps: []\ntitle: ${{ steps.a.output }}", "2:8: ${{ steps.a.output }}: steps can't be used here, where expressions see only inputs"},
	{"steps: []\ntitle: ${{ event.body.title + '!' }}", "the webhook sees event"},
	{"steps: []\nlabels: {a: '${{ inputs.b }}'}", `the plan has no input "b"`},
	{"steps: []\nlabels: [web]", "labels must be a map such as {team: web}"},
	{"steps: []\nlabels: {team=web}", `label name "team=web"`},
	{"steps: []\nlabels: {team: }", `label "team" has no value`},
	{"steps: []\nlabels: {team: [a]}", `label "team" must be text`},
	{"steps: []\nlabels: {team: '${{ [1] }}'}", "needs text, a number or a boolean"},
	{"steps: []\nlabels: {team: \"a\\nb\"}", "one line"},
	{"steps: []\ntags: [web]", "use labels"},
	{"steps: []\npriority: high", "priority must be a whole number"},
	{"steps: []\npriority: 1000001", "from -1000000 to 1000000"},
	{"steps: []\nconcurrency: deploy", `write concurrency: {key: "deploy"}`},
	{"steps: []\nconcurrency: 4", "use parallel under limits"},
	{"steps: []\nconcurrency: {group: deploy}", `did you mean "key"?`},
	{"steps: []\nconcurrency: {key: a, cancel-in-progress: true}", `did you mean "cancel"?`},
	{"steps: []\nconcurrency: {limit: 2}", "concurrency needs a key"},
	{"steps: []\nconcurrency: {key: ' '}", "concurrency.key is empty"},
	{"steps: []\nconcurrency: {key: a, limit: 0}", "1 or more"},
	{"steps: []\nconcurrency: {key: " + strings.Repeat("k", 501) + "}", "limit of 500"},
	{"steps: [{id: a, run: x, concurrency: {key: a, cancel: true}}]", "goes in the plan's concurrency"},
	{"steps: [{id: a, run: x, concurrency: {key: '${{ item }}'}}]", "item exists only"},
	{"steps: [{id: a, plan: {concurrency: {key: a, cancel: true}, steps: []}}]", "a child plan can't cancel"},

	{"steps: [{id: a, sleep: 30}]", "sleep needs a unit, as in 30s"},
	{"steps: [{id: a, sleep: -5s}]", "sleep must be a duration"},
	{"steps: [{id: a, sleep: }]", "sleep must be a duration"},
	{"steps: [{id: a, sleep: {minutes: 5}}]", "sleep must be text"},
	{"steps: [{id: a, sleep: 2030-01-31}]", "not an RFC 3339 time"},
	{"steps: [{id: a, sleep: '2030-01-31T09:00:00'}]", "Z or an offset"},
	{"steps: [{id: a, sleep: '9999-12-31T23:00:00-05:00'}]", "outside the years"},
	{"steps: [{id: a, sleep: '${{ 5 }}'}]", "sleep needs text, such as a number with its unit"},
	{"steps: [{id: a, sleep: 1s, run: x}]", "has sleep and run"},
	{"steps: [{id: a, sleep: 1s, timeout: 1m}]", "a sleep step takes no timeout"},
	{"steps: [{id: a, sleep: 1s, output: {}}]", "its output is null"},
	{"steps: [{id: a, sleep: 1s, role: echo}]", "takes no role: no executor runs it"},
	{"steps: [{id: a, wait: go, retries: 1}]", "a wait step takes no retries"},
	{"steps: [{id: a, wait: go, env: {A: b}}]", "env is allowed only with run"},
	{"steps: [{id: a, wait: go, reviews: [{id: r, run: x}]}]", "takes no reviews"},
	{"steps: [{id: a, wait: 10m}]", "use sleep"},
	{"steps: [{id: a, wait: [a, b]}]", "the name of one signal"},
	{"steps: [{id: a, wait: '..'}]", "must be 1 to 100"},
	{"steps: [{id: a, wait: 'go-${{ 1 }}'}]", "wait can't hold an expression"},

	{"steps: []\non: push", "on.webhook"},
	{"steps: []\non: {pull_request: {}}", "on.webhook"},
	{"steps: []\ntrue: {schedule: {every: 1h}}", "YAML 1.1"},
	{"steps: []\non: {schedule: '0 3 * * *'}", "a schedule must be a map"},
	{"steps: []\non: {schedule: [{}]}", "either cron"},
	{"steps: []\non: {schedule: {cron: '@daily', every: 1d}}", "either cron"},
	{"steps: []\non: {schedule: {cron: 0 0 30 2 *}}", `2:23: cron "0 0 30 2 *": it would never fire`},
	{"steps: []\non: {schedule: {cron: '@daily', timezone: UTC}}", `did you mean "zone"?`},
	{"steps: []\non: {schedule: {cron: '@daily', zone: Mars/Olympus}}", "unknown time zone"},
	{"steps: []\non:\n  schedule:\n    cron: */5 * * * *", "quotes"},
	{"steps: []\non:\n  schedule:\n    cron: @daily", "quotes"},
	{"steps: []\non: {schedule: {every: 500ms}}", "every must be 1s or longer"},
	{"steps: []\non: {schedule: {every: 5}}", "every needs a unit"},
	{"steps: []\non: {schedule: {every: 1h, overlap: queue}}", "one of skip, allow"},
	{"steps: []\non: {schedule: {every: 1h, catch_up: all}}", "one of last, none"},
	{"steps: []\ninputs: {n: {}}\non: {schedule: {every: 1h}}", `input "n" is required`},
	{"steps: []\ninputs: {day: {default: x}}\non: {schedule: {every: 1h, inputs: {days: 1}}}", `no input "days"; did you mean "day"?`},
	{"steps: []\ninputs: {n: {type: integer}}\non: {schedule: {every: 1h, inputs: {n: x}}}", `input "n" doesn't fit`},
	{"steps: []\ninputs: {n: {type: integer}}\non: {schedule: {every: 1h, inputs: {n: '${{ trigger.time }}'}}}", `2030-01-01T01:00:00Z: input "n" doesn't fit`},
	{"steps: []\ninputs: {n: {}}\non: {schedule: {every: 1h, inputs: {n: '${{ trigger.date }}'}}}", `trigger has no field "date"`},
	{"steps: []\ninputs: {n: {}}\non: {schedule: {every: 1h, inputs: {n: '${{ inputs.n }}'}}}", "see only trigger"},
	{"steps: []\ninputs: {n: {default: ''}}\nconcurrency: {key: '${{ inputs.n }}'}\non: {schedule: {every: 1h}}", "4:16: this schedule could start no run"},
	{"steps: []\non: {webhook: {secret_env: S}}", "needs verify"},
	{"steps: []\non: {webhook: {verify: none, secret_env: S}}", "one of github, standard, token"},
	{"steps: []\non: {webhook: {verify: token}}", "needs secret_env"},
	{"steps: []\non: {webhook: {verify: token, secret: abc}}", "a plan holds no secret"},
	{"steps: []\non: {webhook: }", "the webhook needs verify and secret_env"},
	{"steps: []\ninputs: {n: {}}\non: {webhook: {verify: token, secret_env: S}}", "under the webhook's inputs"},
	{"steps: []\non: {webhook: {verify: token, secret_env: S, if: '${{ event.action == 1 }}'}}", `event has no field "action"`},
	{"steps: []\non: {webhook: {verify: token, secret_env: S, if: '${{ github.event.a }}'}}", "the payload is event.body"},
	{"steps: []\non: {webhook: {verify: token, secret_env: S, if: \"${{ event.headers['X-A'] == '' }}\"}}", `lower case; write "x-a"`},
	{"steps: []\non: {webhook: {verify: token, secret_env: S, if: \"${{ event.headers['x-a-token'] == '' }}\"}}", `no delivery shows the header "x-a-token"`},

	{"steps: [{run: x}]", "has no id"},
	{"steps: [{id: 'a[0]', run: x}]", "can't contain [ or ]"},
	{`steps: [{id: "a\nb", run: x}]`, "only printable"},
	{"steps: [{id: '', run: x}]", "1 to 200 characters"},
	{"steps:\n- {id: a, run: x}\n- {id: a, run: x}", `3:8: duplicate step id "a", already used on line 2`},
	{"steps: [{id: a, run: x, run: y}]", `1:25: duplicate key "run"`},
	{"steps: [{id: a, run: x, neds: []}]", `1:25: step "a": unknown key "neds" in a step; did you mean "needs"?`},
	{"steps: [{id: a, run: x, dependsOn: []}]", `did you mean "needs"?`},
	{"steps: [{id: a, run: x, Retries: 1}]", `did you mean "retries"?`},
	{"steps: [{id: a, run: x, when: true}]", `did you mean "if"?`},
	{"steps: [{id: 028, run: x}, {id: b, run: x, needs: 28}]", `needs "28", but no step has that id; did you mean "028"?`},
	{"steps:\n- {id: a, run: x}\n- id: b\n  run: x\n  needs: a, c, d", "write several as a list"},
	{"steps: [{id: a, run: x, needs: a}]", `"a" needs itself`},
	{"steps: [{id: hen, run: x, needs: egg}, {id: egg, prompt: '${{ steps.hen.output }}'}]", `1:14: dependency cycle: "hen" needs "egg" needs "hen"`},

	{"steps: [{id: a}]", "nothing to do"},
	{"steps: [{id: a, run: x, prompt: y}]", "has run and prompt"},
	{"steps: [{id: a, run: ''}]", "run is empty"},
	{"steps: [{id: a, run: [-f x]}]", "run must be text, not a list"},
	{"steps: [{id: a, run: “echo hi”}]", "curly quotes"},
	{"steps: [{id: a, run: x, for_each: [“a”]}]", "1:36: step \"a\": in “a”, curly quotes"},
	{"steps: [{id: a, run: x, env: {A: “b”}}]", "curly quotes"},
	{"steps: [{id: a, run: x, output: {type: “string”}}]", "curly quotes"},
	{"steps: [{id: a, run: x, timeout: “5s”}]", "curly quotes"},
	{"steps:\n- id: a\n  prompt: “${{ 1 }}”", "curly quotes"},
	{"steps: []\nworkspace: {path: “.”}", "curly quotes"},
	{"steps: []\nworkspace: .", "such as {path: .}"},
	{"steps: [{id: a, prompt: Read, then write}]", "a comma ends a value"},
	{"steps: [{id: a, run: x, x-base: 1}]", `unknown key "x-base"`},
	{"steps: [{id: a, run: x, timeout: 0}]", "longer than zero"},
	{"inputs: {v: {type: string, default: 1.10}}\nsteps: []", "put it in quotes"},
	{"steps: [{id: a, run: 'echo ${{ 1 }}'}]", "pass it through env"},
	{"steps: [{id: a, role: Big GPU}]", `"Big GPU" must be 1 to 64 lower-case letters, digits, _ or -, such as big-gpu`},
	{"steps: [{id: a, ask: x, role: r}]", "takes no role"},
	{"steps: [{id: a, prompt: x, env: {A: b}}]", "env is allowed only with run"},
	{"steps: [{id: a, run: x, env: {ROSTRUM_RUN: b}}]", "reserved"},
	{"steps: [{id: a, run: x, env: {A-B: b}}]", `env name "A-B"`},
	{"steps: [{id: a, run: x, approval: true}]", "approval needs ask"},
	{"steps: [{id: a, ask: x, approval: true, output: {}}]", "takes no output schema"},
	{"steps: [{id: a, run: x, tolerate: 1}]", "for_each"},
	{"steps: [{id: a, run: x, timeout: 30}]", "timeout needs a unit, as in 30s"},
	{"steps: [{id: a, run: x, timeout: 2 hours}]", "must be a duration"},
	{"steps: [{id: a, run: x, timeout: -1s}]", "must be a duration"},
	{"steps: [{id: a, run: x, timeout: 999999d}]", "must be a duration"},
	{"steps: [{id: a, run: x, timeout: 0s}]", "longer than zero"},
	{"steps: [{id: a, run: x, retries: -1}]", "0 or more"},
	{"steps: [{id: a, run: x, retries: '2'}]", "remove the quotes"},
	{"steps: [{id: a, run: x, always: yes}]", "true or false"},
	{"steps: [{id: a, run: x, on_lost: Ask}]", `did you mean "ask"?`},
	{"steps: [{id: a, run: x, backoff: {initial: 2s, max: 1s}}]", "longer than backoff.max"},
	{"defaults: {timeout: 5}\nsteps: [{id: a, run: x}, {id: b, run: x}]", "1:21: timeout needs a unit"},
	{"steps: [{id: a, run: x, reviews: [{id: r}]}]", "nothing to do; give the review"},
	{"steps: [{id: a, run: x, reviews: [{id: r, run: x}, {id: r, run: x}]}]", "duplicate review id"},
	{"steps: [{id: a, run: x, reviews: [{id: r, run: x, needs: a}]}]", "no review of this step"},
	{"steps: [{id: a, run: x, reviews: [{id: r, run: x, needs: s}, {id: s, run: x, needs: r}]}]", `"r" needs "s" needs "r"`},

	{"steps: [{id: a, plan: child.yaml}]", "plan must be a map"},
	{"steps: [{id: a, plan: null}]", "exactly one expression that gives a plan, not null"},
	{"steps: [{id: a, plan: 'steps: ${{ [] }}'}]", "exactly one expression that gives a plan"},
	{"steps: [{id: a, plan: '${{ [] }}', allow_roles: []}]", "plan needs a map, but ${{ [] }} is of type array"},
	{"steps: [{id: a, plan: '${{ {} }}'}]", "needs allow_roles"},
	{"steps: [{id: a, plan: '${{ steps.a.output }}', allow_roles: []}]", `"a" needs itself`},
	{"steps: [{id: a, plan: '${{ {} }}', allow_roles: ['*']}]", `role name "*"`},
	{"steps: [{id: a, run: x, allow_roles: [shell]}]", "allow_roles is about the child"},
	{"steps: [{id: a, run: x, plan: {steps: []}}]", "has run and plan"},
	{"steps: [{id: a, role: r, plan: {steps: []}}]", "takes no role"},
	{"steps: [{id: a, on_lost: ask, plan: {steps: []}}]", "takes no on_lost"},
	{"steps: [{id: a, idle_timeout: 1s, plan: {steps: []}}]", "takes no idle_timeout"},
	{"steps: [{id: a, env: {A: b}, plan: {steps: []}}]", "env is allowed only with run"},
	{"steps: [{id: a, run: x, reviews: [{id: r, role: r, plan: {}}]}]", `unknown key "plan" in a review`},
	{"steps: [{id: a, plan: {steps: [], workspace: {}}}]", `1:35: step "a": unknown key "workspace" in a child plan; a child can't set it`},
	{"steps:\n- id: a\n  plan:\n    steps: [{id: b}]", `4:13: step "b": nothing to do`},
	{"steps: [{id: a, run: x}, {id: b, plan: {steps: [], output: '${{ steps.a.output }}'}}]", `no step has the id "a"`},
	{"steps: [{id: a, for_each: [1], plan: {steps: [{id: b, prompt: '${{ item }}'}]}}]", "item exists only"},
	{"steps: [{id: a, allow_roles: [], plan: {steps: [{id: b, run: x}]}}]", `step "a": the child uses the role "shell"`},
	{"steps: [{id: a, allow_roles: [echo], plan: {steps: [{id: b, plan: '${{ {} }}', allow_roles: [echo, gpu]}]}}]", `uses the role "gpu"`},
	{"steps: [{id: a, plan: {inputs: {n: {}}, steps: []}}]", `input "n" is required`},
	{"steps: [{id: a, input: {dri: 1}, plan: {inputs: {dir: {default: 1}}, steps: []}}]", `no input "dri"; did you mean "dir"?`},
	{"steps: [{id: a, input: {n: x}, plan: {inputs: {n: {type: integer}}, steps: []}}]", `input "n" doesn't fit`},
	{"steps: [{id: a, input: [1], plan: {steps: []}}]", "input must be a map"},
	{"steps: [{id: a, input: '${{ 1 }}', plan: {steps: []}}]", "input needs a map"},
	{"steps: [{id: my-step, run: x}, {id: c, run: x}, {id: d, run: x, needs: 'my-step, c'}]", "write several as a list"},
	{nestedPlans(plan.MaxDepth + 1), "limit of 5 deep"},

	{"steps: [{id: a, run: x, output: integer}]", "such as {type: integer}"},
	{"steps: [{id: a, run: x, output: {type: int}}]", `did you mean "integer"?`},
	{"steps: [{id: a, run: x, output: {type: object, requried: [a]}}]", `did you mean "required"?`},
	{"steps: [{id: a, run: x, output: {total: integer}}]", "fields go under properties"},
	{"steps: [{id: a, run: x, output: {minimum: x}}]", "at /minimum: got string, want number"},
	{"steps: [{id: a, run: x, output: {$ref: other.json}}]", "must stay within the schema"},
	{"inputs: {n: {type: integer, default: x}}\nsteps: []", `1:38: input "n": the default doesn't fit`},
	{"inputs: {n: {type: integer, required: true}}\nsteps: []", "required unless it has a default"},

	{"steps: [{id: a, run: x, if: 1 < 2}]", "inside ${{ }}"},
	{"steps: [{id: a, run: x, if: '${{ true }} && ${{ true }}'}]", "exactly one expression"},
	{"steps: [{id: a, run: x, if: '${{ 1 }}'}]", "if needs true or false"},
	{"steps: [{id: a, run: x, for_each: '${{ {} }}'}]", "for_each needs a list"},
	{"steps: [{id: a, run: x, for_each: '${{ item }}'}]", "item exists only"},
	{"steps: [{id: a, prompt: '${{ index + 1 }}'}]", "index exists only"},
	{"steps: [{id: a, role: echo, input: {'${{ 1 }}': 2}}]", "can't stand in a key"},
	{"steps: []\ninputs: {n: {type: integer, default: 03}}", "drop the zero"},
	{"steps: [{id: a, role: echo, input: .inf}]", "JSON has no number"},
	{"steps: []\noutput: ${{ steps.a.output }}", `2:9: ${{ steps.a.output }}: no step has the id "a"`},
	{planWith("${{ steps.obj.output"), "never closed"},
	{planWith("${{ 'a }}"), "has no partner"},
	{planWith("${{ }}"), "the expression is empty"},
	{planWith("${{ 1 + }}"), "syntax error"},
	{planWith("${{ “a” }}"), "curly quotes"},
	{planWith("${{ steps.my-step.output }}"), `write steps["my-step"]`},
	{planWith("${{ steps.obj.output.meta.due-date }}"), `as x["my-field"]`},
	{planWith("${{ inputs.word = 'a and b' }}"), "compare with =="},
	{planWith("${{ true and inputs.word == 'a=b' }}"), "as &&, || and !"},
	{planWith("${{ len(inputs.word) }}"), "size(x)"},
	{planWith("${{ needs.obj.outputs.files }}"), "steps.ID.output"},
	{planWith("${{ secrets.KEY }}"), "as $NAME"},
	{planWith("${{ steps.obj.outputs }}"), `did you mean "output"?`},
	{planWith("${{ step.obj.output }}"), `unknown name "step"; did you mean "steps"?`},
	{planWith("${{ steps[inputs.word].output }}"), "name a step directly"},
	{planWith("${{ inputs.wrod }}"), `no input "wrod"; did you mean "word"?`},
	{planWith("${{ steps.obj.output.fiels }}"), `no field "fiels"; did you mean "files"?`},
	{planWith("${{ size(steps.obj.output['fiels']) }}"), `no field "fiels"`},
	{planWith("${{ steps.obj.output.files[0].nmae }}"), `did you mean "name"?`},
	{planWith("${{ steps.obj.output.files.filter(f, true).map(f, f.nmae) }}"), `did you mean "name"?`},
	{planWith("${{ item.nmae }}"), `did you mean "name"?`},
	{planWith("${{ steps.each.output.n }}"), `type array has no field "n"`},
	{planWith("${{ steps.each.output[0] + 'x' }}"), "+ can't be applied to (int, string)"},
	{planWith("${{ steps.obj.output.price + 'x' }}"), "type mismatch"},
	{planWith("${{ inputs.word > 1 }}"), "> can't be applied to (string, int)"},
	{planWith("${{ steps.obj.status == 'success' }}"), `a status is never "success"`},
	{planWith("${{ inputs.word.matches('(') }}"), "missing closing )"},
}

// checkFaults checks what holds for every error of Parse.
func checkFaults(t *testing.T, err error) plan.Faults {
	t.Helper()
	faults, ok := errors.AsType[plan.Faults](err)
	if !ok || len(faults) == 0 {
		t.Fatalf("got %v, want faults", err)
	}
	if text := err.Error(); len(text) > 100_000 || strings.Count(text, "\n") != len(faults)-1 {
		t.Fatalf("%d faults take %d bytes:\n%.1000s", len(faults), len(text), text)
	}
	for i, f := range faults {
		if f.Line < 1 || f.Column < 1 || i > 0 && f.Line < faults[i-1].Line {
			t.Fatalf("fault %d is misplaced:\n%v", i, err)
		}
	}
	return faults
}

func TestFaults(t *testing.T) {
	for _, tc := range faultCases {
		t.Run(tc.want, func(t *testing.T) {
			_, err := plan.Parse("plan.yaml", []byte(tc.src))
			if faults := checkFaults(t, err); len(faults) != 1 || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%s\ngives\n%v", tc.src, err)
			}
			t.Log(err)
		})
	}
}

func TestEveryFaultAtOnce(t *testing.T) {
	_, err := plan.Parse("bad.yaml", []byte(`steps:
  - {id: b, run: x, needs: [z], timeout: 1}
  - {id: hen, run: x, needs: [egg], run: y}
  - {id: egg, prompt: "${{ steps.hen.output + nope }}"}
`))
	var got []string
	for _, f := range checkFaults(t, err) {
		got = append(got, fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Column))
	}
	if want := "[bad.yaml:2:29 bad.yaml:2:42 bad.yaml:3:10 bad.yaml:3:37 bad.yaml:4:23]"; fmt.Sprint(got) != want {
		t.Errorf("got\n%v\nwant faults at %s", err, want)
	}
}

// generated makes a JSON plan of n steps; step is a format for a step's number
// and the one before it.
func generated(n int, step string) string {
	var b strings.Builder
	b.WriteString(`{"steps": [{"id": "s0", "role": "echo"}`)
	for i := 1; i < n; i++ {
		fmt.Fprintf(&b, ",\n"+step, i, i-1)
	}
	return b.String() + "]}"
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"steps": [{"id": "a", "role": "echo", "input": ` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}]}"
	}
	reload(t, parse(t, nested(100)))
	bigDefault := `{"defaults": {"input": "` + strings.Repeat("x", 1<<20) + `"},` + generated(1000, `{"id": "s%d", "needs": "s%d", "role": "echo"}`)[1:]
	for want, src := range map[string]string{
		"limit of 100":     nested(101),
		"limit of 200,000": generated(plan.MaxSteps+1, `[%d, %d]`),
		"limit of 64 MiB":  bigDefault,
		"and 4799 more":    generated(5000, `{"id": "s%d", "needs": "t%d", "role": "echo"}`),
		"(4989 more)":      strings.Replace(generated(5000, `{"id": "s%d", "needs": "s%d", "role": "echo"}`), `"s0",`, `"s0", "needs": "s4999",`, 1),
	} {
		_, err := plan.Parse("plan.json", []byte(src))
		if faults := checkFaults(t, err); !strings.Contains(faults[len(faults)-1].Message, want) {
			t.Errorf("got %.500v, want %s", err, want)
		}
	}
}
