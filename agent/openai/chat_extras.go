package openai

import (
	"encoding/json"
	"slices"
	"strings"

	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/jsonv"
)

// extras gathers the fields that a server adds to the API, such as
// reasoning_content, from the pieces in which they are streamed.
type extras map[string]*extra

// extra is text, an object, a list or some other value.
type extra struct {
	text   *strings.Builder
	object extras
	list   []*extra
	other  json.RawMessage
}

func (e extras) add(fields modelwire.Fields) {
	for name, raw := range fields {
		if !modelwire.Present(raw) || string(raw) == "[]" {
			continue
		}
		if e[name] == nil {
			e[name] = &extra{}
		}
		e[name].add(name, raw)
	}
}

func (x *extra) add(name string, raw json.RawMessage) {
	var object modelwire.Fields
	var list []json.RawMessage
	switch {
	case raw[0] == '"':
		if x.text == nil {
			x.text = &strings.Builder{}
		}
		// A label comes whole in every chunk, but prose may well repeat a word.
		if text := jsonv.Text(raw); slices.Contains(proseFields, name) || text != x.text.String() {
			x.text.WriteString(text)
		}
	case raw[0] == '{' && json.Unmarshal(raw, &object) == nil:
		if x.object == nil {
			x.object = extras{}
		}
		x.object.add(object)
	case raw[0] == '[' && json.Unmarshal(raw, &list) == nil:
		for _, entry := range list {
			if len(x.list) == 0 || !x.list[len(x.list)-1].continuedBy(entry) {
				x.list = append(x.list, &extra{})
			}
			x.list[len(x.list)-1].add(name, entry)
		}
	default:
		x.other = raw
	}
}

var proseFields = []string{"reasoning_content", "reasoning", "reasoning_text", "thinking", "text", "summary"}

// continuedBy reports whether entry is more of the same numbered entry of a
// list, as in OpenRouter's reasoning_details. Encrypted entries come whole.
func (x *extra) continuedBy(entry json.RawMessage) bool {
	var next modelwire.Fields
	if json.Unmarshal(entry, &next) != nil || !modelwire.Present(next["index"]) || modelwire.Present(next["data"]) {
		return false
	}
	for _, name := range []string{"index", "type"} {
		if have := x.object[name]; have == nil || jsonv.Text(have.value()) != next.Text(name) {
			return false
		}
	}
	return true
}

func (x *extra) value() json.RawMessage {
	switch {
	case x.text != nil:
		return jsonv.Must(x.text.String())
	case x.object != nil:
		return jsonv.Must(x.object.fields())
	case x.other != nil:
		return x.other
	}
	list := []json.RawMessage{}
	for _, entry := range x.list {
		list = append(list, entry.value())
	}
	return jsonv.Must(list)
}

func (e extras) fields() modelwire.Fields {
	fields := modelwire.Fields{}
	for name, x := range e {
		fields[name] = x.value()
	}
	return fields
}
