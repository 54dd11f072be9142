package codingcli

import (
	"cmp"
	"encoding/json"
	"fmt"
)

type codexEvent struct {
	Type           string
	Message, Error looseText
	Item           codexItem
	// Usage counts the cached tokens in Input, and the reasoning in Output.
	Usage struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	}
}

type codexItem struct {
	Type, Text, Command, Server, Tool, Query string
	Message                                  looseText
	ExitCode                                 int `json:"exit_code"`
	Changes                                  []struct{ Kind, Path string }
}

func readCodex(t *transcript, raw []byte) {
	var e codexEvent
	_ = json.Unmarshal(raw, &e)
	switch e.Type {
	case "item.started":
		if e.Item.Command != "" {
			t.logShort("> " + e.Item.Command)
		}
	case "item.completed":
		e.Item.complete(t)
	case "error": // not the end: it also tells of reconnecting
		t.reason = string(e.Message)
		t.log(t.reason)
	case "turn.completed", "turn.failed":
		t.ended, t.failed = true, e.Type == "turn.failed"
		t.reason = cmp.Or(string(e.Error), t.reason)
		t.usage = t.usage.Plus(unpriced(e.Usage.Input, e.Usage.Output))
	}
}

func (i codexItem) complete(t *transcript) {
	switch i.Type {
	case "agent_message":
		t.message = i.Text
		t.log(i.Text)
	case "command_execution":
		if i.ExitCode != 0 {
			t.logShort(fmt.Sprintf("  failed with status %d: %s", i.ExitCode, i.Command))
		}
	case "file_change":
		for _, change := range i.Changes {
			t.logShort("> " + change.Kind + " " + change.Path)
		}
	case "mcp_tool_call":
		t.logShort("> " + i.Server + " " + i.Tool)
	case "web_search":
		t.logShort("> search " + i.Query)
	case "error":
		t.log(string(i.Message))
	}
}
