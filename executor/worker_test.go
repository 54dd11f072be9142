package executor_test

import (
	"context"
	"sync"
	"testing"

	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
)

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
