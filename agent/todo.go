package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/agent/internal/toolargs"
)

const (
	todoName      = "todo"
	maxTodoNudges = 2
)

// Todo gives the model a task list of its own, which people see in the log and
// as the step's status. A model that stops with items open is sent back to them,
// twice at most, and only while it has turns in which to do something.
func Todo() Capability {
	return func(_ context.Context, s *Session) (Kit, error) {
		list := &todoList{s: s}
		if err := s.Load(todoName, list); err != nil {
			return Kit{}, err
		}
		list.showStatus()
		return Kit{
			Tools: []Tool{{
				Name: todoName,
				Description: "Keep a task list for work of several steps; people follow your progress by it. " +
					"Each call replaces the whole list. Update it as you start and finish each item.",
				Schema: json.RawMessage(`{"type":"object","required":["items"],"properties":{"items":{"type":"array","maxItems":100,"items":{` +
					`"type":"object","required":["text","status"],"properties":{"text":{"type":"string","minLength":1,"maxLength":500},` +
					`"status":{"type":"string","enum":["pending","in_progress","done","dropped"]}}}}}}`),
				Repeatable: true,
				Run:        toolargs.Decode(list.replace),
			}},
			BeforeModel:  list.remind,
			BeforeOutput: list.nudge,
		}, nil
	}
}

type todoList struct {
	s      *Session
	Items  []todoItem `json:"items"`
	Nudges int        `json:"nudges,omitempty"`
}

type todoItem struct {
	Text   string `json:"text"`
	Status string `json:"status"`
}

var todoBoxes = map[string]string{"pending": "[ ]", "in_progress": "[>]", "done": "[x]", "dropped": "[-]"}

func checklist(items []todoItem) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = todoBoxes[item.Status] + " " + item.Text
	}
	return strings.Join(lines, "\n")
}

func (l *todoList) open() []todoItem {
	return slices.DeleteFunc(slices.Clone(l.Items), func(item todoItem) bool { return item.Status == "done" || item.Status == "dropped" })
}

// replace returns the list as a checklist, which is how it reaches the log.
func (l *todoList) replace(_ context.Context, arguments struct{ Items []todoItem }) (string, error) {
	for i := range arguments.Items {
		item := &arguments.Items[i]
		item.Text = strings.Join(strings.Fields(item.Text), " ")
		if item.Text == "" {
			return "", fmt.Errorf("item %d has no text, so the list is unchanged", i+1)
		}
	}
	l.Items = arguments.Items
	if len(l.Items) == 0 {
		l.s.SetStatus("")
		return "The list is empty.", l.s.Save(todoName, l)
	}
	l.showStatus()
	return l.progress() + "\n" + checklist(l.Items), l.s.Save(todoName, l)
}

func (l *todoList) progress() string {
	return fmt.Sprintf("%d/%d done", len(l.Items)-len(l.open()), len(l.Items))
}

func (l *todoList) showStatus() {
	switch open := l.open(); {
	case len(open) > 0:
		current := max(0, slices.IndexFunc(open, func(item todoItem) bool { return item.Status == "in_progress" }))
		l.s.SetStatus(l.progress() + ": " + open[current].Text)
	case len(l.Items) > 0:
		l.s.SetStatus(l.progress())
	}
}

// remind shows the list again once a summary has replaced the calls that made it.
func (l *todoList) remind(_ context.Context, req *Request) error {
	inView := slices.ContainsFunc(req.Messages, func(m Message) bool {
		return slices.ContainsFunc(m.Calls, func(call ToolCall) bool { return call.Name == todoName })
	})
	if len(l.Items) > 0 && !inView {
		req.Messages[0].Text = paragraphs(req.Messages[0].Text, "<your_todo_list>\n"+checklist(l.Items)+"\n</your_todo_list>")
	}
	return nil
}

func (l *todoList) nudge(_ context.Context, out *Output) error {
	open := l.open()
	// It takes a turn and a call to act, and a turn to reply. With less, a nudge would only cost the result.
	if len(open) == 0 || l.Nudges >= maxTodoNudges || l.s.turnsLeft() < 2 || l.s.checkToolCalls() != nil {
		return nil
	}
	l.Nudges++
	out.SendBack = "Your todo list has open items:\n" + checklist(open) +
		"\nFinish them, or mark them done or dropped. Then send your whole result again."
	return l.s.Save(todoName, l)
}
