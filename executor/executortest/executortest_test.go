package executortest_test

import (
	"context"
	"sync/atomic"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
)

func TestHandlersStopWithTheTest(t *testing.T) {
	var returned atomic.Bool
	t.Run("leaves a run going", func(t *testing.T) {
		started := make(chan struct{})
		fleet := executortest.Start(t, func(ex *executor.Executor) {
			executor.Handle(ex, "w", func(ctx context.Context, _ *executor.Task[any]) (any, error) {
				defer returned.Store(true)
				started <- struct{}{}
				<-ctx.Done()
				return nil, ctx.Err()
			})
		})
		_, err := fleet.Client.Submit(t.Context(), client.Submission{Plan: []byte("steps: [{id: a, role: w}]")})
		expect.NoError(t, err)
		<-started
	})
	if !returned.Load() {
		t.Error("the handler outlived its test")
	}
}
