package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// Reply is a stream of events, or with a Status, a plain response. One made from
// a [Turn], as by [Say] or [Call], is sent in the form of whichever API was called.
type Reply struct {
	// Events are the data of server-sent events.
	Events []string
	// Abort breaks the connection after the events, and Hang keeps it open until
	// the caller leaves. A turn that isn't streamed then stops halfway through its body.
	Abort, Hang bool

	Status int
	Header http.Header
	Body   string

	turn *Turn
}

// Say is a whole reply, sent in two pieces.
func Say(text string) Reply { return Turn{Text: text}.Reply() }

// SayAndStop is Say with another finish reason, such as "length".
func SayAndStop(text, reason string) Reply { return Turn{Text: text, Finish: reason}.Reply() }

// Cut is a stream that ends after text, with no finish reason.
func Cut(text string) Reply { return Turn{Text: text, Quirks: EndsEarly}.Reply() }

// Call is a whole reply that calls one tool, with arguments as for [Tool].
func Call(name string, arguments any) Reply { return Calls("", Tool(name, arguments)) }

// Calls is a whole reply that says text, which may be empty, and calls tools.
func Calls(text string, calls ...ToolCall) Reply { return Turn{Text: text, Calls: calls}.Reply() }

// Stream is a reply of exactly these events.
func Stream(events ...string) Reply { return Reply{Events: events} }

// Refuse is an HTTP error, in a form that the clients of every API read.
func Refuse(status int, message string) Reply {
	return Reply{Status: status, Header: http.Header{}, Body: fmt.Sprintf(`{"error":{"message":%s,"code":null}}`, encode(message))}
}

type object = map[string]any

func encode(v any) string {
	raw, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(raw)
}

func (r Reply) send(asked Request, w http.ResponseWriter, req *http.Request) {
	if r.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		maps.Copy(w.Header(), r.Header)
		w.WriteHeader(r.Status)
		_, _ = io.WriteString(w, r.Body)
		return
	}
	switch {
	case r.turn == nil:
		stream(w, asked.API, r.Events)
	case asked.Stream:
		stream(w, asked.API, r.turn.Events(asked.API))
	default:
		body := r.turn.whole(asked.API)
		if r.Abort || r.Hang || r.turn.has(EndsEarly) {
			body = body[:len(body)/2]
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
		_ = http.NewResponseController(w).Flush()
	}
	if r.Abort {
		panic(http.ErrAbortHandler)
	}
	if r.Hang {
		<-req.Context().Done()
	}
}

func stream(w http.ResponseWriter, api API, events []string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		var named struct{ Type string }
		if api != Chat && json.Unmarshal([]byte(event), &named) == nil {
			_, _ = fmt.Fprintf(w, "event: %s\n", named.Type)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
	}
	if len(events) > 0 {
		_ = http.NewResponseController(w).Flush()
	}
}
