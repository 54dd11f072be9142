package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/schema"
	"example.com/rostrum/internal/base/textenc"
)

// ParseValue reads a value that a person typed or saved, an input or an answer, as
// text or as JSON, whichever its schema asks for. A list or a map may have comments and final commas.
// The error starts with a verb, as in "is empty", to follow the name of what was read.
func ParseValue(valueSchema json.RawMessage, text string) (json.RawMessage, error) {
	value, err := schema.FromText(valueSchema, []byte(text))
	if err == nil {
		return value, nil
	}
	if schema.IsText(valueSchema) || errors.Is(err, jsonv.ErrTooLarge) || !utf8.ValidString(text) {
		return nil, fmt.Errorf("is %w", err)
	}
	strict := document.StrictJSON(text)
	if value, err = schema.FromText(valueSchema, []byte(strict)); err == nil {
		return value, nil
	}
	return nil, explainValue(valueSchema, strict, err)
}

var typeExamples = map[string]string{
	"boolean": " (true or false)", "integer": " (such as 1000)", "number": " (such as 1000.5)",
	"array": ` (such as ["a", "b"])`, "object": ` (such as {"a": 1})`,
}

func explainValue(valueSchema json.RawMessage, text string, err error) error {
	trimmed := strings.TrimSpace(text)
	if choices := schema.Keyword(valueSchema, "enum"); choices != nil && strings.IndexAny(trimmed, `{["`) != 0 && !document.HasCurly(text) {
		var words []string
		_ = json.Unmarshal(choices, &words) // it leaves other values empty
		return fmt.Errorf("takes one of %s, not %s%s", document.Shorten(string(choices), 200), document.Quote(trimmed), document.Suggest(trimmed, words))
	}
	want, jsonType := "JSON", ""
	if named := schema.Keyword(valueSchema, "type"); named != nil {
		jsonType = jsonv.Text(named)
		want += " of type " + jsonType + typeExamples[jsonType]
	}
	syntax, found := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage)))
	if found && strings.Contains(trimmed, "\n") {
		line, column := textenc.Position(text[:max(0, syntax.Offset-1)])
		return fmt.Errorf("takes %s, but at line %d, column %d it is %w", want, line, column, err)
	}
	if (jsonType == "array" || jsonType == "object") && !strings.Contains(text, `"`) {
		err = fmt.Errorf("%w; in a shell, put single quotes around the whole value", err)
	}
	return fmt.Errorf("takes %s, but %s is %w", want, document.Quote(trimmed), err)
}
