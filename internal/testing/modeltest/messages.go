package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func (t Turn) messagesUsage(output int) object {
	return object{
		"input_tokens": t.input() - t.CacheRead - t.CacheWrite, "output_tokens": output,
		"cache_read_input_tokens": t.CacheRead, "cache_creation_input_tokens": t.CacheWrite,
	}
}

func (t Turn) stopReason() string {
	reasons := map[string]string{"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
	return cmp.Or(reasons[t.finish()], t.finish())
}

func (t Turn) messageOf(blocks []object, reason any, output int) object {
	return object{
		"id": t.id("msg_"), "type": "message", "role": "assistant", "model": t.request.Model,
		"content": blocks, "stop_reason": reason, "stop_sequence": nil, "usage": t.messagesUsage(output),
	}
}

func (t Turn) message() object {
	blocks := []object{}
	if t.Reasoning != "" {
		blocks = append(blocks, object{"type": "thinking", "thinking": t.Reasoning, "signature": Signature})
	}
	if t.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": t.Text})
	}
	for _, c := range t.Calls {
		input := json.RawMessage(c.Arguments)
		if !json.Valid(input) {
			input = []byte("{}")
		}
		blocks = append(blocks, t.withExtra(t.withID(object{"type": "tool_use", "name": c.Name, "input": input}, "id", c.ID)))
	}
	return t.messageOf(blocks, t.stopReason(), t.output())
}

func (t Turn) messagesEvents() []string {
	events := []string{encode(object{"type": "message_start", "message": t.messageOf([]object{}, nil, 1)})}
	index := 0
	add := func(kind string, event object) {
		event["type"] = "content_block_" + kind
		events = append(events, encode(t.withIndex(event, "index", index)))
		if t.has(CumulativeUsage) {
			events = append(events, encode(object{"type": "message_delta", "delta": object{}, "usage": t.messagesUsage(len(events))}))
		}
	}
	stream := func(block object, kind, field string, pieces []string) {
		add("start", object{"content_block": block})
		for i, piece := range pieces {
			if i > 0 && t.has(RepeatedName) && block["name"] != nil {
				add("start", object{"content_block": block})
			}
			add("delta", object{"delta": object{"type": kind + "_delta", field: piece}})
		}
		if kind == "thinking" {
			add("delta", object{"delta": object{"type": "signature_delta", "signature": Signature}})
		}
		add("stop", object{})
		index++
	}
	if t.Reasoning != "" {
		stream(object{"type": "thinking", "thinking": ""}, "thinking", "thinking", halves(t.Reasoning))
	}
	if t.Text != "" {
		stream(object{"type": "text", "text": ""}, "text", "text", halves(t.Text))
	}
	for _, c := range t.Calls {
		block, pieces := t.withExtra(t.withID(object{"type": "tool_use", "name": c.Name, "input": object{}}, "id", c.ID)), halves(c.Arguments)
		if t.has(ObjectArguments) {
			block["input"], pieces = t.arguments(c), nil
		}
		stream(block, "input_json", "partial_json", pieces)
	}
	if t.has(EndsEarly) {
		return events
	}
	delta := object{"stop_reason": t.stopReason(), "stop_sequence": nil}
	return append(events, encode(object{"type": "message_delta", "delta": delta, "usage": object{"output_tokens": t.output()}}), `{"type":"message_stop"}`)
}

var plainID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

type block struct {
	part
	ID, Name, Thinking, Signature string
	Input                         json.RawMessage
	Content                       content
	IsError                       bool   `json:"is_error"`
	CallID                        string `json:"tool_use_id"`
}

// blocks are a message's content, which may be a string.
type blocks []block

func (b *blocks) UnmarshalJSON(raw []byte) error {
	return json.Unmarshal(listOf(raw, object{"type": "text"}, "text"), (*[]block)(b))
}

func parseMessages(body []byte, req *Request) error {
	var wire struct {
		MaxTokens int    `json:"max_tokens"`
		Version   string `json:"anthropic_version"`
		System    textContent
		Tools     []struct {
			Name, Description string
			Schema            json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Content blocks
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return err
	}
	if wire.MaxTokens < 1 {
		return errors.New("max_tokens is required")
	}
	// Bedrock asks for a stream by its route, which is lost when a test relays the body.
	req.Stream = req.Stream || strings.HasPrefix(wire.Version, "bedrock-")
	for _, t := range wire.Tools {
		req.Tools = append(req.Tools, Offer{t.Name, t.Description, t.Schema})
	}
	if wire.System != "" {
		req.Messages = []Message{{Role: "system", Content: string(wire.System)}}
	}
	for i, m := range wire.Messages {
		if len(m.Content) == 0 || i > 0 && m.Role == wire.Messages[i-1].Role {
			return fmt.Errorf("message %d is empty, or of the same role as the one before", i)
		}
		for _, b := range m.Content {
			var err error
			switch {
			case b.Type == "text" && strings.TrimSpace(b.Text) == "":
				return fmt.Errorf("message %d has blank text", i)
			case b.Type == "text" && m.Role == "assistant":
				req.assistant().Content += b.Text
			case b.Type == "text", b.Type == "image", b.Type == "document":
				err = req.add(m.Role, "", content{b.part})
			case b.Type == "thinking" && (b.Signature == Signature || strings.HasPrefix(req.Model, "deepseek")): // which checks none
				req.assistant().Reasoning += b.Thinking
			case b.Type == "redacted_thinking":
			case b.Type == "tool_use" && plainID.MatchString(b.ID) && strings.HasPrefix(string(b.Input), "{"):
				m := req.assistant()
				m.Calls = append(m.Calls, ToolCall{b.ID, b.Name, string(b.Input)})
			case b.IsError && slices.ContainsFunc(b.Content, func(p part) bool { return p.Type != "text" }):
				return fmt.Errorf("message %d has a file in an error", i)
			case b.Type == "tool_result":
				err = req.add("tool", b.CallID, b.Content)
			default:
				return fmt.Errorf("message %d has an invalid block of type %q", i, b.Type)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
