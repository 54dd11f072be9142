package plan

import (
	"slices"
	"strconv"
	"strings"

	"example.com/rostrum/internal/base/document"
)

// reference is an expression that only names a value, such as
// steps.a.output.files. Most are, and they are checked and evaluated without
// CEL: that is far quicker, and passes the value's bytes on untouched.
type reference struct {
	root   string // inputs, item, index, trigger, event, or a step's output or status
	step   string
	fields []string
}

// parseReference returns nil for any other expression.
func parseReference(source string) *reference {
	root, rest := cutName(source)
	var fields []string
	for rest != "" {
		var field string
		field, rest = cutField(rest)
		if field == "" {
			return nil
		}
		fields = append(fields, field)
	}
	switch {
	case isVariable(root):
		return &reference{root: root, fields: fields}
	case root == "steps" && len(fields) >= 2 && (fields[1] == "output" || fields[1] == "status"):
		return &reference{root: fields[1], step: fields[0], fields: fields[2:]}
	}
	return nil
}

// isVariable reports whether a name stands for one value of a Scope, as steps doesn't.
func isVariable(name string) bool { return name != "steps" && slices.Contains(variables, name) }

// cutName cuts a CEL identifier off the front of text.
func cutName(text string) (name, rest string) {
	i := 0
	for ; i < len(text); i++ {
		c := text[i]
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_'; !letter && (i == 0 || c < '0' || c > '9') {
			break
		}
	}
	return text[:i], text[i:]
}

// cutField cuts .name or ["name"] off the front of text.
func cutField(text string) (field, rest string) {
	if text[0] == '.' {
		return cutName(text[1:])
	}
	if strings.HasPrefix(text, `["`) || strings.HasPrefix(text, `['`) {
		field, rest, found := strings.Cut(text[2:], text[1:2]+"]")
		if found && !strings.ContainsAny(field, "\\\"'\n") {
			return field, rest
		}
	}
	return "", ""
}

func (r *reference) value(scope *Scope) (*Value, error) {
	v, err := scope.lookUp(r.root, r.step)
	if err != nil {
		return nil, err
	}
	for _, name := range r.fields {
		v, err = v.field(scope.Meter, name)
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

// lookUp takes a reference's root and step.
func (s *Scope) lookUp(root, step string) (*Value, error) {
	switch {
	case root == "inputs":
		return s.Inputs, nil
	case root == "item":
		return s.Item, nil
	case root == "trigger":
		return s.trigger, nil
	case root == "event":
		return s.event, nil
	case root == "index":
		return NewValue(strconv.AppendInt(nil, int64(s.Index), 10)), nil
	case root == "status" && s.Status != nil:
		return NewValue(document.AppendString(nil, s.Status(step))), nil
	case root == "output" && s.Output != nil:
		return s.Output(step)
	}
	return nil, nil
}
