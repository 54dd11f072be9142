package core_test

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/sim"
	"example.com/rostrum/plan"
)

// With the race detector, this shows that a job shares nothing unguarded with the inputs that go on meanwhile.
func TestAJobRunsBesideItsRunsClaims(t *testing.T) {
	p, err := plan.Parse("plan.yaml", []byte(`
inputs: {known: {default: [`+strings.Repeat("1, ", 100)+`2]}}
steps:
  - {id: first, plan: {steps: [], output: {n: 3}}}
  - id: each
    needs: first
    role: w
    for_each: [0, 1, 2, 3]
    input: "${{ lists.range(item == 0 ? 30000 : 1).all(n, 2 in inputs.known) ? steps.first.output.n + item : 0 }}"`))
	expect.NoError(t, err)
	inputs, err := p.Bind(nil)
	expect.NoError(t, err)
	now, from := time.Now(), wire.Sender{Role: "w", Executor: "x"}
	c := core.New(core.Config{Blobs: sim.Blobs{}, Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Lease: time.Minute, Dispatch: true})
	_, err = c.Engine.Submit(now, engine.Submission{ID: "r", Parsed: p, Stored: p.Stored(), Bound: inputs})
	expect.NoError(t, err)
	input := func(item int) string {
		claim := wire.Claim{Assignment: wire.Assignment{Task: wire.TaskID{Run: "r", Step: 1, Item: item + 1}, Attempt: 1}, Nonce: fmt.Sprint("n", item)}
		if task := c.Engine.Claim(now, from, claim).Task; task != nil {
			return string(task.Input)
		}
		return "refused"
	}
	expect.Equal(t, input(0), "refused")
	job := c.Ready().Jobs[0]
	var working sync.WaitGroup
	working.Go(job.Do)
	expect.Equal(t, []string{input(1), input(2), input(3)}, []string{"4", "5", "6"})
	working.Wait()
	c.Engine.Finish(now, job)
	expect.Equal(t, input(0), "3")
}
