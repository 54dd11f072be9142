package engine_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

const mebibyte = 1 << 20

// serve does the tasks of some roles until nothing is left to do, and returns how many those were.
func (h *host) serve(roles ...string) (tasks int) {
	for h.engine.HasWork() || h.engine.Postponing() {
		batch, _ := h.commit()
		if len(batch.SetAside) > 0 {
			h.t.Fatal(batch.SetAside)
		}
		for _, offer := range batch.Offers {
			if !slices.Contains(roles, offer.Role) {
				continue
			}
			from, claim := wire.Sender{Role: offer.Role, Executor: "x1"}, wire.Claim{Assignment: offer.Assignment, Nonce: fmt.Sprint("c", tasks)}
			grant := h.engine.Claim(h.now, from, claim)
			if grant.Task == nil {
				h.engine.Scheduler().Sweep()
				continue
			}
			tasks++
			expect.NoError(h.t, h.audits[grant.Task.Run].CheckTask(grant.Task))
			h.engine.Report(h.now, from, engine.Check(wire.Report{Claim: claim, Outcome: wire.Succeeded, Output: byRole(grant.Task)}))
		}
	}
	return tasks
}

// byRole has role big return as many bytes as its input says, and any other its input.
func byRole(task *bus.Task) json.RawMessage {
	if task.Role == "big" {
		var size int
		_ = json.Unmarshal(task.Input, &size)
		return jsonv.Must(strings.Repeat(cmp.Or(string(task.Item), "x"), size))
	}
	return task.Input
}

func (h *host) stored() (total int) {
	for _, data := range h.blobs {
		total += len(data)
	}
	for _, lines := range h.lines {
		for _, line := range lines {
			total += len(line)
		}
	}
	return total
}

func (h *host) output(run, step string) string {
	h.t.Helper()
	output, err := h.engine.Run(run).Output(step)
	if err != nil {
		h.t.Fatalf("%v: %s", err, h.engine.Run(run).Outline().Error)
	}
	var whole bytes.Buffer
	expect.NoError(h.t, ledger.Source{Items: output.Items, Blob: func(w io.Writer, v *ledger.Value) error {
		data, err := h.blobs.Get(output.BlobOwner, v)
		_, _ = w.Write(data)
		return err
	}}.Write(&whole, output.Value))
	if !h.audits[run].StandsFor(output.Value, whole.Bytes()) {
		h.t.Errorf("the ledger of %s doesn't commit to the output of %q", run, step)
	}
	return whole.String()
}

func (h *host) step(run, id string) runs.Step {
	for _, step := range h.engine.View(h.engine.Run(run), true).Steps {
		if step.ID == id {
			return step
		}
	}
	h.t.Fatalf("run %s has no step %s", run, id)
	return runs.Step{}
}

// fanOver is a plan whose step each starts children, after step text has given a string.
func fanOver(size, children int, input, child string) string {
	return fmt.Sprintf(`{steps: [{id: text, role: big, input: %d}, {id: each, for_each: "${{ lists.range(%d) }}", input: %s, plan: %s}]}`,
		size, children, input, child)
}

func TestWhatChildrenShareIsStoredAboutOnce(t *testing.T) {
	const children, beside = 40, `{t: "${{ steps.text.output }}", n: "${{ item }}"}`
	takes := func(value, output string) string {
		return `{inputs: {t: {}, n: {type: integer}}, steps: [{id: x, role: w, input: "${{ ` + value + ` }}"}], output: ` + output + `}`
	}
	sum := func(text string) string { return takes("size("+text+") + inputs.n", `"${{ steps.x.output }}"`) }
	plus := func(more int) func(size, n int) any { return func(size, n int) any { return size + n + more } }
	for name, c := range map[string]struct {
		input, child string
		want         func(size, n int) any
	}{
		"beside a field":         {beside, sum("inputs.t"), plus(0)},
		"nested":                 {`{t: {in: ["${{ item }}", "${{ steps.text.output }}"]}, n: "${{ item }}"}`, sum("inputs.t['in'][1]"), plus(0)},
		"in a text":              {`{t: "${{ item % 10 }}: ${{ steps.text.output }}", n: "${{ item }}"}`, sum("inputs.t"), plus(3)},
		"built by an expression": {`"${{ {'t': steps.text.output, 'n': item} }}"`, sum("inputs.t"), plus(0)},
		"by grandchildren":       {beside, `{inputs: {t: {}, n: {}}, output: "${{ steps.g.output }}", steps: [{id: g, input: "${{ inputs }}", plan: ` + sum("inputs.t") + `}]}`, plus(0)},
		"handed back by a task":  {beside, takes("inputs.t", `"${{ steps.x.output }}"`), func(size, _ int) any { return strings.Repeat("x", size) }},
		"handed back beside a field": {beside, takes("inputs.n", `["${{ steps.x.output }}", "${{ inputs.t }}"]`),
			func(size, n int) any { return []any{n, strings.Repeat("x", size)} }},
	} {
		for _, size := range []int{60_000, 200_000} {
			t.Run(fmt.Sprint(name, " ", size), func(t *testing.T) {
				h := newHost(t)
				run := h.submit(fanOver(size, children, c.input, c.child))
				h.serve("big")
				if size > ledger.MaxInline { // which is a blob whether or not the engine remembers it
					h.engine = h.replay()
				}
				h.engine.Scheduler().Sweep()
				h.serve("w")
				want := make([]any, children)
				for n := range want {
					want[n] = c.want(size, n)
				}
				if got := h.output(run, "each"); got != string(jsonv.Must(want)) {
					t.Errorf("got %.200s", got)
				}
				if most := 4*size + children*8_000; h.stored() > most {
					t.Errorf("%d bytes are stored, and %d would do", h.stored(), most)
				}
			})
		}
	}
}

func TestWhatATaskHandsBackIsKnownFromTheRoot(t *testing.T) {
	const children, size = 40, 60_000
	h := newHost(t)
	h.submit(fanOver(size, children, `{t: "${{ steps.text.output }}"}`, `{inputs: {t: {}}, steps: [{id: x, role: w, input: "${{ inputs.t }}"}]}`))
	h.serve("big", "w")
	if most := 4*size + children*8_000; h.stored() > most {
		t.Errorf("%d bytes are stored, and %d would do", h.stored(), most)
	}
}

func TestALargeChildPlanIsStoredAndParsedAboutOnce(t *testing.T) {
	const children, size = 40, 50_000
	child := `{description: ` + strings.Repeat("x", size) + `, steps: [{id: x, role: w}]}`
	for _, source := range []string{child, `"${{ '` + child + `' }}", allow_roles: [w]`} {
		h := newHost(t)
		run := h.submit(fanOver(1, children, "{}", source))
		h.serve("big")
		if most := 4*size + children*4_000; h.stored() > most {
			t.Errorf("%d bytes are stored, and %d would do", h.stored(), most)
		}
		for _, e := range []*engine.Engine{h.engine, h.replay()} {
			plans := map[*plan.Plan]bool{}
			for _, r := range e.Tree(e.Run(run))[1:] {
				plans[r.Plan()] = true
			}
			if len(e.Runs()) != 1+children || len(plans) != 1 {
				t.Errorf("%d runs have %d child plans between them", len(e.Runs()), len(plans))
			}
		}
	}
}

func TestChildrenNeitherCopyNorHoldWhatTheyShare(t *testing.T) {
	const children = 100
	h := newHost(t)
	h.submit(fanOver(mebibyte, children, `{t: {in: "${{ steps.text.output }}", n: "${{ item }}"}}`,
		`{inputs: {t: {type: object, properties: {in: {type: string, minLength: 1}}}}, steps: [{id: x, role: w, if: "${{ inputs.t['in'] != '' }}"}]}`))
	check := func(what string, do func()) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		do()
		runtime.ReadMemStats(&after)
		if made := (after.TotalAlloc - before.TotalAlloc) / mebibyte; made > children/2 {
			t.Errorf("%s made %d MiB", what, made)
		}
	}
	check("their start", func() { h.serve("big") })
	check("a takeover", func() { h.replay() })
	if started := len(h.engine.Runs()) - 1; started != children {
		t.Errorf("%d children started", started)
	}
}

// largeFan has a step each whose items give so many MiB.
func largeFan(items, mebibytes int, rest string) string {
	return fmt.Sprintf(`{steps: [{id: each, role: big, for_each: "${{ lists.range(%d) }}", input: %d}%s`, items, mebibytes*mebibyte, rest)
}

func listOf(items, size int) string {
	list := make([]string, items)
	for i := range list {
		list[i] = strings.Repeat(fmt.Sprint(i), size)
	}
	return string(jsonv.Must(list))
}

func TestALongListOfOutputsIsNotStoredAgain(t *testing.T) {
	h := newHost(t)
	run := h.submit(largeFan(3, 1, `, {id: all, needs: each, role: w}, {id: c, input: {l: "${{ steps.each.output }}"},
		plan: {inputs: {l: {}}, steps: [], output: "${{ size(inputs.l[2]) }}"}}], output: {all: "${{ steps.each.output }}"}}`))
	h.serve("big", "w")
	if h.output(run, "each") != listOf(3, mebibyte) || h.output(run, "") != `{"all":`+listOf(3, mebibyte)+`}` || h.output(run, "c") != "1048576" {
		t.Error("an output is not whole")
	}
	if most := 6*mebibyte + 100_000; h.stored() > most { // the child's input is a copy
		t.Errorf("%d bytes are stored, and %d would do", h.stored(), most)
	}
}

func TestOnlyAStepThatIsGivenAnOversizedListMeetsTheLimit(t *testing.T) {
	h := newHost(t)
	run := h.submit(largeFan(9, 8, `,
		{id: needs, role: w, needs: each},
		{id: input, role: w, input: {all: "${{ steps.each.output }}"}},
		{id: child, input: {all: "${{ steps.each.output }}"}, plan: {inputs: {all: {}}, steps: []}},
		{id: one, role: w, input: "${{ [size(steps.each.output), steps.each.output[3].startsWith('33')] }}"},
		{id: after, role: w, input: 1, if: "${{ steps.each.status == 'succeeded' }}"},
		{id: again, role: w, for_each: "${{ steps.each.output }}", if: "${{ index == 8 }}", input: "${{ item.startsWith('88') }}"}]}`))
	h.serve("big", "w")
	for _, id := range []string{"needs", "input", "child"} {
		if step := h.step(run, id); step.Status != runs.Failed || !strings.Contains(step.Error, "limit of 64 MiB. To take less") {
			t.Errorf("step %s is %s: %s", id, step.Status, step.Error)
		}
	}
	for id, want := range map[string]string{"one": "[9,true]", "after": "1", "again": "[" + strings.Repeat("null,", 8) + "true]"} {
		if got := h.output(run, id); got != want {
			t.Errorf("step %s gave %.100s, want %s", id, got, want)
		}
	}
}

func TestAChildHandsOnAnOversizedList(t *testing.T) {
	h := newHost(t)
	child := `{steps: [{id: each, role: big, for_each: "${{ lists.range(70).map(i, 7) }}", input: 1048576}], output: "${{ steps.each.output }}"}`
	run := h.submit(`{steps: [{id: c, output: {type: array, items: {type: string}}, plan: ` + child + `}], output: "${{ size(steps.c.output[69]) }}"}`)
	h.serve("big")
	if got := h.output(run, ""); got != "1048576" || h.stored() > 2*mebibyte {
		t.Errorf("got %.100s, with %d bytes stored", got, h.stored())
	}
}

// A retry compares these digests, also with those of a run that stored its list whole.
func TestATasksDigestDoesNotDependOnHowItsNeedsAreStored(t *testing.T) {
	var digests []string
	for _, each := range []string{
		`role: big, for_each: [0, 1, 2], input: 400000`,
		`role: w, input: ` + listOf(3, 400_000),
	} {
		h := newHost(t)
		run := h.submit(`{steps: [{id: each, ` + each + `}, {id: next, role: w, needs: each}]}`)
		h.serve("big", "w")
		for _, e := range h.decodeLines(h.lines[run]) {
			if e.Type == ledger.StepStarted && e.Step == "next" {
				digests = append(digests, e.Data.Digest)
			}
		}
	}
	if len(digests) != 2 || digests[0] != digests[1] {
		t.Errorf("the digests are %v", digests)
	}
}
