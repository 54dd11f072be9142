package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/schema"
)

// compileArguments passes over patterns that are valid in JSON Schema but not in
// Go, such as those that look ahead.
func compileArguments(raw json.RawMessage) (*schema.Schema, error) {
	compiled, err := schema.Compile(raw)
	if err == nil {
		return compiled, nil
	}
	value, err := decode(raw)
	if err != nil {
		return nil, err
	}
	dropUnsupportedPatterns(value)
	return schema.Compile(jsonv.Must(value))
}

func dropUnsupportedPatterns(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			dropUnsupportedPatterns(item)
		}
	case map[string]any:
		if pattern, ok := v["pattern"].(string); ok {
			if _, err := regexp.Compile(pattern); err != nil {
				delete(v, "pattern")
			}
		}
		for _, field := range v {
			dropUnsupportedPatterns(field)
		}
	}
}

// checkArguments leaves the arguments in canonical form, so that the schema, the hooks,
// a person and the tool can't each read something different in them.
func (s *Session) checkArguments(call *ToolCall) error {
	arguments, err := canonical(call.Arguments)
	if err == nil {
		call.Arguments = arguments
		err = s.schemas[call.Name].Check(json.RawMessage(arguments))
	}
	if err != nil {
		return fmt.Errorf("invalid arguments for %s: %w", call.Name, err)
	}
	return nil
}

func canonical(arguments string) (string, error) {
	raw, err := jsonv.Clean([]byte(cmp.Or(strings.TrimSpace(arguments), "{}")))
	if err != nil {
		return "", err
	}
	value, err := decode(raw)
	if err != nil {
		return "", err
	}
	if _, ok := value.(map[string]any); !ok {
		return "", errors.New("they must be a JSON object")
	}
	return string(jsonv.Must(value)), nil
}

// decode keeps every digit of a number.
func decode(raw json.RawMessage) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}
