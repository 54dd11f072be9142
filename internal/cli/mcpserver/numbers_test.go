package mcpserver_test

import (
	"encoding/json"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

func TestNumbersKeepTheirSpellingToAndFromAnAssistant(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	a := connect(t, r)
	run := a.call("submit_plan", json.RawMessage(`{"inputs": {"v": [10.0, 1e400]}, "plan": {"inputs": {"v": {}},
		"steps": [{"id": "q", "ask": "Which?", "output": {"type": "number"}}], "output": [3.10, "${{ inputs.v }}", "${{ steps.q.output }}"]}}`)).ID
	a.call("answer_question", object{"id": a.wait(run, "question").Questions[0].ID, "answer": json.RawMessage("1.50")})
	a.wait(run, "ended")
	a.call("get_output", object{"run": run}, `{"output":[3.10,[10.0,1e400],1.50]}`)
}
