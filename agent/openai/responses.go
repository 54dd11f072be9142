package openai

import (
	"context"
	"slices"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/schema"
)

// Responses is an [agent.Model] behind the Responses API. It asks the server to
// store nothing and sends the whole conversation each time, so that any process
// can carry it on.
type Responses struct{ endpoint *modelwire.Endpoint }

// NewResponses checks cfg. It doesn't contact the server.
func NewResponses(cfg Config) (*Responses, error) {
	endpoint, err := newEndpoint(cfg, "responses")
	if err != nil {
		return nil, err
	}
	return &Responses{endpoint}, nil
}

// Call streams the model's next message. If the server turns down an optional
// field, such as text.format, the call is made without it from then on.
func (m *Responses) Call(ctx context.Context, req agent.Request) (agent.Reply, error) {
	x := m.exchange()
	x.Body = func(use map[string]bool) any { return m.body(req, use) }
	x.Options = slices.Concat(
		modelwire.ParametersOption(req),
		m.endpoint.SchemaOption(req, "text.format"),
		[]modelwire.Option{{Name: "include", Keywords: []string{"(include", "'include", `"include"`, "reasoning.encrypted_content", "encrypted content is not supported"}}},
		modelwire.LayoutOptions(req),
		modelwire.FilesOption("output of tool call", "function_call_output", "].output"),
		m.endpoint.NativeOptions(req, []string{"encrypted", "signature", "without its required"}, []string{"reasoning"}),
	)
	return m.endpoint.Call(ctx, req, x)
}

// exchange is what every call has, whoever wrote its body.
func (m *Responses) exchange() modelwire.Exchange {
	return modelwire.Exchange{
		Reader: func(d *modelwire.Draft) modelwire.Reader { return &responsesReader{draft: d, endpoint: m.endpoint} },

		LimitFields: []string{"max_output_tokens"}, SmallestLimit: 16,
	}
}

func (m *Responses) body(req agent.Request, use map[string]bool) map[string]any {
	body := map[string]any{"model": m.endpoint.Model, "input": m.input(req, use), "stream": true, "store": false}
	if req.Instructions != "" {
		body["instructions"] = req.Instructions
	}
	if use["include"] {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	if use["schema"] {
		sent, strict := modelwire.OutputSchema(req, schema.OpenAI)
		body["text"] = map[string]any{"format": map[string]any{"type": "json_schema", "name": "output", "schema": sent, "strict": strict}}
	}
	// Strict, which is this API's default, refuses any tool with an optional argument.
	var tools []any
	for _, t := range req.Tools {
		tools = append(tools, map[string]any{"type": "function", "name": t.Name, "description": t.Description, "parameters": modelwire.ParametersFor(t, use), "strict": false})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return body
}

func (m *Responses) input(req agent.Request, use map[string]bool) []any {
	items := []any{}
	for _, message := range m.endpoint.Conversation(req, use) {
		if message.FromModel {
			for _, p := range m.endpoint.Replay(message.Message) {
				items = append(items, m.item(p))
			}
			continue
		}
		for _, r := range message.Results {
			output := contentOf(modelwire.Pieces(r), inputPart)
			items = append(items, map[string]any{"type": "function_call_output", "call_id": callID(m.endpoint, r.ID), "output": output})
		}
		if len(message.Pieces) > 0 {
			items = append(items, map[string]any{"type": "message", "role": "user", "content": contentOf(message.Pieces, inputPart)})
		}
	}
	return items
}

func inputPart(p modelwire.Piece) map[string]any {
	switch {
	case p.File == nil:
		return map[string]any{"type": "input_text", "text": p.Text}
	case p.File.IsPDF():
		return map[string]any{"type": "input_file", "filename": pdfName, "file_data": p.DataURL()}
	}
	return map[string]any{"type": "input_image", "image_url": p.DataURL(), "detail": "auto"}
}

func (m *Responses) item(p modelwire.Part) any {
	switch p.Kind {
	case modelwire.Call:
		return p.Extra.Object(map[string]any{"type": "function_call", "call_id": callID(m.endpoint, p.Call.ID), "name": p.Call.Name, "arguments": p.Call.Arguments})
	case modelwire.Text:
		item := map[string]any{"type": "message", "role": "assistant", "content": p.Text}
		// With an id it is an output item, which has a stricter form.
		if p.Extra["id"] != nil {
			item["status"], item["content"] = "completed", []any{map[string]any{"type": "output_text", "text": p.Text, "annotations": []any{}}}
		}
		return p.Extra.Object(item)
	}
	return p.Extra
}
