package openai

import (
	"context"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/schema"
)

func (m *Model) chat(ctx context.Context, req agent.Request) (agent.Reply, error) {
	x := m.exchange(req.Tools)
	x.Options, x.Body = m.options(req), func(use map[string]bool) any { return m.body(req, use) }
	return m.endpoint.Call(ctx, req, x)
}

// exchange is what every call has, whoever wrote its body.
func (m *Model) exchange(tools []agent.Tool) modelwire.Exchange {
	limitFields := []string{"max_completion_tokens", "max_tokens"}
	// Servers that don't know the newer name ignore it, and would apply no limit.
	if !m.endpoint.Official {
		slices.Reverse(limitFields)
	}
	return modelwire.Exchange{Reader: func(d *modelwire.Draft) modelwire.Reader { return newChatReader(d, tools) }, LimitFields: limitFields}
}

func (m *Model) options(req agent.Request) []modelwire.Option {
	options := []modelwire.Option{
		modelwire.UsageOption,
		// A server that wants its reasoning back wants it of other models' messages too.
		{Name: "no reasoning", Keywords: []string{"missing `reasoning_content`", "missing reasoning_content", "reasoning_content is missing", "must be passed back"}},
		// Some servers refuse an empty text beside calls, and others the null.
		{Name: "null content", Keywords: []string{"got: null", "got null", "content type: <nil>", "'content' field must be a string"}},
	}
	// Gateways pass on the words of Anthropic, Google and OpenAI.
	stale := []string{"invalid `signature`", "invalid signature", "thought signature", "`thinking` block", "encrypted content"}
	extras := map[string]bool{}
	for _, message := range req.Messages {
		if message.Native == nil {
			continue
		}
		for _, p := range m.endpoint.Replay(message) {
			for name := range p.Extra {
				extras[strings.ToLower(name)] = true
			}
		}
	}
	return slices.Concat(options, signatureOptions, modelwire.LayoutOptions(req), modelwire.ParametersOption(req), m.endpoint.SchemaOption(req),
		m.endpoint.NativeOptions(req, stale, slices.Collect(maps.Keys(extras))))
}

func (m *Model) body(req agent.Request, use map[string]bool) map[string]any {
	body := map[string]any{"model": m.endpoint.Model, "messages": m.messages(req, use), "stream": true}
	if use["usage"] {
		body["stream_options"] = map[string]any{"include_usage": true}
	}
	if use["schema"] {
		sent, strict := modelwire.OutputSchema(req, schema.OpenAI)
		body["response_format"] = map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "output", "schema": sent, "strict": strict}}
	}
	var tools []any
	for _, t := range req.Tools {
		function := map[string]any{"name": t.Name, "description": t.Description}
		if use["parameters"] {
			function["parameters"] = modelwire.Parameters(t)
		} else if plain := modelwire.PlainParameters(t); plain != nil {
			function["parameters"] = plain
		}
		tools = append(tools, map[string]any{"type": "function", "function": function})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return body
}

func (m *Model) messages(req agent.Request, use map[string]bool) []any {
	list := []any{}
	if req.Instructions != "" {
		list = append(list, map[string]any{"role": "system", "content": req.Instructions})
	}
	for _, message := range m.endpoint.Conversation(req, use) {
		if message.FromModel {
			list = append(list, m.assistant(message.Message, use))
			continue
		}
		for _, r := range message.Results {
			list = append(list, map[string]any{"role": "tool", "tool_call_id": callID(m.endpoint, r.ID), "content": r.Text})
		}
		if len(message.Pieces) > 0 {
			list = append(list, map[string]any{"role": "user", "content": contentOf(message.Pieces, chatPart)})
		}
	}
	return list
}

// pdfName is required beside a PDF's data. The real one is in the result's text.
const pdfName = "document.pdf"

// contentOf is a plain string where it can be, which is all that some servers take.
func contentOf(pieces []modelwire.Piece, part func(modelwire.Piece) map[string]any) any {
	if len(pieces) == 1 && pieces[0].File == nil {
		return pieces[0].Text
	}
	var parts []any
	for _, p := range pieces {
		parts = append(parts, part(p))
	}
	return parts
}

func chatPart(p modelwire.Piece) map[string]any {
	switch {
	case p.File == nil:
		return map[string]any{"type": "text", "text": p.Text}
	case p.File.IsPDF():
		return map[string]any{"type": "file", "file": map[string]any{"filename": pdfName, "file_data": p.DataURL()}}
	}
	return map[string]any{"type": "image_url", "image_url": map[string]any{"url": p.DataURL()}}
}

func (m *Model) assistant(message agent.Message, use map[string]bool) map[string]any {
	out := map[string]any{"role": "assistant"}
	var text strings.Builder
	var calls []map[string]any
	for _, p := range m.endpoint.Replay(message) {
		switch p.Kind {
		case modelwire.Text:
			text.WriteString(p.Text)
		case modelwire.Opaque:
			out = p.Extra.Object(out)
		case modelwire.Call:
			function := map[string]any{"name": p.Call.Name, "arguments": p.Call.Arguments}
			calls = append(calls, p.Extra.Object(map[string]any{"id": callID(m.endpoint, p.Call.ID), "type": "function", "function": function}))
		}
	}
	out["content"] = text.String()
	if calls != nil {
		out["tool_calls"] = calls
		sign(out, calls[0], use)
		if text.Len() == 0 && use["null content"] {
			out["content"] = nil
		}
	}
	if !use["no reasoning"] && out["reasoning_content"] == nil {
		out["reasoning_content"] = " "
	}
	return out
}
