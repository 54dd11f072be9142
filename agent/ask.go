package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/agent/internal/toolargs"
	"example.com/rostrum/agent/internal/toolname"
	"example.com/rostrum/executor"
)

// Ask gives the model the tool ask, which puts a question to a person. The agent
// holds no slot until the answer comes.
func Ask() Capability {
	return func(_ context.Context, s *Session) (Kit, error) {
		return Kit{Tools: []Tool{{
			Name:        "ask",
			Description: "Ask a person a question, and wait for the answer. Use it only for what you can neither find out nor decide yourself.",
			Schema: json.RawMessage(`{"type":"object","required":["question"],"properties":{` +
				`"question":{"type":"string","description":"The question, with what someone who has not followed your work needs to answer it"}}}`),
			Repeatable: true,
			Run: toolargs.Decode(func(_ context.Context, arguments struct{ Question string }) (string, error) {
				if strings.TrimSpace(arguments.Question) == "" {
					return "", errors.New("the question is empty")
				}
				return s.Ask(arguments.Question)
			}),
		}}}, nil
	}
}

// RequireApproval has a person approve each call of the named tools before it is made.
// A name that ends in * stands for all that start that way. Any other must be a
// tool's, so that a misspelling can't leave one unguarded.
//
// List it after any capability that changes arguments: what the person sees is
// then what runs.
func RequireApproval(tools ...string) Capability {
	guarded := toolname.List(slices.Clone(tools))
	return func(_ context.Context, s *Session) (Kit, error) {
		return Kit{
			BeforeModel: func(context.Context, *Request) error {
				if name, ok := guarded.Missing(func(name string) bool { return s.schemas[name] != nil }); ok {
					return executor.Permanent(fmt.Errorf("approve names %q, and the role has no such tool", name))
				}
				return nil
			},
			BeforeTool: func(_ context.Context, call *ToolCall) error {
				if !guarded.Has(call.Name) {
					return nil
				}
				approved, note, err := s.AskApproval(fmt.Sprintf("May role %s call %s with these arguments?\n%s", s.Task().Role, call.Name, call.Arguments))
				if err != nil || approved {
					return err
				}
				return rejection(note)
			},
		}, nil
	}
}

// rejection is a person's refusal of a call, with their note.
type rejection string

func (r rejection) Error() string {
	const text = "A person rejected this call, and it was not made."
	if r == "" {
		return text
	}
	return text + " Their note: " + string(r)
}
