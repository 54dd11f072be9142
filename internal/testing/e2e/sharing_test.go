package e2e

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

const handsBackWhatItShares = `
inputs: {text: {type: string}}
steps:
  - id: each
    for_each: [0, 1, 2, 3, 4, 5]
    input: {text: "${{ inputs.text }}", n: "${{ item }}"}
    plan:
      inputs: {text: {type: string}, n: {type: integer}}
      steps: [{id: x, role: echo, input: "${{ inputs.text }}"}]
      output: ["${{ inputs.n }}", "é${{ steps.x.output }}"]
  - {id: last, role: echo, needs: each, input: 1}
output: ${{ steps.each.output }}
`

func TestAChildThatSharesItsValuesIsWholeOnItsOwn(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--role", "echo")
	text := strings.Repeat("0123456789", 30_000)
	root := r.Submit(handsBackWhatItShares, "--input-file", "text="+r.Write("text", text))
	var items []string
	for _, n := range "012345" {
		items = append(items, "["+string(n)+`,"é`+text+`"]`)
	}
	list := "[" + strings.Join(items, ",") + "]\n"
	r.Do(0, "watch", root).Prints(list)
	child := rig.JSON[runs.Run](r.Do(0, "status", root, "--json")).Steps[4].Children[0]
	check := func(r *rig.Rig) {
		t.Helper()
		r.Do(0, "output", child).Prints(items[3] + "\n")
		r.Do(0, "output", root, "each").Prints(list)
		if got := rig.JSON[runs.Run](r.Do(0, "status", child, "--json")).Output; string(got) != items[3] {
			t.Errorf("status gives %.100s", got)
		}
		r.Do(0, "verify", child).Shows("1 blob")
		blobs := filepath.Join(r.Dir, "blobs")
		export := r.Write("child.jsonl", r.Do(0, "ledger", child, "--json", "--blobs", blobs).Stdout())
		r.Do(0, "verify", export, "--blobs", blobs).Shows("1 blob")
	}
	check(r)
	for _, offset := range []int{1, 5, 8, 9, len(items[0]) - 1, len(items[0]), len(items[0]) + 9, len(list) - 100, len(list) - 1} {
		output, err := r.Client().OpenOutput(t.Context(), root, "each", offset)
		expect.NoError(t, err)
		got, err := io.ReadAll(output)
		if expect.NoError(t, output.Close()); err != nil || string(got) != list[offset:] || output.Size != len(list)-1 {
			t.Errorf("from %d of %d bytes, the output is %.30q (%v)", offset, output.Size, got, err)
		}
	}

	file := filepath.Join(r.Dir, "runs.tar.gz")
	r.Do(0, "backup", file)
	restored := rig.New(t)
	restored.Do(0, "restore", file)
	check(restored)

	retry := rig.JSON[runs.Run](r.Do(0, "retry", root, "--json")).ID
	r.Do(0, "watch", retry)
	r.Do(0, "prune", root)
	r.Do(2, "output", child)
	r.Do(0, "output", retry).Prints(list)
	r.Do(0, "verify", retry)
	for _, step := range rig.JSON[runs.Run](r.Do(0, "status", retry, "--json")).Steps[1:] {
		if !step.Reused {
			t.Errorf("the retry did %s again", step.ID)
		}
	}
}
