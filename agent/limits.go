package agent

import (
	"cmp"
	"fmt"
)

func (s *Session) maxTurns() int     { return cmp.Or(s.agent.MaxTurns, 200) }
func (s *Session) maxToolCalls() int { return cmp.Or(s.agent.MaxToolCalls, 1000) }
func (s *Session) turnsLeft() int    { return s.maxTurns() + s.extraTurns - s.turns }

func (s *Session) checkTurns() error {
	if s.turnsLeft() > 0 {
		return nil
	}
	return fmt.Errorf("%w: the model gave no result in %d turns (the role's limits.turns)", ErrOutOfTurns, s.maxTurns())
}

func (s *Session) checkToolCalls() error {
	// The calls that this one is inside have not been counted yet.
	if s.toolCalls+s.scope.depth < s.maxToolCalls() {
		return nil
	}
	return fmt.Errorf("%w: the model wanted more than %d (the role's limits.tool_calls)", ErrOutOfToolCalls, s.maxToolCalls())
}

// warnings tells the model of a stop that it can still avoid.
func (s *Session) warnings() (text string) {
	if r := s.repeats; r.streak > 0 && r.streak%repeatsToWarn == 0 {
		text = fmt.Sprintf("You have called %s with the same arguments %d times, and got the same result. "+
			"Try something else, or give your result: if you keep repeating it, you will be stopped.", r.name, r.streak)
	}
	switch {
	case s.turnsLeft() == 1:
		text = paragraphs(text, "This is your last turn. Call no more tools, and reply with the result.")
	case s.toolCalls >= s.maxToolCalls():
		text = paragraphs(text, "You have used all your tool calls. Call no more, and reply with the result.")
	}
	return text
}

const (
	repeatsToWarn = 3
	repeatsToStop = 10
)

// repeats detects a model that is stuck in a loop of one call or several.
// A call that recurs among new ones, like a test after each edit, is no loop, so
// half of the repeats must have come since the last new call or result.
type repeats struct {
	// ever counts each call with its result, and lately counts only since the last new one.
	ever, lately map[string]int
	// name and streak are of the last call.
	name   string
	streak int
	stuck  string
}

func (r *repeats) add(call ToolCall, result string) {
	if r.ever == nil {
		r.ever, r.lately = map[string]int{}, map[string]int{}
	}
	arguments, err := canonical(call.Arguments)
	if err != nil {
		arguments = call.Arguments
	}
	sum := digest(call.Name, arguments, result)
	r.ever[sum]++
	if r.ever[sum] == 1 {
		clear(r.lately)
		r.stuck = ""
	}
	r.lately[sum]++
	r.name, r.streak = call.Name, r.lately[sum]
	if r.ever[sum] >= repeatsToStop && r.streak >= repeatsToStop/2 {
		r.stuck = fmt.Sprintf("%.80q %d times", call.Name, r.ever[sum])
	}
}

func (r *repeats) check() error {
	if r.stuck == "" {
		return nil
	}
	return fmt.Errorf("%w: the model repeated the same call to %s, with the same result", ErrLoop, r.stuck)
}
