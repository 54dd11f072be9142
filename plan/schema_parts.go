package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
)

// CheckValue is CheckWithin for a value that many runs may share, whole or in
// part. What they share is checked once, if the schema can be taken apart too.
func (s *Schema) CheckValue(m *cost.Meter, v *Value) error {
	if s == nil || string(s.source) == "true" {
		return nil
	}
	if v.Size() < MinShared {
		return s.CheckWithin(m, v.json(m))
	}
	checks := v.checks.Get(m, 0, func() *sync.Map { return new(sync.Map) })
	m.Spend(cost.Copy(len(s.source)))
	if known, ok := checks.Load(string(s.source)); ok {
		err, _ := known.(error)
		return err
	}
	err := s.checkLarge(m, v)
	checks.Store(string(s.source), err)
	return err
}

func (s *Schema) checkLarge(m *cost.Meter, v *Value) error {
	if v.split() || v.TooLarge() != nil {
		if layers := s.layers.Get(m, cost.Parse(len(s.source)), s.takeApart); layers != nil {
			// Only a check of the whole names the path to a fault.
			if err := layers.check(m, v.parts); err == nil || v.TooLarge() != nil {
				return err
			}
		}
	}
	raw, err := v.Whole(m)
	if err != nil {
		return err
	}
	return s.CheckWithin(m, raw)
}

// schemaLayers is a schema whose keywords each look either at a value's own type, keys and length, or at one of its parts.
type schemaLayers struct {
	outer         *Schema
	properties    map[string]*Schema
	others, items *Schema
}

var outerKeywords = strings.Fields(`type required minProperties maxProperties minItems maxItems title description default examples $comment`)

// takeApart returns nil for any other schema.
func (s *Schema) takeApart() *schemaLayers {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(s.source, &keywords) != nil || bytes.Contains(s.source, []byte(`"$ref"`)) || bytes.Contains(s.source, []byte(`"$dynamicRef"`)) {
		return nil
	}
	layers, outer := &schemaLayers{}, map[string]json.RawMessage{}
	for name, source := range keywords {
		switch {
		case name == "properties":
			if json.Unmarshal(source, &layers.properties) != nil {
				return nil
			}
		case name == "additionalProperties":
			layers.others = &Schema{source: source}
		case name == "items":
			layers.items = &Schema{source: source}
		case slices.Contains(outerKeywords, name):
			outer[name] = source
		default:
			return nil
		}
	}
	layers.outer = &Schema{source: jsonv.Must(outer)}
	return layers
}

func (l *schemaLayers) check(m *cost.Meter, p *parts) error {
	if p.opening == '"' {
		return l.outer.CheckWithin(m, json.RawMessage(`""`))
	}
	m.Spend(p.count)
	hollow, null := *p, NewValue(jsonv.Null)
	hollow.at = func(int) *Value { return null }
	if err := l.outer.CheckWithin(m, hollow.appendTo(m, nil)); err != nil {
		return err
	}
	for i := range p.count {
		s, name := l.items, any(i)
		if p.opening == '{' {
			key := jsonv.Text(p.keys[i])
			if s, name = l.properties[key], key; s == nil {
				s = l.others
			}
		}
		if s == nil {
			continue
		}
		if err := s.CheckValue(m, p.at(i)); err != nil {
			return fmt.Errorf("in %.80v: %w", fmt.Sprint(name), err)
		}
	}
	return nil
}
