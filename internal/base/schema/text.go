package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/rostrum/internal/base/jsonv"
)

// IsText reports whether values of a schema are written as plain text rather
// than JSON: there is no schema, or its type is exactly "string".
func IsText(raw json.RawMessage) bool {
	return len(raw) == 0 || string(raw) == "null" || jsonv.Text(Keyword(raw, "type")) == "string"
}

// Keyword returns the value of one of a schema's own keywords, or nil.
func Keyword(raw json.RawMessage, name string) json.RawMessage {
	// A map, because a struct's field would match "Type" too.
	var keywords map[string]json.RawMessage
	_ = json.Unmarshal(raw, &keywords) // the schemas true and false have none
	return keywords[name]
}

// FromText reads what a script printed or a person typed as a value of the
// given schema, without checking it against the schema. Text loses one final
// newline; anything else is JSON. Past the size limit the error is
// jsonv.ErrTooLarge.
func FromText(raw json.RawMessage, text []byte) (json.RawMessage, error) {
	if !IsText(raw) {
		text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf")))
		if len(text) == 0 {
			return nil, errors.New("empty, where JSON is expected")
		}
		value, err := jsonv.Clean(text)
		if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
			err = adviseJSON(text, err)
		}
		return value, err
	}
	text = bytes.TrimSuffix(text, []byte("\n"))
	if len(text) > jsonv.MaxBytes {
		return nil, jsonv.ErrTooLarge
	}
	if !utf8.Valid(text) {
		return nil, errors.New("not UTF-8 text")
	}
	return jsonv.Marshal(string(text))
}

// adviseJSON names the fix where text is spelt as in another language, or by a word processor.
func adviseJSON(text []byte, err error) error {
	// Compact's own error has no offset.
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok || syntax.Offset < 1 || !strings.HasPrefix(syntax.Error(), "invalid character") {
		return err
	}
	rest := text[syntax.Offset-1:]
	starts := func(word string) bool { return bytes.HasPrefix(rest, []byte(word)) }
	switch c, _ := utf8.DecodeRune(rest); {
	case strings.ContainsRune("“”‘’„", c):
		return errors.New(`not JSON: curly quotes don't quote; use straight ones (")`)
	case c == '\'':
		return errors.New(`not JSON: text goes in double quotes ("), not single ones`)
	case starts("True"), starts("False"), starts("None"), starts("TRUE"), starts("FALSE"):
		return fmt.Errorf("%w; JSON has true, false and null, in lower case", err)
	}
	return err
}
