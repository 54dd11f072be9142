package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
)

// chunk is one event of a stream, or the whole answer of a server that doesn't
// stream.
type chunk struct {
	Choices []struct {
		Delta, Message delta
		FinishReason   string `json:"finish_reason"`
	}
	Usage struct {
		Input  int64       `json:"prompt_tokens"`
		Output int64       `json:"completion_tokens"`
		Total  int64       `json:"total_tokens"`
		Cache  cacheCounts `json:"prompt_tokens_details"`
		// CacheHits is DeepSeek's name for the tokens read from the cache.
		CacheHits int64 `json:"prompt_cache_hit_tokens"`
	}
	Error json.RawMessage
}

type delta struct {
	known struct {
		Content   content
		Refusal   string
		ToolCalls []modelwire.Fields `json:"tool_calls"`
	}
	all modelwire.Fields
}

func (d *delta) UnmarshalJSON(raw []byte) error {
	return cmp.Or(json.Unmarshal(raw, &d.known), json.Unmarshal(raw, &d.all))
}

// content is a string, or from some servers a list of typed pieces.
type content string

func (c *content) UnmarshalJSON(raw []byte) error {
	if raw[0] != '[' {
		return json.Unmarshal(raw, (*string)(c))
	}
	var pieces []struct{ Type, Text string }
	err := json.Unmarshal(raw, &pieces)
	for _, p := range pieces {
		if p.Type == "text" {
			*c += content(p.Text)
		}
	}
	return err
}

// chatReader builds a reply from chunks. The SDK's accumulator adds up usage that
// is already cumulative, and trusts the indexes and ids of tool calls.
type chatReader struct {
	draft         *modelwire.Draft
	text, refusal strings.Builder
	calls         callList
	extras        extras
	finish        string
}

func newChatReader(d *modelwire.Draft, tools []agent.Tool) *chatReader {
	return &chatReader{draft: d, calls: callList{tools: tools}, extras: extras{}}
}

func (r *chatReader) Stopped() bool { return r.finish != "" }

func (r *chatReader) Event(data []byte) (bool, *agent.CallError) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	return false, r.Whole(data)
}

func (r *chatReader) Whole(data []byte) *agent.CallError {
	var c chunk
	if failure := modelwire.Decode(data, &c); failure != nil {
		return failure
	}
	c.Usage.Cache.Read = max(c.Usage.Cache.Read, c.Usage.CacheHits)
	// xAI and Gemini bill reasoning as output, but count it only in the total.
	if c.Usage.Input > 0 {
		c.Usage.Output = max(c.Usage.Output, c.Usage.Total-c.Usage.Input)
	}
	count(&r.draft.Usage, c.Usage.Input, c.Usage.Output, c.Usage.Cache)
	if modelwire.Present(c.Error) {
		return modelwire.StreamError(data)
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	d, whole := choice.Delta, false
	// A few servers repeat the whole message after its deltas.
	if choice.Message.all != nil && d.known.Content == "" && len(d.known.ToolCalls) == 0 && r.text.Len()+len(r.calls.list) == 0 {
		d, whole, r.extras = choice.Message, true, extras{}
	}
	r.text.WriteString(string(d.known.Content))
	r.refusal.WriteString(d.known.Refusal)
	for _, piece := range d.known.ToolCalls {
		r.calls.add(piece, whole)
	}
	// The fields after the first four describe the stream, and requests may not have them.
	r.extras.add(d.all.Without("role", "content", "refusal", "tool_calls", "function_call", "annotations", "audio", "channel", "index", "token_id", "token_ids"))
	r.finish = cmp.Or(choice.FinishReason, r.finish)
	r.draft.Show(string(d.known.Content) + d.known.Refusal)
	return nil
}

func (r *chatReader) End() *agent.CallError {
	switch {
	case r.finish == "error", r.finish == "abort", r.finish == "insufficient_system_resource":
		return modelwire.EndedEarly("the server gave up (" + r.finish + ")")
	case r.refusal.Len() > 0, r.finish == "content_filter":
		r.draft.Stop, r.draft.Refusal = agent.Refused, r.refusal.String()
	case r.finish == "length", r.finish == "model_length", r.finish == "max_tokens":
		r.draft.Stop = agent.CutOff
	}
	r.draft.Parts = []modelwire.Part{{Kind: modelwire.Opaque, Extra: r.extras.fields()}, {Kind: modelwire.Text, Text: r.text.String()}}
	for _, c := range r.calls.list {
		// Proxies close a stream properly even when the one behind them broke.
		if r.finish == "" && len(c.arguments) > 0 && !c.complete() {
			return modelwire.EndedEarly("a tool call was unfinished")
		}
		c.keepAnnounced()
		call := agent.ToolCall{ID: c.id, Name: c.name, Arguments: string(c.arguments)}
		r.draft.Parts = append(r.draft.Parts, modelwire.Part{Kind: modelwire.Call, Call: call, Extra: c.extras.fields()})
	}
	return nil
}
