package awake

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestATimeoutEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, d := range []time.Duration{0, time.Microsecond, 35 * time.Millisecond, time.Hour + time.Millisecond} {
			began := time.Now()
			ctx, cancel := WithTimeout(t.Context(), d)
			<-ctx.Done()
			cancel()
			if took := time.Since(began); took != d || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
				t.Errorf("a timeout of %s ended after %s with %v", d, took, ctx.Err())
			}
		}
	})
}

func TestACancellationIsNoTimeout(t *testing.T) {
	ctx, cancel := WithTimeout(t.Context(), time.Hour)
	cancel()
	if !errors.Is(ctx.Err(), context.Canceled) || Sleep(ctx, time.Hour) {
		t.Errorf("got %v", ctx.Err())
	}
}

func TestStopSaysWhatWasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := make(chan struct{}, 2)
		early, late := AfterFunc(time.Minute, func() { calls <- struct{}{} }), AfterFunc(time.Minute, func() { calls <- struct{}{} })
		time.Sleep(2500 * time.Millisecond)
		left := early()
		time.Sleep(time.Hour)
		if left != 57500*time.Millisecond || late() != 0 || len(calls) != 1 {
			t.Errorf("%s and %s were left, after %d calls", left, late(), len(calls))
		}
	})
}

func TestASuspensionCostsTwoSteps(t *testing.T) {
	suspended := timer{left: time.Minute, step: time.Second, looked: time.Now().Add(-time.Hour)}
	if suspended.count(); suspended.left != 58*time.Second {
		t.Errorf("%s is left", suspended.left)
	}
}
