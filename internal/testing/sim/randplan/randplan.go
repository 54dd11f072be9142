// Package randplan makes up small plans that mix every feature of the engine.
package randplan

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// fields is the inside of a YAML flow mapping.
type fields struct {
	*rand.Rand
	list []string
}

// maybe adds one of the choices, once in n times.
func (f *fields) maybe(n int, choices ...string) bool {
	added := f.IntN(n) == 0
	if added {
		f.list = append(f.list, pick(f.Rand, choices...))
	}
	return added
}

func (f *fields) String() string { return "{" + strings.Join(f.list, ", ") + "}" }

// quoting makes a plan fit for a CEL string within a quoted YAML one.
var quoting = strings.NewReplacer(`"`, `\x22`, `'`, `\x27`, `\`, `\x5c`, "{", `\x7b`, "}", `\x7d`)

// source makes up plans.
type source struct {
	*rand.Rand
	unattended bool
}

// New returns the YAML of a valid plan, whose roles are red and blue. Only one that is
// unattended has labels, a priority, concurrency keys, and steps that sleep or wait for a signal.
func New(r *rand.Rand, unattended bool) string { return source{r, unattended}.plan(0, 6) }

// Small returns an unattended plan of a step or two, with more fields at its top.
func Small(r *rand.Rand, fields ...string) string { return source{r, true}.plan(0, 2, fields...) }

// Keyed returns a plan with little in it but concurrency keys, at every level, so that a few runs queue and form cycles.
func Keyed(r *rand.Rand) string { return source{r, true}.keyed(0) }

func (s source) keyed(depth int) string {
	steps := make([]string, 1+s.IntN(2))
	for i := range steps {
		f := fields{Rand: s.Rand, list: []string{fmt.Sprint("id: s", i)}}
		if depth == 0 && s.IntN(4) == 0 {
			f.maybe(1, "plan: "+s.keyed(depth+1))
			f.maybe(2, "timeout: 3s")
		} else {
			f.maybe(1, "role: red", "role: blue", "role: blue, reviews: [{id: p, role: red, retries: 0}, {id: q, role: blue}]")
		}
		f.maybe(8, `for_each: "${{ [1, 2] }}"`)
		f.maybe(2, s.concurrency(false, "a", "b"))
		steps[i] = f.String()
	}
	f := fields{Rand: s.Rand, list: []string{"steps: [" + strings.Join(steps, ", ") + "]"}}
	f.maybe(2, "priority: 1", "priority: 2")
	f.maybe(6, "fail_fast: true", "limits: {timeout: 8s}")
	if s.IntN(4) > 0 {
		f.maybe(1, s.concurrency(depth == 0, "a", "b"))
	}
	return f.String()
}

func (s source) plan(depth, mostSteps int, more ...string) string {
	r := s.Rand
	steps := make([]string, 1+r.IntN(mostSteps))
	for i := range steps {
		steps[i] = s.step(i, depth)
	}
	// A plan's order need not be that of its dependencies.
	r.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	f := fields{Rand: r, list: []string{"steps: [" + strings.Join(steps, ", ") + "]"}}
	limits := fields{Rand: r}
	limits.maybe(2, "parallel: 1", "parallel: 2", "parallel: 3", "timeout: 2m", "steps: 9")
	limits.maybe(2, "tokens: 2", "tokens: 8", "tokens: 20", "usd: 1", "tokens: 12, usd: 1")
	f.maybe(1, "limits: "+limits.String())
	f.maybe(6, "fail_fast: true")
	f.maybe(2, `output: "${{ steps.s0.output }}"`)
	if s.unattended {
		f.maybe(2, "labels: {team: web}", "labels: {team: web, tier: two}", "labels: {team: data}")
		f.maybe(2, "priority: 1", "priority: 2", "priority: -1")
		f.maybe(2, s.concurrency(depth == 0, "a", "b"))
	}
	f.list = append(f.list, more...)
	return f.String()
}

// concurrency chooses among so few keys that runs meet at them.
func (s source) concurrency(mayCancel bool, keys ...string) string {
	f := fields{Rand: s.Rand, list: []string{"key: " + pick(s.Rand, keys...)}}
	f.maybe(2, "limit: 2", "limit: 2", "limit: 3")
	if mayCancel {
		f.maybe(6, "cancel: true")
	}
	return "concurrency: " + f.String()
}

func (s source) step(i, depth int) string {
	r := s.Rand
	f := fields{Rand: r, list: []string{fmt.Sprint("id: s", i)}}
	var needs []string
	for j := range i {
		if r.IntN(4) == 0 {
			needs = append(needs, fmt.Sprint("s", j))
		}
	}
	f.maybe(1, "needs: ["+strings.Join(needs, ", ")+"]")
	waits := s.unattended && r.IntN(4) == 0
	switch {
	case waits && f.maybe(3, "sleep: 300ms", "sleep: 3s", `sleep: "${{ '7s' }}"`, `sleep: "2020-01-01T00:00:00Z"`):
	case waits:
		f.maybe(1, "wait: go", "wait: go", "wait: stop")
		f.maybe(2, "output: {type: string}", "output: {type: integer}")
		f.maybe(3, "timeout: 2s", "timeout: 20s")
	case depth < 2 && (r.IntN(9) == 0 || s.unattended && r.IntN(12) == 0):
		child := s.plan(depth+1, 2-depth)
		generated := `plan: '${{ "` + quoting.Replace(child) + `" }}'`
		f.maybe(1, "plan: "+child, "plan: "+child+", allow_roles: [red, blue]", generated+", allow_roles: [red, blue]", "plan: {steps: []}")
		f.maybe(2, "retries: 1, backoff: {initial: 1s, max: 2s}")
		f.maybe(4, "timeout: 20s")
	case !f.maybe(7, "ask: Which", "ask: Sure, approval: true"):
		f.maybe(1, "role: red", "role: blue")
		f.maybe(2, "retries: 1", "retries: 2")
		f.maybe(2, "on_lost: ask", "on_lost: fail")
		f.maybe(4, "output: {type: string}")
	}
	conditions, keys := []string{`if: "${{ false }}"`, `if: "${{ true }}"`}, []string{"a", "b", "c"}
	if f.maybe(4, `for_each: "${{ [] }}"`, `for_each: "${{ [1, 2] }}"`, `for_each: "${{ [1, 2, 3, 4] }}"`) {
		f.maybe(2, "parallel: 1", "parallel: 2")
		f.maybe(2, "tolerate: 1", "tolerate: 2")
		conditions = append(conditions, `if: "${{ item != 2 }}"`, `if: "${{ 6 / (item - 1) > 2 }}"`)
		keys = append(keys, `"${{ item == 2 ? 'a' : 'c' }}"`)
	}
	if i > 0 {
		conditions = append(conditions, fmt.Sprintf(`if: "${{ steps.s%d.status == 'succeeded' }}"`, r.IntN(i)))
	}
	f.maybe(4, conditions...)
	f.maybe(3, "always: true")
	f.maybe(6, "milestone: Done")
	if s.unattended {
		f.maybe(3, s.concurrency(false, keys...))
	}
	if waits {
		return f.String()
	}
	f.maybe(2, "questions: {max: 0}", "questions: {max: 1}", "questions: {max: 2, timeout: 20s}", "questions: {role: blue}", "questions: {role: red, timeout: 20s}")
	if f.maybe(3,
		"reviews: [{id: p, role: red}]",
		"reviews: [{id: p, ask: Good}]",
		"reviews: [{id: p, role: red, retries: 0}, {id: q, role: blue}]",
		"reviews: [{id: p, role: red}, {id: q, ask: Good, needs: p}, {id: r, role: blue, needs: p}]",
	) {
		f.maybe(1, "max_reworks: 0", "max_reworks: 1", "max_reworks: 2")
		f.maybe(2, "on_rejected: ask")
	}
	return f.String()
}
