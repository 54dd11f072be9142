package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
)

func (t Turn) responsesUsage(output int) object {
	return object{
		"input_tokens": t.input(), "output_tokens": output, "total_tokens": t.input() + output,
		"input_tokens_details":  object{"cached_tokens": t.CacheRead, "cache_write_tokens": t.CacheWrite},
		"output_tokens_details": object{"reasoning_tokens": min(output, t.reasoningTokens())},
	}
}

// reasoningTokens are those of the output that can't be seen in it.
func (t Turn) reasoningTokens() int {
	if t.Reasoning == "" {
		return 0
	}
	seen := len(t.Text)
	for _, c := range t.Calls {
		seen += len(c.Arguments)
	}
	return max(0, t.output()-seen/bytesPerToken)
}

// outputItem is a finished item of a response.
type outputItem struct {
	id     string
	fields object
	// text is what is streamed of it: a summary, a message or arguments.
	text string
}

func (t Turn) items() (items []outputItem) {
	add := func(prefix, text string, fields object) {
		id := fmt.Sprintf("%s_%d", t.id(prefix), len(items))
		items = append(items, outputItem{id, t.withID(fields, "id", id), text})
	}
	if t.Reasoning != "" {
		fields := object{"type": "reasoning", "summary": []any{summaryPart(t.Reasoning)}}
		// Reasoning that is stored comes back by its id, unless the request asks for it.
		if !t.request.stored || bytes.Contains(t.request.Fields["include"], []byte("reasoning.encrypted_content")) {
			fields["encrypted_content"] = Signature
		}
		add("rs_", t.Reasoning, fields)
	}
	if t.Text != "" {
		add("msg_", t.Text, object{"type": "message", "role": "assistant", "status": "completed", "content": []any{textPart(t.Text)}})
	}
	for _, c := range t.Calls {
		fields := object{"type": "function_call", "name": c.Name, "status": "completed", "arguments": t.arguments(c)}
		add("fc_", c.Arguments, t.withExtra(t.withID(fields, "call_id", c.ID)))
	}
	return items
}

func summaryPart(text string) object { return object{"type": "summary_text", "text": text} }

func textPart(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []any{}}
}

func (t Turn) startedResponse() object {
	return object{
		"id": t.id("resp_"), "object": "response", "created_at": created, "model": t.request.Model, "status": "in_progress",
		"output": []any{}, "error": nil, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []any{},
	}
}

func (t Turn) response() object {
	response, output := t.startedResponse(), []any{}
	for _, item := range t.items() {
		output = append(output, item.fields)
	}
	response["status"], response["output"], response["usage"] = "completed", output, t.responsesUsage(t.output())
	if reason := t.Finish; reason != "" && reason != "stop" && reason != "tool_calls" {
		if reason == "length" {
			reason = "max_output_tokens"
		}
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	return response
}

func (t Turn) responsesEvents() (events []string) {
	send := func(kind string, event object) {
		event["type"], event["sequence_number"] = "response."+kind, len(events)
		events = append(events, encode(event))
	}
	send("created", object{"response": t.startedResponse()})
	for i, item := range t.items() {
		t.streamItem(item, func(kind string, event object) {
			send(kind, t.withIndex(event, "output_index", i))
			if t.has(CumulativeUsage) {
				send("in_progress", object{"response": object{"usage": t.responsesUsage(len(events))}})
			}
		})
	}
	if t.has(EndsEarly) {
		return events
	}
	response := t.response()
	if t.has(StopAfterCalls) {
		response["output"] = []any{}
	}
	send(fmt.Sprint(response["status"]), object{"response": response})
	return events
}

// streamItem sends an item as it starts, its pieces, and the finished item.
func (t Turn) streamItem(item outputItem, send func(kind string, event object)) {
	start := func(unfinished object) {
		fields := maps.Clone(item.fields)
		delete(fields, "encrypted_content")
		maps.Copy(fields, unfinished)
		send("output_item.added", object{"item": fields})
	}
	var position object
	add := func(kind, field string, value any) {
		event := t.withID(object{field: value}, "item_id", item.id)
		maps.Copy(event, position)
		if t.has(RepeatedName) && field == "delta" {
			event["name"] = item.fields["name"]
		}
		send(kind, event)
	}
	write := func(kind, field string) {
		for _, half := range halves(item.text) {
			add(kind+".delta", "delta", half)
		}
		add(kind+".done", field, item.text)
	}
	switch item.fields["type"] {
	case "reasoning":
		start(object{"summary": []any{}})
		position = object{"summary_index": 0}
		add("reasoning_summary_part.added", "part", summaryPart(""))
		write("reasoning_summary_text", "text")
		add("reasoning_summary_part.done", "part", summaryPart(item.text))
	case "message":
		start(object{"status": "in_progress", "content": []any{}})
		position = object{"content_index": 0, "logprobs": []any{}}
		add("content_part.added", "part", textPart(""))
		write("output_text", "text")
		add("content_part.done", "part", textPart(item.text))
	default:
		start(object{"status": "in_progress", "arguments": ""})
		if !t.has(ObjectArguments) {
			write("function_call_arguments", "arguments")
		}
	}
	send("output_item.done", object{"item": item.fields})
}

// store has, by id, each response and item of the requests that didn't set store to false.
type store struct{ sync.Map }

type kept struct {
	// tokens are what naming it adds to a request.
	tokens int
	items  []inputItem
}

func (s *store) keep(t Turn) {
	if !t.request.stored {
		return
	}
	conversation := slices.Clone(t.request.items)
	for _, item := range t.items() {
		var in inputItem
		_ = json.Unmarshal([]byte(encode(item.fields)), &in) // arguments that are an object are left out
		tokens := len(item.text) / bytesPerToken
		if in.Type == "reasoning" {
			tokens, in.Encrypted = t.reasoningTokens(), Signature
		}
		s.Store(item.id, kept{tokens, []inputItem{in}})
		conversation = append(conversation, in)
	}
	s.Store(t.id("resp_"), kept{t.input() + t.output(), conversation})
}

// resolve adds what id stands for to a request.
func (s *store) resolve(id string, req *Request) error {
	found, _ := s.Load(id)
	k, ok := found.(kept)
	if !ok {
		return fmt.Errorf("nothing is stored as %q", id)
	}
	req.Named, req.Tokens, req.items = append(req.Named, id), req.Tokens+k.tokens, append(req.items, k.items...)
	return nil
}

type inputItem struct {
	ID, Type, Role, Name, Arguments string
	Content, Output                 content
	Summary                         textContent
	CallID                          string `json:"call_id"`
	Encrypted                       string `json:"encrypted_content"`
}

func (s *store) parseResponses(body []byte, req *Request) error {
	var wire struct {
		Instructions string
		Store        *bool
		Previous     string `json:"previous_response_id"`
		Tools        []Offer
		Input        json.RawMessage
	}
	var input []inputItem
	err := json.Unmarshal(body, &wire)
	err = cmp.Or(err, json.Unmarshal(listOf(wire.Input, object{"role": "user"}, "content"), &input))
	req.Tools, req.stored = wire.Tools, wire.Store == nil || *wire.Store
	if wire.Previous != "" {
		err = cmp.Or(err, s.resolve(wire.Previous, req))
	}
	for _, item := range input {
		if item.Type == "item_reference" || item.Type == "reasoning" && item.Encrypted == "" {
			err = cmp.Or(err, s.resolve(item.ID, req))
			continue
		}
		req.items = append(req.items, item)
		if found, ok := s.Load(item.ID); ok && item.Type == "reasoning" {
			req.Tokens += found.(kept).tokens // it costs the same when it comes back encrypted
		}
	}
	if wire.Instructions != "" {
		req.Messages = []Message{{Role: "system", Content: wire.Instructions}}
	}
	for _, item := range req.items {
		err = cmp.Or(err, req.addItem(item))
	}
	return err
}

func (r *Request) addItem(item inputItem) error {
	switch kind := cmp.Or(item.Type, "message"); {
	case kind == "reasoning" && item.Encrypted == Signature:
		r.assistant().Reasoning += string(item.Summary)
	case kind == "message" && item.Role == "assistant":
		said, err := item.Content.message(Responses, item.Role, "")
		r.assistant().Content += said.Content
		return err
	case kind == "message" && item.Role != "":
		return r.add(item.Role, "", item.Content)
	case kind == "function_call":
		m := r.assistant()
		m.Calls = append(m.Calls, ToolCall{item.CallID, item.Name, item.Arguments})
	case kind == "function_call_output":
		return r.add("tool", item.CallID, item.Output)
	default:
		return fmt.Errorf("an item of type %q that this server can't have written", item.Type)
	}
	return nil
}
