package handlers

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/duration"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/sleep"
)

// echo returns its input, after the pause that the input asks for.
func echo(ctx context.Context, t *executor.Task[json.RawMessage]) (json.RawMessage, error) {
	if len(t.Input) == 0 {
		return jsonv.Null, nil
	}
	if pause := pauseOf(t.Input); pause > 0 && !sleep.For(ctx, pause) {
		return nil, context.Cause(ctx)
	}
	return t.Input, nil
}

// pauseOf is 0 unless input.sleep is a duration. Benchmarks run on echo, so
// other inputs aren't decoded at all.
func pauseOf(input json.RawMessage) time.Duration {
	if !bytes.Contains(input, []byte(`"sleep"`)) {
		return 0
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(input, &fields) != nil {
		return 0
	}
	pause, _ := duration.Parse(jsonv.Text(fields["sleep"]))
	return pause
}
