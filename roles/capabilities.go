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

// CodeSpec limits each script of an agent's tool run_code. A field is 0 for its default.
type CodeSpec struct {
	Timeout          time.Duration
	Steps, MemoryMiB int
}

// MemorySpec configures an agent's memory.
type MemorySpec struct {
	// Notebook is empty for the role's own.
	Notebook string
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
	codeKeys = &document.Keys{
		Known:   []string{"timeout", "steps", "memory_mib"},
		Foreign: map[string]string{"memory": "memory_mib", "maxmemory": "memory_mib", "maxsteps": "steps"},
	}
	memoryKeys = &document.Keys{
		Known:   []string{"notebook"},
		Foreign: map[string]string{"name": "notebook", "namespace": "notebook", "scope": "notebook"},
	}
	guardrailKeys = &document.Keys{
		Known:   []string{"command", "on", "tools", "env", "timeout"},
		Foreign: map[string]string{"run": "command", "when": "on", "events": "on", "matcher": "tools"},
	}
	guardrailPoints = []string{"input", "tool_call", "tool_result", "output"}
)

// requireGroup records a fault if n has settings for a group of tools that the role lacks.
func (spec *AgentSpec) requireGroup(r *document.Reader, n *document.Node, group string) {
	if !n.Unset() && !slices.Contains(spec.Tools, group) {
		r.Fault(n, "these settings are for a tool that the role lacks; add %s to tools", group)
	}
}

// readSettings is Reader.Fields, but its fault shows an example, since people often
// write a single value where one of these maps belongs.
func readSettings(r *document.Reader, n *document.Node, name string, keys *document.Keys, example string) {
	if !n.Unset() && n.Kind != document.Map {
		r.Fault(n, "%s must be a map of settings, as in %[1]s: %s", name, example)
		return
	}
	r.Fields(n, name, keys)
}

func readWeb(r *document.Reader, n *document.Node) WebSpec {
	readSettings(r, n, "web", webKeys, "{allow: [go.dev]}")
	return WebSpec{
		Timeout: readTimeout(r, n.Get("timeout")),
		Allow: readWords(r, n.Get("allow"), "web.allow", func(item *document.Node) {
			if _, err := hosts.Parse(item.Text); err != nil {
				r.Fault(item, "web.allow: %v", err)
			}
		}),
	}
}

func readCode(r *document.Reader, n *document.Node) CodeSpec {
	r.Fields(n, "code", codeKeys)
	return CodeSpec{
		Timeout:   readTimeout(r, n.Get("timeout")),
		Steps:     r.Count(n.Get("steps"), "code.steps", 1, 0),
		MemoryMiB: r.Count(n.Get("memory_mib"), "code.memory_mib", 16, 0),
	}
}

func readMemory(r *document.Reader, n *document.Node) MemorySpec {
	readSettings(r, n, "memory", memoryKeys, "{notebook: team}")
	name := r.Exact(n.Get("notebook"), "memory.notebook")
	if err := CheckName(name); name != "" && err != nil {
		r.Fault(n.Get("notebook"), "a notebook is named as a role is, and %v", err)
	}
	return MemorySpec{Notebook: name}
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
		Command: readProgram(r, n.Get("command"), "command"),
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
		expanded, known := spec.expandTools(r, item, "a guardrail")
		if known && len(expanded) == 0 {
			r.Fault(item, "a guardrail names %s, which the role lacks", item.Text)
		}
		g.Tools = append(g.Tools, expanded...)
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
