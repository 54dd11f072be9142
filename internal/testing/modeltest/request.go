package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// Request is one call to the model, in the terms of Chat Completions whatever its API.
type Request struct {
	// Number counts the server's requests from 1.
	Number int         `json:"-"`
	API    API         `json:"-"`
	Header http.Header `json:"-"`
	// Query is the URL's, as it was sent.
	Query string `json:"-"`
	// Fields is the whole body.
	Fields   map[string]json.RawMessage `json:"-"`
	Model    string                     `json:"model"`
	Messages []Message                  `json:"-"`
	Tools    []Offer                    `json:"-"`
	Stream   bool                       `json:"stream"`
	// Limit is the most tokens that the reply may have, or 0.
	Limit int `json:"-"`
	// Tokens is its size: one for every four bytes of the body, and those of the stored items that it names or has encrypted.
	Tokens int `json:"-"`
	// Named are the ids by which it stands for items and responses that the server has kept.
	Named []string `json:"-"`

	withoutUsage, stored bool
	// items are the input of Responses, with what it names in place of the ids.
	items []inputItem
}

func parse(api API, header http.Header, body []byte, s *store) (Request, error) {
	req := Request{API: api, Header: header, Tokens: len(body) / bytesPerToken}
	var limits struct {
		Tokens     int `json:"max_tokens"`
		Completion int `json:"max_completion_tokens"`
		Output     int `json:"max_output_tokens"`
	}
	rest := map[API]func([]byte, *Request) error{Chat: parseChat, Responses: s.parseResponses, Messages: parseMessages}[api]
	err := cmp.Or(json.Unmarshal(body, &req), json.Unmarshal(body, &req.Fields), json.Unmarshal(body, &limits), rest(body, &req))
	req.Limit = cmp.Or(limits.Completion, limits.Tokens)
	if api == Responses {
		req.Limit = limits.Output
	}
	return req, err
}

// listOf is a list, or a string that stands for a list of one element, with the string as its field.
func listOf(raw json.RawMessage, element object, field string) []byte {
	if len(raw) == 0 {
		return []byte("[]")
	}
	if raw[0] != '"' {
		return raw
	}
	element[field] = raw
	return []byte(encode([]any{element}))
}

// assistant is the last message, after adding one if that isn't the model's.
func (r *Request) assistant() *Message {
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != "assistant" {
		r.Messages = append(r.Messages, Message{Role: "assistant"})
	}
	return &r.Messages[len(r.Messages)-1]
}

// add appends a message to the model.
func (r *Request) add(role, callID string, c content) error {
	m, err := c.message(r.API, role, callID)
	r.Messages = append(r.Messages, m)
	return err
}

// textContent is a string, or a list of blocks of text.
type textContent string

func (p *textContent) UnmarshalJSON(raw []byte) error {
	if raw[0] != '[' {
		return json.Unmarshal(raw, (*string)(p))
	}
	var blocks []struct{ Text string }
	err := json.Unmarshal(raw, &blocks)
	for _, b := range blocks {
		*p += textContent(b.Text)
	}
	return err
}

// Offer is a tool that a request lets the model call.
type Offer struct {
	Name, Description string
	Parameters        json.RawMessage
}

// Message is one turn of a request's conversation.
type Message struct {
	// Role is system, user, assistant or tool.
	Role, Content string
	// Calls are an assistant's, and CallID is the one that a tool's message answers.
	Calls  []ToolCall
	CallID string
	// Reasoning is what came back of a [Turn]'s.
	Reasoning string
	// Files are images and PDFs.
	Files [][]byte
}

// Text is all that the model was shown.
func (r Request) Text() string {
	var text strings.Builder
	for _, m := range r.Messages {
		text.WriteString(m.Content + "\n")
	}
	return text.String()
}

// Results are the texts of the conversation's tool results, in order.
func (r Request) Results() []string {
	var results []string
	for _, m := range r.Messages {
		if m.Role == "tool" {
			results = append(results, m.Content)
		}
	}
	return results
}

// ToolNames are the names of the tools on offer, in order.
func (r Request) ToolNames() []string {
	var names []string
	for _, t := range r.Tools {
		names = append(names, t.Name)
	}
	return names
}
