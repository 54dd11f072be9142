// Package toolargs lets a tool take its arguments as a struct.
package toolargs

import (
	"context"
	"encoding/json"
)

// Decode returns a tool's Run, which decodes the arguments and passes them to run.
func Decode[Args any](run func(context.Context, Args) (string, error)) func(context.Context, json.RawMessage) (string, error) {
	return func(ctx context.Context, raw json.RawMessage) (string, error) {
		var args Args
		if err := json.Unmarshal(raw, &args); err != nil {
			return "", err
		}
		return run(ctx, args)
	}
}
