package memory_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/memory"
	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

const secret = "sk-0123456789"

// caller is a model that makes its calls one a turn, each given as a tool's name,
// a space and its arguments, and then replies with the last result.
type caller struct {
	calls []string
	made  int
}

func (c *caller) Call(_ context.Context, req agent.Request) (agent.Reply, error) {
	if len(req.Tools) == 0 {
		return agent.Reply{Text: "A summary."}, nil
	}
	if c.made == len(c.calls) {
		return agent.Reply{Text: req.Messages[len(req.Messages)-1].Results[0].Text}, nil
	}
	name, arguments, _ := strings.Cut(c.calls[c.made], " ")
	c.made++
	return agent.Reply{Stop: agent.CalledTool, Calls: []agent.ToolCall{{ID: fmt.Sprint(c.made), Name: name, Arguments: arguments}}}, nil
}

func write(name, content string) string {
	return fmt.Sprintf(`memory_write {"name":%q,"content":%q}`, name, content)
}

func search(query string) string { return fmt.Sprintf(`memory_search {"query":%q}`, query) }

// manual's tool returns a long page, with the call's arguments in the middle.
func manual(context.Context, *agent.Session) (agent.Kit, error) {
	return agent.Kit{Tools: []agent.Tool{{Name: "manual", Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
		padding := strings.Repeat("Nothing of interest here.\n", 200)
		return padding + strings.ToUpper(string(arguments)) + "\n" + padding, nil
	}}}}, nil
}

func notebookOf(t *testing.T, name string) agent.Capability {
	t.Helper()
	capability, err := memory.New(memory.Config{Notebook: name})
	expect.NoError(t, err)
	return capability
}

// start returns a way to have a role make calls, in a run of their own.
func start(t *testing.T, window int) func(role string, calls ...string) string {
	t.Parallel()
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		for role, notebook := range map[string]string{"coder": "", "critic": "", "ann": "team", "bob": "team"} {
			remember := notebookOf(t, notebook)
			executor.Handle(ex, role, func(ctx context.Context, task *executor.Task[json.RawMessage]) (json.RawMessage, error) {
				model := new(caller)
				if err := json.Unmarshal(task.Input, &model.calls); err != nil {
					return nil, err
				}
				task.Input, task.Task.Input = nil, nil
				a := agent.Agent{
					Models:       []agent.Endpoint{{Name: "m", Model: model, ContextTokens: window}},
					Capabilities: []agent.Capability{remember, manual},
				}
				if role == "ann" {
					a.Secrets = []string{secret}
				}
				return a.Handle(ctx, task)
			})
		}
		executor.Handle(ex, "handler", func(ctx context.Context, task *executor.Task[json.RawMessage]) (string, error) {
			_, err := task.Notebook("a.b").Write(ctx, bus.NoteChange{Name: "a", Content: "b"})
			return "", err
		})
	})
	return func(role string, calls ...string) string {
		t.Helper()
		run := fleet.Run(fmt.Sprintf(`{"steps": [{"id": "a", "role": %q, "prompt": "Go.", "input": %s}], "output": "${{ steps.a.output }}"}`, role, jsonv.Must(calls)), nil)
		if run.Status != runs.Succeeded {
			return run.Steps[0].Error
		}
		return jsonv.Text(run.Output)
	}
}

// shows checks that text has the parts in order, and nowhere those that start with !.
func shows(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var ok bool
		if unwanted, negated := strings.CutPrefix(part, "!"); negated {
			ok = !strings.Contains(text, unwanted)
		} else {
			_, rest, ok = strings.Cut(rest, part)
		}
		if !ok {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

func TestNotesOutliveRunsAndAreRanked(t *testing.T) {
	as := start(t, 0)
	shows(t, as("coder", search("")), "The notebook is empty")
	as("coder", write("deploys", "The staging server listens on 7443."), write("logs", "The server logs to /var."), write("lunch", "At noon."))
	shows(t, as("coder", search("which port is the staging server on?")), "7443", "/var", "!noon")
	shows(t, as("coder", search("deploying")), `Note "deploys"`, "7443", "!/var")
	shows(t, as("coder", search("dinner")), "Nothing matches", "3")
	shows(t, as("coder", search("")), "lunch", "logs", "deploys")

	shows(t, as("coder", write("deploys", "Staging is on 8443.")), "in place of", "7443")
	shows(t, as("coder", `memory_write {"name":"deploys","content":"Ask first.","append":true}`, write("lunch", ""), search("staging noon")),
		"8443.\nAsk first.", "!7443", "!noon")
	shows(t, as("coder", write("", "x")), "Error: a note's name must be")
}

func TestALongNoteIsFoundInPartAndReadWhole(t *testing.T) {
	as := start(t, 0)
	as("coder", write("history", "First. "+strings.Repeat("filler ", 400)+strings.Repeat("é", 2000)+" needle"))
	shows(t, as("coder", search("needle")), "(part 5 of 5)", "needle", "!First", "!\uFFFD")
	shows(t, as("coder", search("history")), "First", "needle", "!part")
}

func TestRolesShareOnlyANamedNotebook(t *testing.T) {
	as := start(t, 0)
	as("coder", write("port", "7443"))
	as("ann", write("port", "8443"))
	shows(t, as("critic", search("port")), "Nothing matches")
	shows(t, as("bob", search("port")), "8443", "!7443")
	_, err := memory.New(memory.Config{Notebook: "a.b"})
	shows(t, fmt.Sprint(err), `notebook "a.b": use 1 to 64`)
	shows(t, as("handler"), `notebook "a.b": use 1 to 64`)
}

func TestSecretsAreNeitherStoredNorShown(t *testing.T) {
	as := start(t, 0)
	as("ann", write("key "+secret, "It is "+secret))
	shows(t, as("bob", search("key")), "It is [secret]", "!"+secret)
	// Bob doesn't know that it is one, and puts it where passages are cut.
	as("bob", write("dump", strings.Repeat("=", 1494)+secret))
	shows(t, as("ann", search("dumps")), "===", "!sk-0", "!56789")
}

func TestSearchFindsWhatLeftTheWindow(t *testing.T) {
	as := start(t, 4000)
	page := func(topic string) string { return fmt.Sprintf(`manual {"topic":%q}`, topic) }
	shows(t, as("coder", page("zebra 7443"), search("zebra")), "manual returned", "ZEBRA 7443", "!you called")

	calls := []string{page("zebra 7443"), search("zebra")}
	for i := range 40 {
		calls = append(calls, page(fmt.Sprint(strings.Repeat("dull ", 60), i)))
	}
	shows(t, as("coder", append(calls, search("zebra"))...), "you called manual", "zebra 7443", "manual returned", "ZEBRA 7443", "!memory_search")
	// What was dropped belongs to its conversation.
	shows(t, as("coder", search("zebra")), "Nothing matches")
}

func TestAWritePartedFromItsCheckpointIsMadeOnce(t *testing.T) {
	t.Parallel()
	const add = `memory_write {"name":"log","content":"line","append":true}`
	remember := notebookOf(t, "")
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "pass", func(context.Context, *executor.Task[json.RawMessage]) (string, error) { return "", nil })
		executor.Handle(ex, "coder", func(ctx context.Context, task *executor.Task[json.RawMessage]) (output json.RawMessage, err error) {
			crash := func(context.Context, *agent.Session) (agent.Kit, error) {
				return agent.Kit{AfterTool: func(context.Context, agent.ToolCall, *agent.ToolResult) error {
					if task.Attempt == 1 {
						runtime.Goexit()
					}
					return nil
				}}, nil
			}
			a := agent.Agent{
				Models:       []agent.Endpoint{{Name: "m", Model: &caller{calls: []string{add, add, search("log")}, made: task.Attempt - 1}}},
				Capabilities: []agent.Capability{remember, crash},
			}
			// If the agent vanishes, a delegation has it started again from its checkpoints.
			err = executor.Delegate(bus.Subtask{Role: "pass"})
			var running sync.WaitGroup
			running.Go(func() { output, err = a.Handle(ctx, task) })
			running.Wait()
			return output, err
		})
	})
	run := fleet.Run(`{steps: [{id: a, role: coder, prompt: Go.}], output: "${{ steps.a.output }}"}`, nil)
	if text := jsonv.Text(run.Output); strings.Count(text, "line") != 2 || run.Steps[0].Attempts != 2 {
		t.Errorf("two calls left %q: %+v", text, run.Steps)
	}
}
