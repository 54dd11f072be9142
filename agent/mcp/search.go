package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/rank"
	"example.com/rostrum/agent/internal/toolargs"
)

const (
	defaultShown = 30
	maxFound     = 8
	foundKey     = "mcp.found"
)

// Search returns the capability for agents with many MCP tools. If those that
// are listed before it have more than shown, the model is sent only the ones
// that it has lately found with search_tools. At 0, shown is 30.
func Search(shown int) agent.Capability {
	if shown <= 0 {
		shown = defaultShown
	}
	return func(_ context.Context, s *agent.Session) (agent.Kit, error) {
		c := &catalogue{s: s, shown: shown, tools: slices.DeleteFunc(s.Tools(), func(t agent.Tool) bool { return !isMCPTool(t) })}
		if len(c.tools) <= shown {
			return agent.Kit{}, nil
		}
		return agent.Kit{
			Tools: []agent.Tool{{
				Name: "search_tools", Description: c.describe(), Repeatable: true, Run: toolargs.Decode(c.search),
				Schema: json.RawMessage(`{"type":"object","required":["query"],"properties":{` +
					`"query":{"type":"string","maxLength":1000,"description":"A few words for what the tool does, or its name"}}}`),
			}},
			BeforeModel: c.hide,
		}, s.Load(foundKey, &c.found)
	}
}

func isMCPTool(t agent.Tool) bool { return strings.HasPrefix(t.Name, "mcp__") }

type catalogue struct {
	s     *agent.Session
	shown int
	tools []agent.Tool
	// found has the names of the tools that are sent, the latest found first.
	found []string
}

func (c *catalogue) describe() string {
	counts := map[string]int{}
	for _, tool := range c.tools {
		server, _, _ := strings.Cut(strings.TrimPrefix(tool.Name, "mcp__"), "__")
		counts[server]++
	}
	var servers []string
	for _, server := range slices.Sorted(maps.Keys(counts)) {
		servers = append(servers, fmt.Sprintf("%s (%d tools)", server, counts[server]))
	}
	return "Find more tools, which you can then call. There are too many to list, on these servers: " + strings.Join(servers, ", ") + "."
}

func (c *catalogue) hide(_ context.Context, req *agent.Request) error {
	req.Tools = slices.DeleteFunc(req.Tools, func(t agent.Tool) bool { return isMCPTool(t) && !slices.Contains(c.found, t.Name) })
	return nil
}

func (c *catalogue) search(_ context.Context, arguments struct{ Query string }) (string, error) {
	matches := c.best(strings.TrimSpace(arguments.Query))
	if len(matches) == 0 {
		return "No tool matches. Try other words, or a server's name.", nil
	}
	var names, lines []string
	for _, tool := range matches[:min(len(matches), maxFound, c.shown)] {
		names = append(names, tool.Name)
		lines = append(lines, fmt.Sprintf("%s: %.300s", tool.Name, strings.Join(strings.Fields(tool.Description), " ")))
	}
	earlier := slices.DeleteFunc(c.found, func(name string) bool { return slices.Contains(names, name) })
	c.found = slices.Concat(names, earlier[:min(len(earlier), c.shown-len(names))])
	text := "You can now call these:\n" + strings.Join(lines, "\n")
	if rest := len(matches) - len(names); rest > 0 {
		text += fmt.Sprintf("\n[%d more match less well: narrow the query to reach them.]", rest)
	}
	return text, c.s.Save(foundKey, c.found)
}

// best returns the tools that match, best first.
func (c *catalogue) best(query string) (matches []agent.Tool) {
	texts := make([]string, len(c.tools))
	for i, tool := range c.tools {
		if tool.Name == query {
			return []agent.Tool{tool}
		}
		// The name stands twice, as it says more than any word of a description.
		name := strings.TrimPrefix(tool.Name, "mcp__")
		texts[i] = name + " " + name + " " + tool.Description
	}
	for _, i := range rank.Best(query, texts) {
		matches = append(matches, c.tools[i])
	}
	return matches
}
