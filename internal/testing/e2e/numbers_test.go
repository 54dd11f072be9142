package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

const spellings = `[3.10,10.0,1e400,1E3,-0,123456789012345678901234567890,0.12345678901234567890123]`

func TestNumbersKeepTheirSpellingThroughARunAndItsRetry(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve("--role", "shell", "--role", "echo")
	plan := strings.ReplaceAll(`
inputs:
  flag: {type: array}
  file: {type: array}
  fallback: {type: array, items: {type: number}, default: LIST}
steps:
  - {id: items, for_each: LIST, run: 'echo "$V"', env: {V: "${{ item }}"}, output: {type: number}}
  - {id: result, run: 'echo "{\"output\": $V}" >"$ROSTRUM_RESULT"', env: {V: LIST}, output: {type: array}}
  - {id: asked, ask: "Is it ${{ inputs.flag.filter(v, v >= 0) }}?", output: {type: array}}
  - id: child
    input: {v: "${{ steps.asked.output }}"}
    plan: {inputs: {v: {}}, steps: [{id: a, role: echo, input: "${{ inputs.v }}"}], output: "${{ steps.a.output }}"}
output: ${{ [inputs.flag, inputs.file, inputs.fallback, steps.items.output, steps.result.output, steps.child.output] }}
`, "LIST", spellings)
	want := "[" + strings.Repeat(spellings+",", 5) + spellings + "]"
	id := r.Submit(plan, "-i", "flag="+spellings, "--input-file", "file="+r.Write("list.json", spellings))
	q := r.AwaitQuestion(id)
	if q.Text != "Is it "+spellings+"?" {
		t.Errorf("the question is %q", q.Text)
	}
	r.Do(0, "answer", q.ID, spellings)
	r.Do(0, "watch", id)
	retry := rig.JSON[runs.Run](r.Do(0, "retry", id, "--from", "child", "--json")).ID
	r.Do(0, "watch", retry)
	for _, id := range []string{id, retry} {
		run, err := r.Client().Run(t.Context(), id)
		if err != nil {
			t.Fatal(err)
		}
		for from, got := range map[string]json.RawMessage{
			"output":     []byte(r.Do(0, "output", id).Stdout()),
			"status":     rig.JSON[runs.Run](r.Do(0, "status", id, "--json")).Output,
			"the client": run.Output,
		} {
			if strings.Join(strings.Fields(string(got)), "") != want {
				t.Errorf("%s gives %s", from, got)
			}
		}
	}
}

func TestARunDividesByItsDeclaredTypesAfterARestart(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Serve()
	id := r.Submit(`
inputs: {x: {type: number}, n: {type: integer}}
steps:
  - {id: q, ask: "${{ [inputs.x / 2, inputs.n / 2] }}", output: {type: integer}}
output: ${{ [inputs.x / 2, inputs.n / 2, steps.q.output / 2] }}
`, "-i", "x=5", "-i", "n=5.0")
	q := r.AwaitQuestion(id)
	if q.Text != "[2.5,2]" {
		t.Errorf("the question is %q", q.Text)
	}
	server.Kill()
	r.Serve()
	r.Do(0, "answer", q.ID, "7")
	r.Do(0, "watch", id).Prints("[2.5,2,3]\n")
}
