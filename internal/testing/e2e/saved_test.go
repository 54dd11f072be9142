package e2e

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

func TestValuesAsWindowsSavesThem(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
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
