package agent

import (
	"encoding/json"
	"slices"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/jsonv"
)

// wait pairs a suspension with its outcome. A task's Answers and Delegations
// only grow, so the outcome will be at the length that its list had.
type wait struct {
	Key        string `json:"key"`
	Delegation bool   `json:"delegation,omitempty"`
	At         int    `json:"at"`
}

// Ask puts a question to a person. At first it returns a suspension, which the
// caller returns in turn. When the caller runs again, it returns the answer.
func (s *Session) Ask(question string) (string, error) {
	question = s.secrets.Hide(question)
	answers := s.taskOrEmpty().Answers
	at, err := s.await(wait{Key: s.scope.key("ask", question), At: len(answers)}, executor.Ask(question))
	if err != nil {
		return "", err
	}
	return s.secrets.Hide(jsonv.Text(answers[at].Answer)), nil
}

// AskApproval is Ask for a person's approval, and also returns any note that they
// gave. Only their approval of this very text, at this point, counts as one.
func (s *Session) AskApproval(text string) (approved bool, note string, err error) {
	text = s.secrets.Hide(text)
	answers := s.taskOrEmpty().Answers
	at, err := s.await(wait{Key: s.scope.key("approve", text), At: len(answers)}, executor.AskApproval(text))
	if err != nil {
		return false, "", err
	}
	return string(answers[at].Answer) == "true", s.secrets.Hide(answers[at].Note), nil
}

// Delegate is Ask for subtasks, which run on the fleet. Their results are in order.
func (s *Session) Delegate(subtasks ...bus.Subtask) ([]bus.Result, error) {
	if len(subtasks) == 0 {
		return nil, nil
	}
	subtasks = slices.Clone(subtasks)
	for i := range subtasks {
		sub := &subtasks[i]
		sub.Prompt, sub.Input = s.secrets.Hide(sub.Prompt), s.secrets.HideJSON(sub.Input)
	}
	listed, err := json.Marshal(subtasks)
	if err != nil {
		return nil, err
	}
	done := s.taskOrEmpty().Delegations
	at, err := s.await(wait{Key: s.scope.key("delegate", string(listed)), Delegation: true, At: len(done)}, executor.Delegate(subtasks...))
	if err != nil {
		return nil, err
	}
	return done[at], nil
}

// await returns where the outcome is, or else suspends the attempt. It does so
// again if the last attempt died between its checkpoint and its report.
func (s *Session) await(now wait, suspension error) (int, error) {
	if s.stopErr != nil {
		return 0, s.stopErr
	}
	if earlier, ok := s.waits[now.Key]; ok && earlier.At < now.At {
		return earlier.At, nil
	}
	s.stage(entry{Wait: &now})
	s.Logf("[waiting for the %s]", headAndTail(suspension.Error(), loggedBytes, ""))
	return 0, s.stop(suspension)
}
