package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
)

// Turn is a model's message, apart from any API.
type Turn struct {
	Reasoning, Text string
	Calls           []ToolCall
	// Finish is a finish reason of Chat Completions, if not the natural one. The
	// other APIs have a counterpart for "stop", "length" and "content_filter".
	Finish string
	// InputTokens and OutputTokens are its usage, if not the constants of those names.
	InputTokens, OutputTokens int
	// CacheRead and CacheWrite are part of the input.
	CacheRead, CacheWrite int
	Quirks                Quirk

	// request is what the turn answers. Its number makes the turn's ids unique.
	request Request
}

// created is when every reply says that it was made.
const created = 1_700_000_000

// Signature is what signs a turn's reasoning, and the value of its [ExtraFields].
const Signature = "c2lnbmVk"

// Quirk is a set of ways in which real servers depart from their API.
type Quirk int

// The quirks. Where an API has no exact counterpart, its nearest is named.
const (
	// EndsEarly stops before the reason for stopping.
	EndsEarly Quirk = 1 << iota
	// NoIndex leaves calls, items and blocks unnumbered, and ZeroIndex numbers them all 0.
	NoIndex
	ZeroIndex
	// RepeatedName names the tool with each piece of its arguments. Messages
	// does so by starting the block again.
	RepeatedName
	// NoIDs leaves out the ids of calls and items, and ConstantID gives them all the same.
	NoIDs
	ConstantID
	// StopAfterCalls gives the reason of a plain reply. Responses has no reasons,
	// so its closing event lists no output.
	StopAfterCalls
	// CumulativeUsage sends the totals so far after every piece.
	CumulativeUsage
	// ObjectArguments sends arguments as an object, in one piece.
	ObjectArguments
	// ExtraFields gives each call an extra_content, which must come back.
	ExtraFields
)

// ToolCall is a call in a scripted reply, or in a request's conversation.
type ToolCall struct {
	// ID is made up if a script leaves it empty.
	ID, Name  string
	Arguments string
}

// Tool is a call of name. Arguments that are a string are sent as they are, so
// they needn't be JSON. Any others are encoded.
func Tool(name string, arguments any) ToolCall {
	text, ok := arguments.(string)
	if !ok {
		text = encode(arguments)
	}
	return ToolCall{Name: name, Arguments: text}
}

var callCount atomic.Int64

// Reply sends the turn, as a stream if the request asks for one.
func (t Turn) Reply() Reply {
	t.Calls = slices.Clone(t.Calls)
	for i := range t.Calls {
		if t.Calls[i].ID == "" {
			t.Calls[i].ID = fmt.Sprintf("call_%d", callCount.Add(1))
		}
	}
	return Reply{turn: &t}
}

// Events are the turn as api streams it.
func (t Turn) Events(api API) []string {
	return map[API]func() []string{Chat: t.chatEvents, Responses: t.responsesEvents, Messages: t.messagesEvents}[api]()
}

// whole is the turn as api sends it without a stream.
func (t Turn) whole(api API) string {
	return encode(map[API]func() object{Chat: t.completion, Responses: t.response, Messages: t.message}[api]())
}

func (t Turn) id(prefix string) string { return fmt.Sprintf("%s%d", prefix, t.request.Number) }
func (t Turn) input() int              { return cmp.Or(t.InputTokens, InputTokens) }
func (t Turn) output() int             { return cmp.Or(t.OutputTokens, OutputTokens) }

func (t Turn) has(q Quirk) bool { return t.Quirks&q != 0 }

func (t Turn) finish() string {
	switch {
	case t.Finish != "":
		return t.Finish
	case len(t.Calls) > 0 && !t.has(StopAfterCalls):
		return "tool_calls"
	}
	return "stop"
}

func (t Turn) withIndex(o object, field string, index int) object {
	switch {
	case t.has(ZeroIndex):
		o[field] = 0
	case !t.has(NoIndex):
		o[field] = index
	}
	return o
}

func (t Turn) withID(o object, field, id string) object {
	switch {
	case t.has(ConstantID):
		o[field] = "call_0"
	case !t.has(NoIDs):
		o[field] = id
	}
	return o
}

func (t Turn) withExtra(o object) object {
	if t.has(ExtraFields) {
		o["extra_content"] = object{"signature": Signature}
	}
	return o
}

// arguments are a call's, whole.
func (t Turn) arguments(c ToolCall) any {
	if t.has(ObjectArguments) {
		return json.RawMessage(c.Arguments)
	}
	return c.Arguments
}

func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
