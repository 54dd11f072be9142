package plan_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

const numberInputs = `
inputs:
  x: {type: number, default: 5}
  xf: {type: number, default: 5.0}
  n: {type: integer, default: 5}
  nf: {type: integer, default: 5.0}
  ne: {type: integer, default: 9007199254740993.0e0}
  zero: {type: number, default: 0.0}
  big: {type: number, default: 18014398509481986}
  huge: {type: number, default: 18446744073709551614}
  maybe: {type: [integer, "null"], default: 5}
  optional: {anyOf: [{type: integer}, {type: "null"}], default: 5}
  either: {anyOf: [{type: integer}, {type: number}], default: 5}
  any: {default: {n: 5, list: [5, 7]}}
  ints: {type: array, items: {type: integer}, default: [5, 7.0]}
  nums: {type: array, items: {type: number}, default: [7, 5, 2.50]}
  pair: {type: array, prefixItems: [{type: integer}, {type: number}], default: [5, 5]}
  counts: {type: object, additionalProperties: {type: integer}, default: {a: 5}}
  rows:
    type: array
    items: {allOf: [{$ref: "#/$defs/row"}]}
    $defs: {row: {type: object, properties: {n: {type: integer}, x: {type: number}, next: {$ref: "#/$defs/row"}}}}
    default: [{n: 5, x: 5, other: 5, next: {n: 7}}]
  v: {type: number, default: 3.10}
  spellings: {default: [3.10, 10.0, 1e400, 1E3, -0, 123456789012345678901234567890, 0.12345678901234567890123]}
`

const spellings = `[3.10,10.0,1e400,1E3,-0,123456789012345678901234567890,0.12345678901234567890123]`

// evaluate gives the value of an expression in a step with this for_each, where item
// is 5. The plan must give the same when it is loaded.
func evaluate(t *testing.T, forEach, source string) string {
	t.Helper()
	parsed := parse(t, numberInputs+`
steps:
  - {id: it, role: echo, for_each: `+forEach+`, input: `+strconv.Quote("${{ "+source+" }}")+`}
  - {id: loose, run: x, output: {type: object}}
  - {id: typed, run: x, output: {type: object, properties: {n: {type: integer}}}}
  - {id: each, run: x, for_each: [1], output: {type: integer}}
`)
	var results []string
	for _, p := range []*plan.Plan{parsed, reload(t, parsed)} {
		inputs := expect.Must(p.Bind(nil))
		value, err := p.Steps[0].Input.JSON(plan.Scope{
			Inputs: plan.NewValue(inputs), Item: plan.NewValue([]byte("5")), Index: 3,
			Output: func(id string) (*plan.Value, error) {
				if id == "each" {
					return plan.NewValue([]byte(`[5]`)), nil
				}
				return plan.NewValue([]byte(`{"n":5}`)), nil
			},
		})
		if err != nil {
			value = []byte(strings.TrimPrefix(err.Error(), "${{ "+source+" }}: "))
		}
		results = append(results, string(value))
	}
	if results[0] != results[1] {
		t.Errorf("parsed gives %s, but loaded gives %s", results[0], results[1])
	}
	return results[0]
}

func checkValues(t *testing.T, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		t.Run(source, func(t *testing.T) {
			if got := evaluate(t, "[5]", source); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

// Each of these is 5.
func TestDivisionDropsTheRemainderOnlyBetweenKnownIntegers(t *testing.T) {
	cases := map[string]string{}
	for _, known := range []string{
		"5", "inputs.n", "inputs.nf", "inputs['n']", "inputs.maybe", "inputs.optional", "index + 2", "size('abcde')", "'abcde'.size()",
		"'abcdef'.indexOf('f')", "int(inputs.x)", "int('5')", "inputs.n * 3 - 10", "inputs.nf % 6", "-(0 - inputs.n)", "11 / 2", "dyn(5)",
		"inputs.ints[0]", "inputs.ints[index - 3]", "inputs.pair[0]", "inputs.counts.a", "inputs.counts['' + 'a']",
		"inputs.rows[0].n", "inputs.rows[0].next.n - 2", "steps.typed.output.n", "steps.each.output[0]", "[steps.typed][0].output.n",
		"index > 0 ? inputs.n : 1", "(index > 0 ? inputs.ints : [])[0]", "[5, 0.5][0]", "{'a': 5, 'b': 0.5}.a", "(inputs.ints + [1])[0]",
		"inputs.rows.map(r, r.n)[0]", "inputs.rows.filter(r, r.x > 0)[0].n", "inputs.rows.sortBy(r, r.x)[0].n", "inputs.ints.sort()[0]",
		"inputs.rows.map(r, {'k': r.n})[0].k", "[inputs.ints].flatten()[0]", "lists.range(6)[5]", "inputs.ints.slice(0, 1).reverse().distinct()[0]",
		"math.abs(inputs.n)", "math.greatest(inputs.nf, 1)", "math.least(inputs.ints)", "math.least(5, 6, 7)", "duration('5h').getHours()",
	} {
		cases["("+known+") / 2"] = "2"
	}
	for _, unknown := range []string{
		"inputs.x", "inputs.xf", "inputs.either", "inputs.any.n", "inputs.any.list[0]", "item", "5.0", "double(inputs.n)",
		"inputs.x + 0", "1 * inputs.any.n", "inputs.x % 6", "inputs.x * 2 / 2", "-(0 - inputs.x)", "math.abs(inputs.x)", "math.floor(inputs.x)",
		"inputs.nums[1]", "inputs.pair[1]", "inputs.pair[index - 3]", "inputs.rows[0].x", "inputs.rows[0].other", "inputs.rows[0]['' + 'n']",
		"steps.loose.output.n", "index > 0 ? 5 : inputs.x", "[5, 0.5][index - 3]", "([0.5, 5].reverse())[0]", "(inputs.ints + inputs.nums)[0]",
		"inputs.rows.map(r, r.x)[0]", "[inputs.x].map(index, index)[0]", "[{'n': inputs.x}].map(inputs, inputs.n)[0]", "math.greatest(5, inputs.zero)",
	} {
		cases["("+unknown+") / 2"] = "2.5"
	}
	checkValues(t, cases)
}

func TestArithmetic(t *testing.T) {
	checkValues(t, map[string]string{
		"[11 / inputs.x, 11 / inputs.n, inputs.n / inputs.rows[0].next.n, -7 / 2, 5u / 2u]": "[2.2,2,0,-3,2]",
		"[inputs.ints.map(v, v / 2), inputs.nums.map(v, v / 2)]":                            "[[2,3],[3.5,2.5,1.25]]",
		"inputs.nums.sortBy(v, v / 5)":                                                      "[2.50,5,7]",
		"[inputs.n / 2.0, inputs.n * 1.5, inputs.x / 2 + 1, inputs.x / 2 * 1.5]":            "[2.5,7.5,3.5,3.75]",
		"[inputs.x / 2 == 2.5, steps.loose.output.n / 2 == 2.5, inputs.x / 2 > 2]":          "[true,true,true]",
		"inputs.x / 2 == 2.5 && inputs.xf == 5 && inputs.xf % 2 == 1":                       "true",
		"[math.ceil(inputs.x / 2), math.ceil(inputs.any.n / 5), int(inputs.x / 2)]":         "[3.0,1.0,2]",
		"[inputs.nf + 1, size(lists.range(inputs.nf)), inputs.ne / 1]":                      "[6,5,9007199254740993]",
		"[inputs.big / 2, inputs.huge / 2]":                                                 "[9007199254740993,9223372036854775807]",
		"[inputs.ints[inputs.x / 5], inputs.ints[inputs.xf / 5], lists.range(10 / item)]":   "[7.0,7.0,[0,1]]",
		"inputs.n / 0":               "division by zero",
		"inputs.x / 0":               "division by zero",
		"inputs.x / inputs.zero > 1": "division by zero",
		"inputs.xf % 0":              "modulus by zero",
		"inputs.any.list / 2":        "type mismatch: / can't be applied to (list, int)",
	})
}

func TestAnItemIsAKnownIntegerIfItsListSaysSo(t *testing.T) {
	for forEach, want := range map[string]string{
		`[5, 7]`: "2.5", `[5, 7.5]`: "2.5", `"${{ inputs.nums }}"`: "2.5", `"${{ inputs.any.list }}"`: "2.5",
		`"${{ inputs.any.list.map(v, v + 1) }}"`: "2.5", `"${{ inputs.ints }}"`: "2", `"${{ lists.range(9) }}"`: "2",
		`"${{ steps.each.output }}"`: "2", `"${{ inputs.rows.map(r, r.n) }}"`: "2",
	} {
		if got := evaluate(t, forEach, "item / 2"); got != want {
			t.Errorf("for_each: %s gives %s, want %s", forEach, got, want)
		}
	}
}

func TestEveryFieldDividesByItsOwnPlansTypes(t *testing.T) {
	src := strings.ReplaceAll(`
inputs: {n: {type: integer}}
steps:
  - {id: a, run: x, for_each: [HALF], if: "${{ inputs.n / 2 == 2 }}", env: {V: HALF}, input: HALF}
  - {id: b, prompt: HALF, reviews: [{id: r, run: x, env: {V: HALF}}, {id: s, prompt: HALF}, {id: t, ask: HALF}]}
  - {id: c, ask: HALF}
  - {id: d, plan: "${{ string(inputs.n / 2) }}", allow_roles: []}
  - {id: e, input: {n: 5}, plan: {inputs: {n: {type: number}}, steps: [], output: HALF}}
output: HALF
`, "HALF", `"${{ inputs.n / 2 }}"`)
	parsed := parse(t, src)
	for _, p := range []*plan.Plan{parsed, reload(t, parsed)} {
		a, b := p.Steps[0], p.Steps[1]
		var got []string
		for _, template := range []*plan.Template{
			a.ForEach, a.If, a.Env["V"], a.Input, b.Prompt, b.Reviews[0].Env["V"], b.Reviews[1].Prompt, b.Reviews[2].Ask,
			p.Steps[2].Ask, p.Steps[3].Generated, p.Output, p.Steps[4].Plan.Output,
		} {
			got = append(got, expect.Must(template.Text(scopeOf([]byte(`{"n":5}`)))))
		}
		if got, want := strings.Join(got, " "), "[2] true 2 2 2 2 2 2 2 2 2 2.5"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheSearchForIntegersIsBounded(t *testing.T) {
	tangle := "[[1]]" + strings.Repeat(".map(v, index > 0 ? v : v)", 60) + "[0][0]"
	if got := evaluate(t, "[5]", tangle+" / 2"); !strings.Contains(got, "cost limit") {
		t.Errorf("got %s", got)
	}
	// Only a division needs the search to end.
	for rest, want := range map[string]string{" + 1": "2", " + inputs.ints[0] / 2": "3", " + inputs.nums[1] / 2": "3.5"} {
		if got := evaluate(t, "[5]", tangle+rest); got != want {
			t.Errorf("with%s: got %s, want %s", rest, got, want)
		}
	}
}

func TestAnExpressionIsNotCompiledAgainForEachPlan(t *testing.T) {
	allocations := func(terms int) float64 {
		stored := parse(t, sumPlan(terms)).Stored()
		return testing.AllocsPerRun(10, func() { loadAndCompile(t, stored) })
	}
	if short, long := allocations(1), allocations(100); long > 2*short {
		t.Errorf("a plan takes %v allocations with a short expression, and %v with a long one", short, long)
	}
}

func TestANumberThatPassesThroughKeepsItsSpelling(t *testing.T) {
	checkValues(t, map[string]string{
		"[1.10, // 東 9.9\r\n\t'😀', 2.20,\n- // 8.8\n3.30]": `[1.10,"😀",2.20,-3.30]`,
		"inputs.spellings":                                                        spellings,
		"inputs.spellings.map(v, v)":                                              spellings,
		"inputs.spellings.filter(v, v >= 0)":                                      spellings,
		"index > 0 ? inputs.spellings : []":                                       spellings,
		"[inputs.spellings].flatten().distinct()":                                 spellings,
		"inputs.spellings.slice(0, 2) + inputs.spellings.slice(2, 7)":             spellings,
		"inputs.spellings.sort()":                                                 "[-0,0.12345678901234567890123,3.10,10.0,1E3,123456789012345678901234567890,1e400]",
		"inputs.spellings.map(v, string(v)).join(',')":                            strconv.Quote(strings.Trim(spellings, "[]")),
		"[inputs.spellings[2], {'k': inputs.v}, dyn(inputs.nf)]":                  `[1e400,{"k":3.10},5.0]`,
		"[math.greatest(inputs.v, 1), math.least(inputs.nums)]":                   "[3.10,2.50]",
		"'%s %% %.1f %s'.format([inputs.v, inputs.v, [{'k': inputs.v}]])":         `"3.10 % 3.1 [{k: 3.10}]"`,
		"{inputs.v: 1, 'k': {inputs.v: 2}[3.1]}":                                  `{"3.10":1,"k":2}`,
		"['é東', 3.10, -3.10, - 1E3, .50, (2.0), index > 0 ? 1.10 : 1.20, --1.50]": `["é東",3.10,-3.10,-1E3,0.50,2.0,1.10,1.50]`,
		"[inputs.v + 0, -inputs.v, double(inputs.v), int(inputs.v)]":              "[3.1,-3.1,3.1,3]",
	})
}

func TestSpellingDoesNotChangeAComparison(t *testing.T) {
	checkValues(t, map[string]string{
		"[inputs.v == 3.1, 3.1 == inputs.v, inputs.v != 3.1, inputs.v < 3.9, 3 < inputs.v]":  "[true,true,false,true,true]",
		"[1000 in inputs.spellings, inputs.v in [3.1], 3.2 in inputs.spellings]":             "[true,true,false]",
		"[inputs.ints == [5, 7], {'a': [3.1]} == {'a': [inputs.v]}, inputs.ints == [5, 8]]":  "[true,true,false]",
		"[inputs.nf in {5: 1}, {5: 1}[inputs.nf], 3.1 in {inputs.v: 1}]":                     "[true,1,true]",
		"[[inputs.v, 3.1, 3.100].distinct(), type(inputs.v) == double, inputs.v == null]":    "[[3.10],true,false]",
		"[inputs.nums.exists_one(v, v == 2.5), inputs.spellings[4] == 0, has(inputs.any.n)]": "[true,true,true]",
	})
}

func TestLongIntegersAreComparedByEveryDigit(t *testing.T) {
	const ids = `[123456789012345678901234567890,123456789012345678901234567891]`
	got, err := parse(t, planWith("${{ inputs.any.distinct() }}")).Steps[0].Input.JSON(scopeOf([]byte(`{"any":` + ids + `}`)))
	if string(got) != ids {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNumbersInAPlanAndItsInputsKeepTheirSpelling(t *testing.T) {
	for _, src := range []string{
		"inputs: {v: {}}\nsteps:\n- id: a\n  run: x\n  for_each: LIST\n  input: LIST\n  env: {V: LIST}\noutput: LIST",
		`{"inputs": {"v": {}}, "steps": [{"id": "a", "run": "x", "for_each": LIST, "input": LIST, "env": {"V": LIST}}], "output": LIST}`,
	} {
		p := reload(t, parse(t, strings.ReplaceAll(src, "LIST", spellings)))
		for _, template := range []*plan.Template{p.Steps[0].ForEach, p.Steps[0].Input, p.Steps[0].Env["V"], p.Output} {
			if got, err := template.Text(plan.Scope{}); got != spellings {
				t.Errorf("got %s, %v", got, err)
			}
		}
		typed, _ := p.ParseInput("v", `{"b": `+spellings+`, "a": 1.0, /* last */}`)
		if got, err := p.Bind(map[string]json.RawMessage{"v": typed}); string(got) != `{"v":{"a":1.0,"b":`+spellings+`}}` {
			t.Errorf("bound as %s, %v", got, err)
		}
	}
}
