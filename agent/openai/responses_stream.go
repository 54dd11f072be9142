package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/jsonv"
)

type response struct {
	Status     string
	Output     []modelwire.Fields
	Error      json.RawMessage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      struct {
		Input  int64       `json:"input_tokens"`
		Output int64       `json:"output_tokens"`
		Cache  cacheCounts `json:"input_tokens_details"`
	}
}

// item is one entry of a response's output.
type item struct {
	index  string
	fields modelwire.Fields
	// streamed is the text or the arguments that deltas brought.
	streamed strings.Builder
	done     bool
}

// responsesReader builds a reply from events. The API tells each item three
// times: in deltas, when it is done, and in the closing event. Servers leave out
// any of these, so it takes the most final that it gets.
type responsesReader struct {
	draft    *modelwire.Draft
	endpoint *modelwire.Endpoint
	items    []*item
	refusal  strings.Builder
	final    response
}

func (r *responsesReader) Stopped() bool { return false }

func (r *responsesReader) Event(data []byte) (bool, *agent.CallError) {
	if string(data) == "[DONE]" {
		return true, modelwire.EndedEarly("the reply was unfinished")
	}
	var e struct {
		Type     string
		ItemID   string `json:"item_id"`
		Item     modelwire.Fields
		Response response
		Error    json.RawMessage
	}
	var all modelwire.Fields
	if failure := cmp.Or(modelwire.Decode(data, &e), modelwire.Decode(data, &all)); failure != nil {
		return false, failure
	}
	r.count(e.Response)
	if e.Type == "error" || modelwire.Present(e.Error) {
		return false, modelwire.StreamError(data)
	}
	index, shown := all.Text("output_index"), ""
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "completed", "incomplete", "failed":
		r.final = e.Response
		r.final.Status = cmp.Or(r.final.Status, kind)
		return true, nil
	case "", "in_progress", "queued", "keepalive", "keep_alive", "ping", "heartbeat":
		return false, nil
	case "output_item.added":
		r.items = append(r.items, &item{index: index, fields: e.Item})
	case "output_item.done":
		it := r.open(e.Item.Text("type"), e.Item.Text("id"), index)
		it.fields, it.done = e.Item, true
		if it.streamed.Len() == 0 { // some servers send an item only when it is whole
			r.draft.Show("", len(e.Item["content"])+len(e.Item["arguments"]))
		}
	case "output_text.delta":
		shown = all.Text("delta")
		r.open("message", e.ItemID, index).streamed.WriteString(shown)
	case "function_call_arguments.delta":
		r.open("function_call", e.ItemID, index).streamed.WriteString(all.Text("delta"))
	case "refusal.delta":
		shown = all.Text("delta")
		r.refusal.WriteString(shown)
	}
	if written := len(all.Text("delta")); written > 0 || !strings.HasSuffix(e.Type, ".delta") {
		r.draft.Show(shown, written-len(shown))
	}
	return false, nil
}

// open finds the unfinished item that an event is about, or starts one. Either
// of the id and the index may be missing, constant or different each time, so it
// takes the latest item that agrees with most of them.
func (r *responsesReader) open(kind, id, index string) *item {
	var best *item
	bestScore := 0
	for _, it := range r.items {
		if it.done || it.fields.Text("type") != kind {
			continue
		}
		score := 0
		if id != "" && it.fields.Text("id") == id {
			score += 2
		}
		if index != "" && it.index == index {
			score++
		}
		if score >= bestScore {
			best, bestScore = it, score
		}
	}
	if best == nil {
		best = &item{index: index, fields: modelwire.Fields{"type": jsonv.Must(kind)}}
		r.items = append(r.items, best)
	}
	return best
}

func (r *responsesReader) count(res response) {
	count(&r.draft.Usage, res.Usage.Input, res.Usage.Output, res.Usage.Cache)
}

func (r *responsesReader) Whole(data []byte) *agent.CallError {
	failure := modelwire.Decode(data, &r.final)
	r.count(r.final)
	switch {
	case failure != nil, r.final.Output != nil, r.final.Status != "":
		return failure
	case modelwire.Present(r.final.Error):
		return modelwire.StreamError(data)
	}
	return modelwire.NoReply(data)
}

func (r *responsesReader) End() *agent.CallError {
	switch status := r.final.Status; {
	case modelwire.Present(r.final.Error):
		return modelwire.StreamError(r.final.Error)
	case status == "incomplete":
		if failure := r.draft.End(r.final.Incomplete.Reason); failure != nil {
			return failure
		}
		r.draft.Stop = cmp.Or(r.draft.Stop, agent.CutOff)
	case status != "completed" && status != "":
		return modelwire.EndedEarly("the server gave up (" + status + ")")
	case !r.endpoint.Official && r.draft.Limit > 0 && r.draft.Usage.Output >= int64(r.draft.Limit):
		// llama-server calls a response completed even when it reached the limit.
		r.draft.Stop = agent.CutOff
	}
	unfinished := slices.ContainsFunc(r.items, func(it *item) bool { return !it.done })
	if n := len(r.final.Output); n > len(r.items) || n == len(r.items) && unfinished {
		r.items = nil
		for _, fields := range r.final.Output {
			r.items = append(r.items, &item{fields: fields})
		}
	}
	for _, it := range r.items {
		r.addPart(it)
	}
	r.draft.Refusal = cmp.Or(r.draft.Refusal, r.refusal.String())
	if r.draft.Refusal != "" {
		r.draft.Stop = agent.Refused
	}
	parts := r.draft.Parts
	// Remarks on the way to an answer are no part of it.
	if slices.ContainsFunc(parts, func(p modelwire.Part) bool { return p.Extra.Text("phase") == "final_answer" }) {
		parts = slices.DeleteFunc(parts, func(p modelwire.Part) bool { return p.Extra.Text("phase") == "commentary" })
	}
	// Ids only tie items to their reasoning, and are refused without it.
	if !slices.ContainsFunc(parts, func(p modelwire.Part) bool { return p.Kind == modelwire.Opaque }) {
		for _, p := range parts {
			delete(p.Extra, "id")
		}
	}
	r.draft.Parts = parts
	return nil
}

func (r *responsesReader) addPart(it *item) {
	f := it.fields
	var content []struct{ Type, Text, Refusal string }
	_ = json.Unmarshal(f["content"], &content) // only messages and reasoning have any
	var p modelwire.Part
	switch f.Text("type") {
	case "message":
		p = modelwire.Part{Kind: modelwire.Text, Extra: f.Without("type", "role", "status", "content")}
		for _, c := range content {
			p.Text += c.Text
			r.draft.Refusal += c.Refusal
		}
		p.Text = cmp.Or(p.Text, it.streamed.String())
	case "function_call":
		arguments := cmp.Or(f.Text("arguments"), it.streamed.String())
		if !it.done {
			arguments = cmp.Or(it.streamed.String(), arguments)
		}
		p = modelwire.Part{
			Kind: modelwire.Call, Call: agent.ToolCall{ID: f.Text("call_id"), Name: f.Text("name"), Arguments: arguments},
			Extra: f.Without("type", "status", "call_id", "name", "arguments"),
		}
	case "reasoning":
		// A bare id would refer to something that the server was told not to store.
		if f.Text("encrypted_content") == "" && len(content) == 0 {
			return
		}
		p = modelwire.Part{Kind: modelwire.Opaque, Extra: f.Without("status")}
	default:
		return
	}
	r.draft.Parts = append(r.draft.Parts, p)
}
