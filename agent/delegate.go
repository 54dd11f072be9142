package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/agent/internal/toolargs"
	"example.com/rostrum/bus"
	"example.com/rostrum/internal/attempt/briefing"
	"example.com/rostrum/internal/base/jsonv"
)

// Delegate gives the model the tool delegate, which hands work to the listed
// roles and no others, as a child run. The agent holds no slot meanwhile.
func Delegate(roles ...string) Capability {
	listed := strings.Join(roles, ", ")
	schema := `{"type":"object","required":["tasks"],"properties":{"tasks":{"type":"array","minItems":1,"items":{` +
		`"type":"object","required":["role","prompt"],"properties":{` +
		`"role":{"type":"string","description":` + string(jsonv.Must("One of: "+listed)) + `},` +
		`"prompt":{"type":"string","minLength":1,"description":"The whole task: the role sees nothing of your conversation"}}}}}}`
	return func(_ context.Context, s *Session) (Kit, error) {
		return Kit{Tools: []Tool{{
			Name:        "delegate",
			Description: "Hand tasks to other roles (" + listed + "), and wait for them all. They run side by side, and their results return in order.",
			Schema:      json.RawMessage(schema),
			Repeatable:  true,
			Run: toolargs.Decode(func(_ context.Context, arguments struct{ Tasks []bus.Subtask }) (string, error) {
				for _, sub := range arguments.Tasks {
					if !slices.Contains(roles, sub.Role) {
						return "", fmt.Errorf("you may not delegate to role %.80q, only to %s; no task was started", sub.Role, listed)
					}
				}
				results, err := s.Delegate(arguments.Tasks...)
				return describeResults(results), err
			}),
		}}}, nil
	}
}

func describeResults(results []bus.Result) string {
	var p briefing.Page
	for i, r := range results {
		if number := fmt.Sprintf(` task="%d"`, i+1); r.Error != "" {
			p.Tagged("failed", number, r.Error)
		} else {
			p.Tagged("result", number, jsonv.Text(r.Output))
		}
	}
	return strings.TrimSpace(p.String())
}
