package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/schema"
	"example.com/rostrum/internal/base/textenc"
)

func (p *parser) readInputs(n *document.Node) {
	if !p.Map(n, "inputs") || len(n.Items) == 0 {
		return
	}
	p.plan.Inputs = make(map[string]*Schema, len(n.Items)/2)
	for key, value := range n.Pairs() {
		p.Subject = document.Subject{Kind: "input", Name: key.Text}
		if p.Exact(key, "the name") == "" || strings.Contains(key.Text, "=") {
			p.Fault(key, "an input's name can't be empty or contain =")
		}
		if required := value.Get("required"); required != nil && required.Kind == document.Bool {
			p.Fault(required, "leave out required: an input is required unless it has a default")
			value = nil
		}
		s := p.readSchema(value, "an input")
		p.plan.Inputs[key.Text] = s
		if fallback := value.Get("default"); fallback != nil {
			if err := s.Check(p.JSON(fallback)); err != nil {
				p.Fault(fallback, "the default doesn't fit the schema: %v%s", err, adviseQuoting(s, fallback))
			}
		}
	}
	p.Subject = document.Subject{}
}

// adviseQuoting spots a value that YAML gave another type than was meant.
func adviseQuoting(s *Schema, n *document.Node) string {
	switch {
	case n.Kind >= document.List:
	case n.ZeroPadded():
		return "; digits with a leading zero are text, so drop the zero if it is a number"
	case n.Kind != document.String && s.Check(jsonv.Must(n.Text)) == nil:
		return "; put it in quotes"
	case n.Kind == document.String && json.Valid([]byte(n.Text)) && s.Check([]byte(n.Text)) == nil:
		return "; remove the quotes"
	}
	return ""
}

// Bind checks the inputs given for a run and fills in the defaults. The result
// is one JSON object, with the same bytes however the values were spaced and
// their keys ordered. The error has a line for each input at fault.
func (p *Plan) Bind(given map[string]json.RawMessage) (json.RawMessage, error) {
	bound, err := p.BindValues(nil, mapValues(given, NewValue))
	if err != nil {
		return nil, err
	}
	return bound.JSON(), nil
}

// BindValues is Bind, charged to a meter. The result shares what is large with the values given.
func (p *Plan) BindValues(m *cost.Meter, given map[string]*Value) (*Value, error) {
	const maxShown = 50
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, declared := p.Inputs[name]; !declared && len(faults) <= maxShown {
			faults = append(faults, p.unknownInput(name))
		}
	}
	var keys []json.RawMessage
	var values []*Value
	size := 0
	for _, name := range slices.Sorted(maps.Keys(p.Inputs)) {
		value, err := p.bindInput(m, name, given[name])
		if err != nil {
			faults = append(faults, err)
			continue
		}
		size += value.Size()
		if size > maxEncoded {
			return nil, fmt.Errorf("the inputs are %w", jsonv.ErrTooLarge)
		}
		keys, values = append(keys, document.AppendString(nil, name)), append(values, value)
	}
	if len(faults) > maxShown {
		faults = append(faults[:maxShown], errors.New("and more"))
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return compose(m, '{', keys, values), nil
}

func (p *Plan) bindInput(m *cost.Meter, name string, value *Value) (*Value, error) {
	s := p.Inputs[name]
	if value == nil {
		if value = s.defaultValue(m); value == nil {
			return nil, fmt.Errorf("input %s is required: it has no default, so give it a value", document.Quote(name))
		}
	}
	if err := value.TooLarge(); err != nil {
		return nil, fmt.Errorf("input %s: %w", document.Quote(name), err)
	}
	value, err := value.canonical(m)
	if err != nil {
		return nil, fmt.Errorf("input %s is %w", document.Quote(name), err)
	}
	if err := s.CheckValue(m, value); err != nil {
		return nil, fmt.Errorf("input %s doesn't fit its schema: %w", document.Quote(name), err)
	}
	return value, nil
}

// defaultValue is nil if the schema has no default.
func (s *Schema) defaultValue(m *cost.Meter) *Value {
	if s == nil {
		return nil
	}
	return s.fallback.Get(m, cost.Scan(len(s.source)), func() *Value {
		if raw := schema.Keyword(s.source, "default"); raw != nil {
			return NewValue(raw)
		}
		return nil
	})
}

// canonical sorts a value's keys and gives its escapes one form. Numbers keep their digits.
func canonical(raw json.RawMessage) (json.RawMessage, error) {
	raw, err := jsonv.Clean(raw)
	if err != nil || !bytes.ContainsAny(raw, "{\\\u2028\u2029") {
		return raw, err
	}
	value, err := decodeJSON(raw)
	if err != nil {
		return nil, err
	}
	return jsonv.Marshal(value)
}

func (p *Plan) unknownInput(name string) error {
	names := slices.Sorted(maps.Keys(p.Inputs))
	advice := "; the plan has no inputs"
	if len(names) > 0 {
		advice = cmp.Or(document.Suggest(name, names), "; the inputs are "+document.Shorten(strings.Join(names, ", "), 200))
	}
	return fmt.Errorf("unknown input %s%s", document.Quote(name), advice)
}

// ParseInput reads an input's value from the command line. For an input with no
// schema, or of type string, it is the text less a byte order mark and one final
// line ending; for any other it is JSON, in which a list or a map may have comments
// and final commas. Bind checks it against the schema.
func (p *Plan) ParseInput(name, text string) (json.RawMessage, error) {
	s, declared := p.Inputs[name]
	if !declared {
		return nil, p.unknownInput(name)
	}
	text = textenc.Pasted(text)
	value, err := ParseValue(s.JSON(), text)
	if err == nil {
		return value, nil
	}
	// A bare word can mean only one thing where the schema takes it as a
	// string, as {enum: [fast, slow]} does. Broken JSON is not such a word.
	if strings.IndexAny(strings.TrimSpace(text), `{["`) != 0 {
		if word, err := schema.FromText(nil, []byte(text)); err == nil && s.Check(word) == nil {
			return word, nil
		}
	}
	return nil, fmt.Errorf("input %s %w", document.Quote(name), err)
}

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
	value, err = schema.FromText(valueSchema, []byte(strict))
	if err == nil {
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
