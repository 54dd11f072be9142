package roles

import (
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/hosts"
)

// WebSpec configures an agent's tool fetch.
type WebSpec struct {
	// Allow lists the only hosts that it may reach.
	Allow   []string
	Timeout time.Duration
}

// Guardrail is a command that judges what goes into or out of an agent.
type Guardrail struct {
	Command []string
	// On lists what it sees: input, tool_call, tool_result or output.
	On []string
	// Tools, unless empty, are the only ones that it sees, named as in AgentSpec.Approve.
	Tools []string
	// Env names further variables to pass on.
	Env     []string
	Timeout time.Duration
}

var (
	webKeys = &document.Keys{
		Known:   []string{"allow", "timeout"},
		Foreign: map[string]string{"hosts": "allow", "domains": "allow", "allowedhosts": "allow", "alloweddomains": "allow"},
	}
	guardrailKeys = &document.Keys{
		Known:   []string{"command", "on", "tools", "env", "timeout"},
		Foreign: map[string]string{"run": "command", "when": "on", "events": "on", "matcher": "tools"},
	}
	guardrailPoints = []string{"input", "tool_call", "tool_result", "output"}
)

// needs faults settings for a group of tools that the role lacks.
func (spec *AgentSpec) needs(r *document.Reader, n *document.Node, group string) {
	if !n.Unset() && !slices.Contains(spec.Tools, group) {
		r.Fault(n, "these settings are for a tool that the role lacks; add %s to tools", group)
	}
}

// settings is Fields for a map whose main value people write in the map's place.
// Its fault shows the form that was meant.
func settings(r *document.Reader, n *document.Node, name string, keys *document.Keys, example string) bool {
	if !n.Unset() && n.Kind != document.Map {
		r.Fault(n, "%s must be a map of settings, as in %[1]s: %s", name, example)
		return false
	}
	return r.Fields(n, name, keys)
}

func readWeb(r *document.Reader, n *document.Node) WebSpec {
	if !settings(r, n, "web", webKeys, "{allow: [go.dev]}") {
		return WebSpec{}
	}
	return WebSpec{
		Timeout: readTimeout(r, n.Get("timeout")),
		Allow: readWords(r, n.Get("allow"), "web.allow", func(item *document.Node) {
			if _, err := hosts.Parse(item.Text); err != nil {
				r.Fault(item, "web.allow: %v", err)
			}
		}),
	}
}

func (spec *AgentSpec) readGuardrail(r *document.Reader, n *document.Node) (g Guardrail) {
	if !r.Fields(n, "a guardrail", guardrailKeys) && !n.Unset() {
		return g
	}
	points := strings.Join(guardrailPoints, ", ")
	if n.Get("command").Unset() || len(document.OneOrMore(n.Get("on"))) == 0 {
		r.Fault(n, "a guardrail needs command: [PROGRAM, …], and on: with some of %s", points)
		return g
	}
	g = Guardrail{
		Command: readCommand(r, n.Get("command")),
		Env:     readVariables(r, n.Get("env"), "a guardrail's env"),
		Timeout: readTimeout(r, n.Get("timeout")),
		On: readWords(r, n.Get("on"), "on", func(item *document.Node) {
			if !slices.Contains(guardrailPoints, item.Text) {
				r.Fault(item, "on lists some of %s, not %s%s", points, document.Quote(item.Text), r.Suggest(item.Text, guardrailPoints))
			}
		}),
	}
	tools := n.Get("tools")
	readWords(r, tools, "a guardrail's tools", func(item *document.Node) {
		meant, known := spec.toolsMeant(r, item, "a guardrail")
		if known && len(meant) == 0 {
			r.Fault(item, "a guardrail names %s, which the role lacks", item.Text)
		}
		g.Tools = append(g.Tools, meant...)
	})
	switch {
	case tools.Unset():
	case len(document.OneOrMore(tools)) == 0:
		r.Fault(tools, "a guardrail's tools is empty; list those that it sees, or leave it out for all")
	case !slices.Contains(g.On, "tool_call") && !slices.Contains(g.On, "tool_result"):
		r.Fault(tools, "tools narrows nothing here; add tool_call or tool_result to on")
	}
	return g
}
