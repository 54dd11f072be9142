package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/runs"
)

func (s *server) addSignalTool() {
	add(s, tool{
		name: "send_signal", required: []string{"run", "name"}, changes: true,
		description: "Send a run a signal, which can't be taken back. It is kept until a `wait` step of that name takes its value as output. " +
			"It stands for something that happened outside, so send it only if you know that it did, or the user asks. This can't approve or reject.",
		parameters: runParameter + `,
			"name": {"type": "string", "minLength": 1, "description": "The name that the step waits for"},
			"value": {"description": "A value that fits the step's output schema. Default null"},
			"key": {"type": "string", "description": "Send at most once: the same key, name and value count as one signal"}`,
	}, s.signal)
}

func (s *server) signal(ctx context.Context, a struct {
	Run, Name, Key string
	Value          json.RawMessage
}) (any, error) {
	// With a key it can be sent again, if the server goes away before it answers.
	key := cmp.Or(a.Key, rand.Text())
	return s.Call(ctx, true, func(c Connection) (any, error) {
		if !runs.IsID(a.Run) { // at a second try, @latest may be another run
			found, err := c.Outline(ctx, a.Run)
			if err != nil {
				return nil, err
			}
			a.Run = found.ID
		}
		run, err := c.Signal(ctx, a.Run, a.Name, runs.Signal{Value: a.Value, Key: key})
		// Some clients send every untyped value as a string, such as "3" for 3.
		if isBadRequest(err) && len(a.Value) > 0 && a.Value[0] == '"' {
			if typed, again := c.Signal(ctx, a.Run, a.Name, runs.Signal{Text: new(jsonv.Text(a.Value)), Key: key}); !isBadRequest(again) {
				run, err = typed, again
			}
		}
		if err != nil {
			return nil, err
		}
		return withServerNote(c.undriven(run), map[string]any{"signalled": run.ID, "status": run.Status}), nil
	})
}
