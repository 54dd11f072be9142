package orchestrator

import (
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/textenc"
	"example.com/rostrum/internal/cli"
)

// readValue reads an input or an answer from a file, however that was saved.
func readValue(path string) (string, error) {
	data, err := cli.ReadFile(path, jsonv.MaxBytes)
	if err != nil {
		return "", err
	}
	if len(data) > jsonv.MaxBytes {
		return "", cli.Refuse("%s: %w", path, jsonv.ErrTooLarge)
	}
	if data, err = textenc.Decode(data); err != nil {
		return "", cli.Refuse("%s: %w", path, err)
	}
	return string(data), nil
}
