package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
)

// callList sorts the pieces of tool calls into calls. Servers omit or repeat any
// of the index, the id and the name, so none alone says where a call begins.
type callList struct {
	tools []agent.Tool
	list  []*call
}

type call struct {
	index, id, name string
	arguments       []byte
	extras          extras
	// announced holds the extras of the last piece, and is nil unless that had a
	// name and no arguments. Only the next piece shows whether it began another call.
	announced modelwire.Fields
}

// keepAnnounced gives this call the extras of the last piece, which did not begin another.
func (c *call) keepAnnounced() {
	c.extras.add(c.announced)
	c.announced = nil
}

func (c *call) complete() bool { return json.Valid(c.arguments) }

// piece is one entry of a delta's tool_calls.
type piece struct{ index, id, name, arguments string }

func (p piece) startsObject() bool { return strings.HasPrefix(strings.TrimSpace(p.arguments), "{") }

// add takes a piece of a call, or one that is known to be whole.
func (l *callList) add(raw modelwire.Fields, whole bool) {
	var function modelwire.Fields
	_ = json.Unmarshal(raw["function"], &function) // a piece needn't have one
	p := piece{raw.Text("index"), raw.Text("id"), function.Text("name"), function.Text("arguments")}
	extra := raw.Without("index", "id", "type", "function")
	c := l.latest(p)
	if c == nil && p.name == "" && len(l.list) > 0 && !p.startsObject() && (p.id == "" || p.id == l.list[len(l.list)-1].id) && p.arguments != "" {
		// Some servers number the pieces and not the calls.
		c = l.list[len(l.list)-1]
	}
	switch {
	case c == nil && p.id == "" && p.name == "" && p.arguments == "" && len(extra) == 0:
		return
	case c == nil, whole:
		c = l.begin(p)
	case p.name != "" && p.id != "" && c.id != "" && p.id != c.id && (p.name != c.name || p.arguments == "" || p.startsObject()):
		c = l.begin(p)
	case p.name != "" && c.name != "" && p.name != c.name:
		if len(c.arguments) == 0 && l.offers(c.name+p.name) {
			c.name += p.name
		} else {
			c = l.begin(p)
		}
	case !p.startsObject() || !c.complete():
		// More of the same call.
	case c.announced == nil && p.arguments == string(c.arguments) && (p.name == "" || p.id != ""):
		// The finished call again. Running it twice would be the worse mistake.
		p.arguments = ""
	case c.announced == nil && p.name == "" && string(c.arguments) == "{}":
		// The braces only held the place of the arguments.
		c.arguments = nil
	default:
		p.name, p.index = c.name, c.index
		next := l.begin(p)
		next.announced, c.announced = c.announced, nil
		c = next
	}
	c.id, c.name = cmp.Or(c.id, p.id), cmp.Or(c.name, p.name)
	c.arguments = append(c.arguments, p.arguments...)
	c.keepAnnounced()
	if p.name != "" && function.Text("arguments") == "" {
		c.announced = extra
	} else {
		c.extras.add(extra)
	}
}

// latest is the call that p would continue: the last at its index, unless its id names another there.
func (l *callList) latest(p piece) *call {
	var last *call
	for _, c := range slices.Backward(l.list) {
		if p.index != "" && c.index != "" && p.index != c.index {
			continue
		}
		if p.id == "" || p.id == c.id {
			return c
		}
		last = cmp.Or(last, c)
	}
	return last
}

func (l *callList) begin(p piece) *call {
	c := &call{index: p.index, name: p.name, extras: extras{}}
	l.list = append(l.list, c)
	return c
}

func (l *callList) offers(prefix string) bool {
	return slices.ContainsFunc(l.tools, func(t agent.Tool) bool { return strings.HasPrefix(t.Name, prefix) })
}
