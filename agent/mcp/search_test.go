package mcp

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"example.com/rostrum/agent"
	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

// searcher makes its calls, one a turn, and notes the tools that each turn was sent.
type searcher struct {
	calls   []agent.ToolCall
	sent    []string
	results []string
}

func (m *searcher) Call(_ context.Context, req agent.Request) (agent.Reply, error) {
	var names []string
	for _, tool := range req.Tools {
		names = append(names, strings.TrimPrefix(tool.Name, "mcp__s__"))
	}
	m.sent = append(m.sent, strings.Join(names, " "))
	for _, result := range req.Messages[len(req.Messages)-1].Results {
		m.results = append(m.results, result.Text)
	}
	turn := len(req.Messages) / 2
	if turn == len(m.calls) {
		return agent.Reply{Text: "done"}, nil
	}
	m.calls[turn].ID = fmt.Sprint("call", turn)
	return agent.Reply{Calls: m.calls[turn : turn+1], Stop: agent.CalledTool}, nil
}

func TestManyToolsAreFoundBySearch(t *testing.T) {
	server := overHTTP(t, handlerFor(testServer(t.Context(), "createIssue", "close_issue", "weather")))
	search := func(query string) agent.ToolCall {
		return agent.ToolCall{Name: "search_tools", Arguments: fmt.Sprintf(`{"query":%q}`, query)}
	}
	few, many := new(searcher), &searcher{calls: []agent.ToolCall{
		search("create issues"), {Name: "mcp__s__createIssue"}, search("zebra"), search("mcp__s__weather"),
	}}
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		serve := func(role string, model agent.Model, shown int) {
			a := &agent.Agent{
				Models:       []agent.Endpoint{{Name: "m", Model: model}},
				Capabilities: []agent.Capability{mustNew(t, server), Search(shown), agent.RequireApproval("mcp__*")},
			}
			executor.Handle(ex, role, a.Handle)
		}
		serve("few", few, 10)
		serve("many", many, 2)
	})
	if run := fleet.Run("steps: [{id: a, role: few, prompt: Go.}]", nil); run.Status != runs.Succeeded || len(strings.Fields(few.sent[0])) != 10 {
		t.Fatalf("at the threshold, got %q: %s", few.sent, run.Error)
	}

	// The approval ends an attempt, so what is sent after it comes from the checkpoints.
	c, ctx := fleet.Client, t.Context()
	run, err := c.Submit(ctx, client.Submission{Plan: []byte("steps: [{id: a, role: many, prompt: Go.}]")})
	expect.NoError(t, err)
	for event, err := range c.Events(ctx, run.ID, 0) {
		expect.NoError(t, err)
		if event.Type == "question.asked" {
			open, err := c.Questions(ctx, run.ID)
			expect.NoError(t, err)
			expect.NoError(t, c.Approve(ctx, open[0].ID, ""))
		}
	}
	const issues = "close_issue createIssue search_tools"
	expect.Equal(t, many.sent, []string{"search_tools", issues, issues, issues, "createIssue weather search_tools"})
	expect.EachHas(t, many.results, "these:\nmcp__s__createIssue", "createIssue", "No tool matches", "weather")
}
