package executor_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

// oneSlot serves roles a and b with a single slot between them.
func oneSlot(t *testing.T, handle func(context.Context, *task) (any, error)) *executortest.Fleet {
	return executortest.Start(t, func(ex *executor.Executor) {
		executor.KeepOneSlot(ex)
		executor.Handle(ex, "a", handle, withSlots(1))
		executor.Handle(ex, "b", handle, withSlots(1))
	})
}

func chain(role string, steps int) string {
	var plan strings.Builder
	fmt.Fprintf(&plan, "steps:\n- {id: s0, role: %s}\n", role)
	for i := 1; i < steps; i++ {
		fmt.Fprintf(&plan, "- {id: s%d, role: %s, needs: [s%d]}\n", i, role, i-1)
	}
	return plan.String()
}

func TestAChainPassesThroughOneSlotByRelays(t *testing.T) {
	t.Parallel()
	const steps = 10
	fleet := oneSlot(t, func(context.Context, *task) (any, error) { return nil, nil })
	runs := 0
	// A stalled machine may use up every turn of a chain. A second chain shows that the first gave its slot back.
	expect.Until(t, "a report starts the next step", func() bool {
		run := fleet.Run(chain("a", steps), nil)
		wantOutput(t, run, "null")
		var reported time.Time
		started, relayed := 0, false
		for e, err := range fleet.Client.Events(t.Context(), run.ID, 0) {
			switch {
			case err != nil:
				t.Fatal(err)
			case e.Type == ledger.StepSucceeded:
				reported = e.Time
			case e.Type == ledger.StepStarted:
				// Events of one call have one time.
				started, relayed = started+1, relayed || e.Time.Equal(reported)
			}
		}
		if started != steps {
			t.Fatalf("%d attempts started, want %d", started, steps)
		}
		runs++
		return relayed && runs > 1
	})
}

func TestQuickStepsTakeTurnsAtOneSlot(t *testing.T) {
	t.Parallel()
	for name, roles := range map[string][]string{"two runs": {"a", "a"}, "two roles": {"a", "b"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A run that kept the slot until its work ran out would hand it over once.
			var mu sync.Mutex
			var last string
			handovers := 0
			fleet := oneSlot(t, func(_ context.Context, task *task) (any, error) {
				mu.Lock()
				defer mu.Unlock()
				if task.Run != last {
					last, handovers = task.Run, handovers+1
				}
				return nil, nil
			})
			for _, role := range roles {
				plan := fmt.Sprintf(`{inputs: {items: {type: array}}, limits: {parallel: 4}, steps: [{id: s, role: %s, for_each: "${{ inputs.items }}"}]}`, role)
				submission := client.Submission{Plan: []byte(plan), Inputs: map[string]any{"items": make([]int, 20_000)}}
				_, err := fleet.Client.Submit(t.Context(), submission)
				expect.NoError(t, err)
			}
			expect.Until(t, "the slot has changed hands again and again", func() bool {
				mu.Lock()
				defer mu.Unlock()
				return handovers > 6
			})
		})
	}
}

// barrier holds its tasks until enough of them run at once, and remembers the most that did.
type barrier struct {
	enough int
	full   chan struct{}

	mu        sync.Mutex
	now, most int
}

func (c *barrier) handle(ctx context.Context, _ *task) (any, error) {
	c.add(1)
	defer c.add(-1)
	select {
	case <-c.full:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *barrier) add(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now += n
	if c.now > c.most {
		c.most = c.now
		if c.most == c.enough {
			close(c.full)
		}
	}
}

func TestSlotsAreSharedAndCapped(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ perRole, want int }{
		"by the executor": {0, 16},
		"by each role":    {3, 6},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &barrier{enough: tc.want, full: make(chan struct{})}
			fleet := executortest.Start(t, func(ex *executor.Executor) {
				executor.Handle(ex, "a", c.handle, withSlots(tc.perRole))
				executor.Handle(ex, "b", c.handle, withSlots(tc.perRole))
			})
			// Neither role can fill the executor alone, and together they would overfill it.
			run := fleet.Run(`
inputs: {items: {type: array}}
defaults: {timeout: 30s}
steps:
  - {id: a, role: a, for_each: "${{ inputs.items }}"}
  - {id: b, role: b, for_each: "${{ inputs.items }}"}
`, map[string]any{"items": make([]int, 15)})
			wantOutput(t, run, "null")
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.most != tc.want {
				t.Errorf("%d tasks ran at once, want %d", c.most, tc.want)
			}
		})
	}
}
