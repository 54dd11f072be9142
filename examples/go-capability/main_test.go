package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/rostrum/agent"
	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
)

// script is a model that makes these calls, one a turn, and then answers with the results of cite.
type script []agent.ToolCall

func (s script) Call(_ context.Context, req agent.Request) (agent.Reply, error) {
	if turn := len(req.Messages) / 2; turn < len(s) {
		call := s[turn]
		call.ID = fmt.Sprint(call.Name, turn)
		return agent.Reply{Calls: []agent.ToolCall{call}, Stop: agent.CalledTool}, nil
	}
	var results []string
	for _, message := range req.Messages {
		for _, result := range message.Results {
			if strings.HasPrefix(result.ID, "cite") {
				results = append(results, result.Text)
			}
		}
	}
	return agent.Reply{Text: strings.Join(results, "; ")}, nil
}

func TestOnlyWhatWasReadIsCited(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	model := script{
		{Name: "read_file", Arguments: `{"path":"./main.go"}`},
		{Name: "ask", Arguments: `{"question":"Is that enough?"}`}, // ends the first attempt
		{Name: "cite", Arguments: `{"path":"plan.yaml"}`},
		{Name: "cite", Arguments: `{"path":"main.go"}`},
	}
	c := executortest.Start(t, func(ex *executor.Executor) { register(ex, model) }).Client
	plan, err := os.ReadFile("plan.yaml")
	check(err)
	run, err := c.Submit(t.Context(), client.Submission{Plan: plan})
	check(err)
	for event, err := range c.Events(t.Context(), run.ID, 0) {
		check(err)
		if event.Type == "question.asked" {
			open, err := c.Questions(t.Context(), run.ID)
			check(err)
			check(c.AnswerText(t.Context(), open[0].ID, "Yes."))
		}
	}
	run, err = c.Run(t.Context(), run.ID)
	check(err)
	if want := `"Error: you have not read plan.yaml: read it first; [1]\n[1] main.go"`; string(run.Output) != want {
		t.Errorf("got %s (%s), want %s", run.Output, run.Error, want)
	}
}
