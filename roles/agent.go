package roles

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
)

const besideShell = "it belongs beside shell, not in it"

var (
	agentKeys = &document.Keys{
		Known: []string{
			"extends", "model", "instructions", "tools", "with", "without", "approve", "delegate", "mcp", "limits", "secrets",
			"shell", "skills", "web", "code", "memory", "guardrails", "sandbox", "writable", "readable", "network",
		},
		Foreign: map[string]string{
			"prompt": "instructions", "system": "instructions", "systemprompt": "instructions", "llm": "model", "models": "model",
			"fallbacks": "make model a list", "mcpservers": "mcp", "subagents": "delegate", "handoffs": "delegate",
			"maxturns": "write limits: {turns: N}", "allowedtools": "tools",
			"base": "extends", "preset": "extends", "disallowedtools": "without", "hooks": "guardrails",
		},
	}
	limitKeys = &document.Keys{
		Known: []string{"turns", "tool_calls", "mcp_tools"},
		Foreign: map[string]string{
			"maxturns": "turns", "usd": "it belongs in the plan's limits", "tokens": "it belongs in the plan's limits",
		},
	}
	shellKeys = &document.Keys{
		Known:   []string{"timeout", "env", "allow", "deny"},
		Foreign: map[string]string{"sandbox": besideShell, "writable": besideShell, "readable": besideShell, "network": besideShell, "secrets": besideShell},
	}
	serverKeys = &document.Keys{
		Known:   []string{"command", "env", "url", "headers", "allow", "timeout"},
		Foreign: map[string]string{"args": "put the arguments in command, after the program", "tools": "allow", "type": "command or url says which it is"},
	}

	// groups has the tools of each group that a role can list.
	groups = map[string][]string{
		"read":   {"read_file", "list_files", "grep"},
		"write":  {"write_file", "edit_file"},
		"shell":  {"shell"},
		"ask":    {"ask"},
		"todo":   {"todo"},
		"skills": {"skill"},
		"web":    {"fetch"},
		"code":   {"run_code"},
		"memory": {"memory_write", "memory_search"},
	}

	// A server's name has no __, which ends it in its tools' names.
	serverName = regexp.MustCompile(`^[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*$`)
)

func defaultTools() []string { return []string{"read", "ask"} }

func readAgent(r *document.Reader, n *document.Node, models []string) *AgentSpec {
	readSettings(r, n, "agent", agentKeys, "{tools: [read, write]} or {extends: coder}")
	n = extend(r, n)
	spec := &AgentSpec{Tools: defaultTools(), Instructions: r.Text(n.Get("instructions"), "instructions")}
	spec.Models = readModelNames(r, n.Get("model"), "model", models)
	if tools := n.Get("tools"); !tools.Unset() {
		spec.Tools = readWords(r, tools, "tools", func(item *document.Node) { checkGroup(r, item, "tools") })
	}
	spec.adjustTools(r, n)
	spec.Delegate = readWords(r, n.Get("delegate"), "delegate", func(item *document.Node) {
		if err := CheckName(item.Text); err != nil {
			r.Fault(item, "delegate: %v", err)
		}
	})
	if servers := n.Get("mcp"); r.Map(servers, "mcp") {
		spec.MCP = map[string]MCPServer{}
		for name, server := range servers.Pairs() {
			if len(name.Text) > 32 || !serverName.MatchString(name.Text) {
				r.Fault(name, "the MCP server's name %s must be 1 to 32 letters, digits and -, with single _ between them", document.Quote(name.Text))
			}
			spec.MCP[name.Text] = readServer(r, server)
		}
	}
	readWords(r, n.Get("approve"), "approve", func(item *document.Node) {
		expanded, _ := spec.expandTools(r, item, "approve")
		spec.Approve = append(spec.Approve, expanded...)
	})
	for _, guardrail := range r.List(n.Get("guardrails"), "guardrails") {
		spec.Guardrails = append(spec.Guardrails, spec.readGuardrail(r, &guardrail))
	}
	spec.Skills = readWords(r, n.Get("skills"), "skills", nil)
	spec.Web = readWeb(r, n.Get("web"))
	spec.Code = readCode(r, n.Get("code"))
	spec.Memory = readMemory(r, n.Get("memory"))
	for _, group := range []string{"skills", "web", "code", "memory"} {
		spec.requireGroup(r, n.Get(group), group)
	}
	if limits := n.Get("limits"); r.Fields(limits, "limits", limitKeys) {
		spec.MaxTurns = r.Count(limits.Get("turns"), "limits.turns", 1, 0)
		spec.MaxToolCalls = r.Count(limits.Get("tool_calls"), "limits.tool_calls", 1, 0)
		spec.MaxMCPTools = r.Count(limits.Get("mcp_tools"), "limits.mcp_tools", 1, 0)
	}
	if shell := n.Get("shell"); r.Fields(shell, "shell", shellKeys) {
		spec.Shell = ShellSpec{
			Timeout: readTimeout(r, shell.Get("timeout")),
			Env:     readVariables(r, shell.Get("env"), "shell.env"),
			Allow:   readAllowed(r, shell.Get("allow")),
			Deny:    readWords(r, shell.Get("deny"), "deny", nil),
		}
		spec.requireGroup(r, shell, "shell")
	}
	return spec
}

func checkGroup(r *document.Reader, n *document.Node, list string) {
	known := slices.Sorted(maps.Keys(groups))
	switch group := groupOf(n.Text); {
	case group == n.Text:
	case n.Text == "delegate" || n.Text == "mcp" || n.Text == "guardrails":
		r.Fault(n, "%s is not listed in %s; give it as a key of its own, beside tools", n.Text, list)
	case group != "":
		r.Fault(n, "%s lists groups; %s is in the group %s", list, n.Text, group)
	default:
		r.Fault(n, "there is no group of tools %s (the groups are %s)%s", document.Quote(n.Text), strings.Join(known, ", "), r.Suggest(n.Text, known))
	}
}

// groupOf returns the group that has the given name, or a tool of that name.
func groupOf(name string) string {
	for group, tools := range groups {
		if group == name || slices.Contains(tools, name) {
			return group
		}
	}
	return ""
}

// expandTools returns those of the role's tools that an entry of a list stands
// for. One that stands for no tool of any role is a fault, since the tool that
// was meant would run unguarded.
func (spec *AgentSpec) expandTools(r *document.Reader, n *document.Node, list string) (tools []string, known bool) {
	name, group := n.Text, groupOf(n.Text)
	rest, ofServer := strings.CutPrefix(name, "mcp__")
	server, tool, _ := strings.Cut(rest, "__")
	_, defined := spec.MCP[server]
	switch {
	case group != "" && !slices.Contains(spec.Tools, group), name == "delegate" && len(spec.Delegate) == 0:
		return nil, true
	case group == name:
		return groups[group], true
	case group != "", name == "delegate", ofServer && defined && tool != "":
		return []string{name}, true
	case name == "mcp":
		return []string{"mcp__*"}, true
	case ofServer && defined:
		return []string{"mcp__" + server + "__*"}, true
	case ofServer:
		r.Fault(n, "%s names the MCP server %s, which is not under mcp", list, document.Quote(server))
	default:
		names := []string{"delegate", "mcp"}
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			names = append(append(names, group), groups[group]...)
		}
		r.Fault(n, "%s names %s, which is not a group, a tool, mcp__SERVER or mcp__SERVER__TOOL%s", list, document.Quote(name), r.Suggest(name, names))
	}
	return nil, false
}

// readAllowed refuses an empty list, which would seem to allow nothing but would allow everything.
func readAllowed(r *document.Reader, n *document.Node) []string {
	if !n.Unset() && n.Kind == document.List && len(n.Items) == 0 {
		r.Fault(n, "allow is empty; list what is allowed, or leave it out to allow everything")
	}
	return readWords(r, n, "allow", nil)
}

func readServer(r *document.Reader, n *document.Node) (s MCPServer) {
	if !r.Fields(n, "an MCP server", serverKeys) && !n.Unset() {
		return s
	}
	s = MCPServer{
		URL:     r.Exact(n.Get("url"), "url"),
		Env:     readPairs(r, n.Get("env"), "env"),
		Headers: readPairs(r, n.Get("headers"), "headers"),
		Allow:   readAllowed(r, n.Get("allow")),
		Timeout: readTimeout(r, n.Get("timeout")),
	}
	command := n.Get("command")
	if !command.Unset() {
		s.Command = readProgram(r, command, "command")
	}
	switch {
	case command.Unset() == (s.URL == ""):
		r.Fault(n, "an MCP server needs either command or url, and not both")
	case s.URL != "" && !isWebURL(s.URL):
		r.Fault(n.Get("url"), "url must be an http:// or https:// address")
	case s.URL != "" && s.Env != nil:
		r.Fault(n.Get("env"), "env is for a command; a url takes headers")
	case s.URL == "" && s.Headers != nil:
		r.Fault(n.Get("headers"), "headers are for a url; a command takes env")
	}
	return s
}

func readPairs(r *document.Reader, n *document.Node, name string) map[string]string {
	if !r.Map(n, name) {
		return nil
	}
	pairs := map[string]string{}
	for key, value := range n.Pairs() {
		pairs[key.Text] = r.Exact(value, name+"."+key.Text)
	}
	return pairs
}
