package modelwire

import (
	"encoding/json"
	"maps"
	"slices"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/base/jsonv"
)

// notAtTop are the keywords for which OpenAI or Anthropic refuses a whole request,
// if any tool's schema has one at its top level. MCP allows them there.
var notAtTop = []string{"allOf", "anyOf", "oneOf", "enum", "not"}

// Parameters is a tool's schema as the APIs demand it: of an object, with properties,
// and with no alternatives at the top. It may allow more than the tool's own, against
// which calls are checked, so its description quotes what was taken out.
func Parameters(t agent.Tool) json.RawMessage {
	var schema Fields
	if json.Unmarshal(t.Schema, &schema) != nil || schema == nil {
		schema = Fields{}
	}
	rules := Fields{}
	for _, keyword := range notAtTop {
		if rule, has := schema[keyword]; has {
			rules[keyword] = rule
			delete(schema, keyword)
		}
	}
	if schema.Text("type") == "object" && Present(schema["properties"]) && len(rules) == 0 {
		return t.Schema
	}
	schema["type"] = json.RawMessage(`"object"`)
	if len(rules) > 0 {
		schema["properties"] = jsonv.Must(allProperties(schema, rules))
		note := "The arguments must also fit " + string(jsonv.Must(rules))
		if own := schema.Text("description"); own != "" {
			note = own + "\n" + note
		}
		schema["description"] = jsonv.Must(note)
	} else if !Present(schema["properties"]) {
		schema["properties"] = json.RawMessage(`{}`)
	}
	return jsonv.Must(schema)
}

// allProperties are the schema's own, and those that only the branches of its rules
// have. Where branches disagree on one, it may take any of their forms.
func allProperties(schema, rules Fields) Fields {
	forms := map[string][]json.RawMessage{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		var branches []struct{ Properties Fields }
		_ = json.Unmarshal(rules[keyword], &branches) // a branch may be a bare true or false
		for _, branch := range branches {
			for name, form := range branch.Properties {
				if !slices.ContainsFunc(forms[name], func(known json.RawMessage) bool { return slices.Equal(known, form) }) {
					forms[name] = append(forms[name], form)
				}
			}
		}
	}
	all := Fields{}
	for name, list := range forms {
		all[name] = list[0]
		if len(list) > 1 {
			all[name] = jsonv.Must(map[string]any{"anyOf": list})
		}
	}
	var own Fields
	_ = json.Unmarshal(schema["properties"], &own) // it may have none
	maps.Copy(all, own)
	return all
}
