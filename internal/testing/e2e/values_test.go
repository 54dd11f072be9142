package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

const spellings = `[3.10,10.0,1e400,1E3,-0,123456789012345678901234567890,0.12345678901234567890123]`

func TestNumbersKeepTheirSpellingThroughARunAndItsRetry(t *testing.T) {
	r := parallelRig(t)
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
		expect.NoError(t, err)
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
	r := parallelRig(t)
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

func TestInputsComeFromFiles(t *testing.T) {
	r := parallelRig(t)
	plan := r.Write("plan.yaml", `
inputs: {items: {type: array}, title: {type: string}}
steps: []
output: ${{ inputs.title }} ${{ size(inputs.items) }}`)
	// More than Linux takes as one argument.
	r.Write("items.json", "\ufeff["+strings.Repeat("\"ticket\",\r\n", 20_000)+"0]\r\n")
	r.Write("title", "sweep\r\n")
	r.Do(0, "run", plan, "--input-file", "items=items.json", "--input-file", "title=title").Prints("sweep 20001\n")
	r.Do(0, "run", plan, "-i", "items=[]", "-i", "title=@title").Prints("@title 0\n")

	r.Do(2, "run", plan, "-i", "items=@items.json").Says("--input-file", "items=items.json")
	r.Do(2, "run", plan, "--input-file", "items=title").Says(`title: input "items" takes JSON`)
	r.Do(2, "run", plan, "--input-file", "items.json").Says("NAME=FILE")
	r.Do(2, "run", plan, "--input-file", "title=title", "-i", "title=x").Says("given twice")
	r.Do(2, "run", plan, "--input-file", "title=-", "--input-file", "items=-").Says("only once")
}

func TestValuesAsWindowsSavesThem(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	plan := r.Write("plan.yaml", `
inputs: {pasted: {type: string}, piped: {type: array}, saved: {type: string}}
steps:
  - {id: choose, ask: "Where?", output: {enum: [eu, us]}}
  - {id: write, ask: "Why?", needs: choose}
output: ["${{ inputs }}", "${{ steps.choose.output }}", "${{ steps.write.output }}"]
`)
	const utf16 = "\xff\xfea\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00"
	saved := r.Write("a note.txt", utf16)
	submit := r.Command("orchestrator", "submit", plan, "-i", "pasted=\ufeffx\r", "--input-file", "saved="+saved, "--input-file", "piped=-")
	submit.Cmd.Stdin = strings.NewReader("\ufeff[1, // one\r\n2,]\r\n")
	id := strings.TrimSpace(submit.Start().Exits(0).Stdout())
	r.Do(0, "answer", r.AwaitQuestion(id).ID, "\ufeffeu\r")
	r.Do(0, "answer", r.AwaitQuestion(id).ID, "--file", saved)
	r.Do(0, "watch", id)
	r.Do(0, "output", id, "--json").Prints(`[{"pasted":"x","piped":[1,2],"saved":"a\né"},"eu","a\né"]` + "\n")

	twice := r.Command("orchestrator", "submit", "-", "--input-file", "a=-")
	twice.Cmd.Stdin = strings.NewReader("{inputs: {a: }, steps: []}")
	twice.Start().Exits(2).Says("standard input can be read only once")
}
