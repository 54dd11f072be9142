package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// Done is the event that closes a stream of Chat Completions.
const Done = "[DONE]"

// Delta is an event that adds to one field of the message.
func Delta(field string, value any) string {
	return fmt.Sprintf(`{"choices":[{"index":0,"delta":{%s:%s},"finish_reason":null}]}`, encode(field), encode(value))
}

// Finish is the event that says why the message ended.
func Finish(reason string) string {
	return fmt.Sprintf(`{"choices":[{"index":0,"delta":{},"finish_reason":%s}]}`, encode(reason))
}

func (t Turn) chatUsage(output int) object {
	return object{
		"prompt_tokens": t.input(), "completion_tokens": output, "total_tokens": t.input() + output,
		"prompt_tokens_details": object{"cached_tokens": t.CacheRead, "cache_write_tokens": t.CacheWrite},
	}
}

func (t Turn) chatObject(kind string, usage object, choices ...object) object {
	o := object{"id": t.id("chatcmpl-"), "object": kind, "created": created, "model": t.request.Model, "choices": append([]object{}, choices...)}
	if usage != nil {
		o["usage"] = usage
	}
	return o
}

func (t Turn) completion() object {
	message := object{"role": "assistant", "content": t.Text}
	if t.Reasoning != "" {
		message["reasoning_content"] = t.Reasoning
	}
	var calls []object
	for _, c := range t.Calls {
		calls = append(calls, t.withExtra(t.withID(object{"type": "function", "function": object{"name": c.Name, "arguments": t.arguments(c)}}, "id", c.ID)))
		message["tool_calls"] = calls
	}
	return t.chatObject("chat.completion", t.chatUsage(t.output()), object{"index": 0, "message": message, "finish_reason": t.finish()})
}

func (t Turn) chatEvents() []string {
	var events []string
	chunk := func(usage object, choices ...object) {
		events = append(events, encode(t.chatObject("chat.completion.chunk", usage, choices...)))
	}
	add := func(field string, value any) {
		var usage object
		if t.has(CumulativeUsage) {
			usage = t.chatUsage(len(events) + 1)
		}
		chunk(usage, object{"index": 0, "delta": object{field: value}, "finish_reason": nil})
	}
	add("role", "assistant")
	if t.Reasoning != "" {
		for _, half := range halves(t.Reasoning) {
			add("reasoning_content", half)
		}
	}
	for _, half := range halves(t.Text) {
		add("content", half)
	}
	for i, c := range t.Calls {
		function := object{"name": c.Name, "arguments": ""}
		pieces := halves(c.Arguments)
		if t.has(ObjectArguments) {
			function["arguments"], pieces = t.arguments(c), nil
		}
		add("tool_calls", []any{t.withExtra(t.withIndex(t.withID(object{"type": "function", "function": function}, "id", c.ID), "index", i))})
		for _, piece := range pieces {
			function := object{"arguments": piece}
			next := t.withIndex(object{"function": function}, "index", i)
			if t.has(RepeatedName) {
				function["name"], next = c.Name, t.withID(next, "id", c.ID)
			}
			add("tool_calls", []any{next})
		}
	}
	if t.has(EndsEarly) {
		return events
	}
	chunk(nil, object{"index": 0, "delta": object{}, "finish_reason": t.finish()})
	if !t.request.withoutUsage {
		chunk(t.chatUsage(t.output()))
	}
	return append(events, Done)
}

func parseChat(body []byte, req *Request) error {
	var wire struct {
		Messages []struct {
			Role      string
			Content   content
			Reasoning string `json:"reasoning_content"`
			CallID    string `json:"tool_call_id"`
			Calls     []struct {
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
		Tools   []struct{ Function Offer }
		Options struct {
			Usage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	err := json.Unmarshal(body, &wire)
	req.withoutUsage = !wire.Options.Usage
	for _, m := range wire.Messages {
		message, invalid := m.Content.message(Chat, m.Role, m.CallID)
		message.Reasoning, err = m.Reasoning, cmp.Or(err, invalid)
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, ToolCall{c.ID, c.Function.Name, c.Function.Arguments})
		}
		req.Messages = append(req.Messages, message)
	}
	for _, t := range wire.Tools {
		req.Tools = append(req.Tools, t.Function)
	}
	return err
}
