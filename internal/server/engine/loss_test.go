package engine_test

import (
	"fmt"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

// attemptsUntilFailure plays the commands of each attempt until the plan's one step has failed.
func attemptsUntilFailure(t *testing.T, plan string, commands func(n int) []string) int {
	s := newScript(t)
	s.run(parseCommand("submit", plan))
	for n := 1; n < 1000; n++ {
		for _, line := range commands(n) {
			s.run(parseCommand(line, ""))
		}
		if s.engine.Run(s.current).Outline().Status == runs.Failed {
			return n
		}
	}
	return -1
}

func TestAKillerThatAlwaysSavesSomethingNewStillFails(t *testing.T) {
	expect.Equal(t, attemptsUntilFailure(t, "steps: [{id: a, role: w}]", func(n int) []string {
		return []string{fmt.Sprint("record a seq=1 ", n), "advance 15s"}
	}), 23)
}

func TestAHandlerThatRewordsARefusedDelegationStillFails(t *testing.T) {
	expect.Equal(t, attemptsUntilFailure(t, "{limits: {steps: 1}, steps: [{id: a, role: w}]}", func(n int) []string {
		return []string{fmt.Sprintf(`delegate a [{"role":"w","prompt":"%d"}]`, n)}
	}), 100)
}
