package modelwire

import (
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/agent"
)

// stops are the known reasons for a reply to end, in all three APIs, since gateways pass on one API's in another.
// No reason at all is good only from a stream that was closed properly, which is the readers' to check.
var stops = map[string]agent.Stop{
	"": agent.Finished, "stop": agent.Finished, "end_turn": agent.Finished, "stop_sequence": agent.Finished,
	"eos": agent.Finished, "eos_token": agent.Finished, "complete": agent.Finished, "completed": agent.Finished,
	"tool_calls": agent.Finished, "tool_call": agent.Finished, "tool_use": agent.Finished, "function_call": agent.Finished,

	"length": agent.CutOff, "max_tokens": agent.CutOff, "max_output_tokens": agent.CutOff, "model_length": agent.CutOff,
	"token_limit": agent.CutOff, "pause_turn": agent.CutOff, windowFull: agent.CutOff,

	"content_filter": agent.Refused, "content_filtered": agent.Refused, "refusal": agent.Refused, "sensitive": agent.Refused,
	"safety": agent.Refused, "recitation": agent.Refused, "blocklist": agent.Refused, "prohibited_content": agent.Refused,
	"spii": agent.Refused, "guardrail_intervened": agent.Refused, "error_toxic": agent.Refused,
}

const windowFull = "model_context_window_exceeded"

// stopOf also reads Gemini's reasons, such as "content_filter: RECITATION".
func stopOf(reason string) (stop agent.Stop, known bool) {
	name, _, _ := strings.Cut(strings.ToLower(reason), ":")
	stop, known = stops[name]
	return stop, known
}

// EndsWell reports whether reason is that of a whole reply.
func EndsWell(reason string) bool {
	stop, known := stopOf(reason)
	return known && stop == agent.Finished
}

// End notes why the reply ended. Any reason that isn't known is a failure.
func (d *Draft) End(reason string) *agent.CallError {
	stop, known := stopOf(reason)
	switch {
	case !known:
		failure := EndedEarly("the server gave up (" + reason + ")")
		failure.Botched = mentions(reason, "malformed", "tool_call", "schema", "repetition")
		failure.Down = mentions(reason, "insufficient_system_resource")
		return failure
	case reason == windowFull && d.written == 0:
		return &agent.CallError{Message: "the conversation fills the model's context window", TooLong: true}
	}
	d.Stop = stop
	return nil
}

var (
	// A block that is never closed is all thought.
	thoughts = regexp.MustCompile(`(?s)^(?:\s*<think>.*?(?:</think>|$))+\s*`)
	// Some templates put the opening tag in the prompt, so that only the closing one is in the reply.
	unopenedThought = regexp.MustCompile(`(?s)^(?:.*?\n)??</think>\n\s*`)
)

// setThoughtAside takes out of the text the reasoning that a server with no parser for it leaves at the start.
func (d *Draft) setThoughtAside(official bool) {
	// From a server that sends reasoning apart, a lone tag is a quotation, and what precedes it is the answer.
	apart := official || slices.ContainsFunc(d.Parts, func(p Part) bool { return p.Kind == Opaque && len(p.Extra) > 0 })
	for i := range d.Parts {
		p := &d.Parts[i]
		if p.Kind != Text {
			continue
		}
		if p.Thought = thoughts.FindString(p.Text); p.Thought == "" && !apart && strings.Contains(p.Text, "</think>") {
			// A reply that quotes the tag has its partner before it, or has it in a fence.
			if found := unopenedThought.FindString(p.Text); !strings.Contains(found, "<think>") && strings.Count(found, "```")%2 == 0 {
				p.Thought = found
			}
		}
		if p.Text = p.Text[len(p.Thought):]; strings.TrimSpace(p.Text) != "" {
			return
		}
	}
}
