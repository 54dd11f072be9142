package cost_test

import (
	"testing"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/testing/expect"
)

func TestTheMeterThatRunsOutEndsItsOwnTry(t *testing.T) {
	used, finished := cost.Try(10, func(outer *cost.Meter) {
		_, finished := cost.Try(1, func(inner *cost.Meter) { outer.Spend(4); inner.Spend(2) })
		expect.Equal(t, finished, false)
		cost.Try(100, func(*cost.Meter) { outer.Spend(7) })
		t.Error("the outer Try went on")
	})
	expect.Equal(t, []any{used, finished}, []any{4, false})
}

func TestALimitHoldsThoughItsPanicIsRecovered(t *testing.T) {
	_, finished := cost.Try(1, func(m *cost.Meter) {
		defer func() { _ = recover() }()
		m.Spend(2)
	})
	expect.Equal(t, finished, false)
}

func TestOnceIsPaidForOnce(t *testing.T) {
	var once cost.Once[int]
	calls := 0
	get := func(m *cost.Meter) { once.Get(m, 5, func() int { calls++; return calls }) }
	_, tooLittle := cost.Try(4, get)
	first, _ := cost.Try(5, get)
	second, _ := cost.Try(5, get)
	expect.Equal(t, []any{tooLittle, first, second, calls}, []any{false, 5, 0, 1})
}
