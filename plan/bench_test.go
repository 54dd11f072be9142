package plan_test

import (
	"strconv"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

var benchmarks = []struct {
	name  string
	steps int
	step  string
}{
	{"3", 3, `{"id": "s%d", "role": "echo", "input": "${{ steps.s%d.output }}"}`},
	{"3-cel", 3, `{"id": "s%d", "role": "echo", "input": "${{ steps.s%d.output + 1 }}"}`},
	{"100000", 100_000, `{"id": "s%d", "role": "echo", "needs": ["s%d", "s0"]}`},
	{"100000-cel", 100_000, `{"id": "s%d", "role": "echo", "input": "${{ steps.s%d.output + 1 }}"}`},
	{"100000-yaml", 100_000, `{id: s%d, role: echo, needs: [s%d, s0]}`},
}

func BenchmarkParse(b *testing.B) {
	for _, bench := range benchmarks {
		b.Run(bench.name, func(b *testing.B) {
			src := generated(bench.steps, bench.step)
			for b.Loop() {
				parse(b, src)
			}
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, bench := range benchmarks {
		b.Run(bench.name, func(b *testing.B) {
			stored := parse(b, generated(bench.steps, bench.step)).Stored()
			for b.Loop() {
				expect.Must(plan.Load(stored))
			}
		})
	}
}

func sumPlan(terms int) string {
	return `
inputs: {n: {type: integer}, list: {type: array, items: {type: integer}}}
steps: [{id: a, role: echo, for_each: "${{ inputs.list }}", input: "${{ item` + strings.Repeat(" + inputs.n * 2 / 3", terms) + ` }}"}]`
}

func loadAndCompile(t testing.TB, stored []byte) {
	if p, err := plan.Load(stored); err != nil || !p.Steps[0].Input.UsesItem() {
		t.Fatal("the plan doesn't compile: ", err)
	}
}

// BenchmarkRepeat is what a service does with each run of a plan that it has seen before.
func BenchmarkRepeat(b *testing.B) {
	for _, terms := range []int{1, 200} {
		b.Run(strconv.Itoa(terms), func(b *testing.B) {
			stored := parse(b, sumPlan(terms)).Stored()
			for b.Loop() {
				loadAndCompile(b, stored)
			}
		})
	}
}
