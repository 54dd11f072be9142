package modelwire

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/base/jsonv"
)

// Fields are the members of a JSON object.
type Fields map[string]json.RawMessage

// Text is a member as a string: empty if it is missing or null, and its JSON if
// it is of another type.
func (f Fields) Text(name string) string {
	if !Present(f[name]) {
		return ""
	}
	return jsonv.Text(f[name])
}

// Without returns the members that aren't null and aren't named.
func (f Fields) Without(names ...string) Fields {
	rest := Fields{}
	for name, value := range f {
		if Present(value) && !slices.Contains(names, name) {
			rest[name] = value
		}
	}
	return rest
}

// Object adds to own the members that it lacks, and returns it.
func (f Fields) Object(own map[string]any) map[string]any {
	for name, value := range f {
		if _, set := own[name]; !set {
			own[name] = value
		}
	}
	return own
}

// Kind is what a part holds.
type Kind string

// The kinds of part. An opaque one, such as reasoning, is only its Extra.
const (
	Text   Kind = "text"
	Call   Kind = "call"
	Opaque Kind = "opaque"
)

// Part is a piece of a model's message.
type Part struct {
	Kind Kind
	Text string
	// Thought is the reasoning that came before Text, in its tags.
	Thought string
	Call    agent.ToolCall
	// Extra is what else the server sent with it, and must get back.
	Extra Fields
}

// Usage is counted as in [agent.Reply].
type Usage struct{ Input, Output, CacheRead, CacheWrite int64 }

// Draft is a reply as it arrives.
type Draft struct {
	Parts []Part
	Usage Usage
	// Stop is left at Finished for a reply that calls tools: servers don't
	// reliably say so, and the calls themselves do.
	Stop agent.Stop
	// Refusal replaces the text of a reply that is refused.
	Refusal string
	// Limit is the limit on tokens that was sent, or 0.
	Limit int

	live  io.Writer
	watch *watch
	// size is the bytes of text so far, and written those of all that the model has written.
	size, written int
	// heard counts the events that showed progress.
	heard int
	// ended says that the server has got to the end of the reply.
	ended bool
	// passed says that some of it has been passed on, so no other can take its place.
	passed bool
}

// Show passes on text as it arrives, with the size of any reasoning and arguments that came with it.
// Even with neither it counts as progress, so it isn't for an event that only keeps the connection alive.
func (d *Draft) Show(text string, unseen int) {
	d.size, d.written, d.heard = d.size+len(text), d.written+len(text)+unseen, d.heard+1
	// A slow log is not a silent server.
	d.watch.pause()
	defer d.watch.restart()
	if d.live != nil {
		_, _ = io.WriteString(d.live, text)
	}
}

// begun reports whether the model is at work. No API sends more than two events before its first token, thoughts included.
func (d *Draft) begun() bool { return d.written > 0 || d.heard > 2 }

// account decides what a call has cost that failed after the server had accepted it.
func (d *Draft) account(failure *agent.CallError) {
	switch {
	case d.ended && !d.begun() && d.heard > 0 && d.Usage.Output == 0 && (failure.Status != 0 || failure.Quota):
		d.Usage, failure.Unfinished = Usage{}, false // Responses can refuse in its closing event
	case d.ended:
		failure.Unfinished = d.Usage.Output == 0 && !failure.TooLong
	case d.begun():
		failure.Unfinished = true
	case !failure.Unfinished:
		d.Usage = Usage{} // an error that comes first is a refusal, whatever the opening event counted
	}
}

// broken is what a failed call has cost. Its count of output may be from before the last of it, or missing.
func (d *Draft) broken() agent.Reply {
	const bytesPerToken = 3
	reply := d.partial()
	if estimate := int64(d.written+bytesPerToken-1) / bytesPerToken; !d.ended || reply.OutputTokens == 0 {
		reply.OutputTokens = max(reply.OutputTokens, min(estimate, cmp.Or(int64(d.Limit), estimate)))
	}
	return reply
}

func (d *Draft) partial() agent.Reply {
	u := d.Usage
	return agent.Reply{
		InputTokens: max(u.Input, u.CacheRead+u.CacheWrite, 0), OutputTokens: max(u.Output, 0),
		CacheReadTokens: max(u.CacheRead, 0), CacheWriteTokens: max(u.CacheWrite, 0),
	}
}

func (d *Draft) reply(req agent.Request, e *Endpoint) agent.Reply {
	reply := d.partial()
	d.setThoughtAside(e.Official)
	var text strings.Builder
	for _, p := range d.Parts {
		text.WriteString(p.Text)
	}
	reply.Text, reply.Stop = text.String(), d.Stop
	if d.size == 0 && reply.Text != "" {
		d.Show(reply.Text, 0)
	}
	if d.Stop == agent.Refused {
		reply.Text = cmp.Or(d.Refusal, "stopped by a content filter")
	}
	// An unfinished message keeps no calls, as any of them may be half written.
	if d.Stop != agent.Finished {
		return reply
	}
	taken := map[string]bool{"": true}
	for _, m := range req.Messages {
		for _, c := range m.Calls {
			taken[c.ID] = true
		}
	}
	for _, p := range d.Parts {
		if p.Kind != Call {
			continue
		}
		for taken[p.Call.ID] {
			// Nine letters and digits is the one form that every known server takes.
			p.Call.ID = rand.Text()[:9]
		}
		taken[p.Call.ID] = true
		if strings.TrimSpace(p.Call.Arguments) == "" {
			p.Call.Arguments = "{}"
		}
		reply.Calls = append(reply.Calls, p.Call)
		reply.Stop = agent.CalledTool
	}
	reply.Native = nativeOf(d.Parts, e.Author)
	return reply
}
