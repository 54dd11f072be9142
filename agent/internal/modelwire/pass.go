package modelwire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"example.com/rostrum/agent"
)

// wholeTimeout is how long a server may be silent before a reply that isn't streamed, which is all the time that it writes.
const wholeTimeout = time.Hour

// UsageOption is the request for a count at the end of a stream of Chat Completions.
var UsageOption = Option{Name: "usage", Keywords: []string{"stream_options", "include_usage"}}

// Passing is a call whose body a program has written, and whose reply goes back as the server wrote it.
type Passing struct {
	Path   string
	Header http.Header
	Body   Fields
	Stream bool
	// Request stands for the body. Its MaxTokens, unless zero, is written into the body, under
	// the names in LimitFields if the body has a limit of its own.
	Request     agent.Request
	LimitFields []string
	// AskUsage adds the UsageOption.
	AskUsage bool
	// Receive takes the data of each event, or of a reply that isn't streamed. From the first that is ending,
	// the reply must be held back: Pass may yet make the call again. It must not keep an event's data.
	Receive func(data []byte, streamed, ending bool) *agent.CallError
	// Restart says to forget what has been held back.
	Restart func()

	// Refusal is set to the body of a status of 300 or more, if that was the server's last answer.
	Refusal []byte
}

// Pass is Call for a body that is not ours. x needs no Options or Body.
func (e *Endpoint) Pass(ctx context.Context, p *Passing, x Exchange) (agent.Reply, error) {
	chosen := &limit{}
	if tokens := p.Request.MaxTokens; len(p.LimitFields) > 0 {
		chosen = &limit{tokens: tokens, fields: p.LimitFields, fixed: true}
	} else if tokens > 0 && x.LimitFields != nil {
		chosen = e.newLimit(p.Request, x)
	}
	var options []Option
	if p.AskUsage {
		options = []Option{UsageOption}
	}
	silence := wholeTimeout
	if p.Stream {
		silence = cmp.Or(e.IdleTimeout, defaultIdleTimeout)
	}
	use := e.accepted(options)
	draft, err := e.adapting(p.Request, options, use, chosen, func(l *limit, d *Draft) *agent.CallError {
		p.Restart()
		p.Refusal = nil
		try := request{e.keepingRefusal(p), p.Path, p.Header, p.body(l, use[UsageOption.Name]), max(silence, e.IdleTimeout)}
		return e.try(ctx, try, d, &tap{x.Reader(d), p, d, false})
	})
	if err != nil {
		return draft.broken(), err
	}
	return draft.reply(p.Request, e), nil
}

// body leaves each field that it doesn't change as it was written.
func (p *Passing) body(l *limit, askUsage bool) map[string]any {
	body := p.Body.Object(map[string]any{})
	open := func(name string) {
		var fields Fields
		if json.Unmarshal(p.Body[name], &fields) == nil && fields != nil {
			body[name] = fields.Object(map[string]any{})
		}
	}
	if askUsage {
		open("stream_options")
		body["stream_options"] = merge(body["stream_options"], map[string]any{"include_usage": true})
	}
	if l.tokens > 0 {
		open("thinking")
		l.set(body)
	}
	if l.tokens > 0 && l.fixed {
		for _, name := range l.fields {
			body[name] = l.tokens
		}
	}
	return body
}

func (e *Endpoint) keepingRefusal(p *Passing) Post {
	return func(ctx context.Context, path string, header http.Header, body []byte, res **http.Response) error {
		err := e.Post(ctx, path, header, body, res)
		if r := *res; r != nil && r.StatusCode >= http.StatusMultipleChoices {
			refusal, _ := io.ReadAll(io.LimitReader(r.Body, longestRefusal))
			_ = r.Body.Close()
			r.Body, p.Refusal = io.NopCloser(bytes.NewReader(refusal)), e.Secrets.HideJSON(refusal)
		}
		return err
	}
}

// WithOwn returns a program's headers, as they are to be sent beside the endpoint's. Those stand, but lists of betas are joined.
func (e *Endpoint) WithOwn(header http.Header) map[string]string {
	sent := map[string]string{}
	for name, values := range header {
		sent[name] = strings.Join(values, ",")
	}
	for name, own := range e.headers {
		if name = http.CanonicalHeaderKey(name); sent[name] != "" && strings.HasSuffix(name, "-Beta") {
			sent[name] += "," + own
		} else {
			delete(sent, name)
		}
	}
	return sent
}

// tap passes on all that its Reader finds no failure in.
type tap struct {
	Reader
	passing *Passing
	draft   *Draft
	ending  bool
}

func (t *tap) Event(data []byte) (bool, *agent.CallError) {
	last, failure := t.Reader.Event(data)
	if failure != nil {
		return last, failure
	}
	t.ending = t.ending || last || t.Stopped()
	t.draft.passed = t.draft.passed || !t.ending
	return last, t.passing.Receive(data, true, t.ending)
}

func (t *tap) Whole(data []byte) *agent.CallError {
	failure := t.Reader.Whole(data)
	return cmp.Or(t.passing.Receive(data, false, true), failure)
}

// End leaves an odd ending for the program to judge, as it would without us, unless it is an outage.
func (t *tap) End() *agent.CallError {
	if failure := t.Reader.End(); failure != nil && (failure.Quota || failure.Transient && (failure.Down || failure.Status != 0)) {
		return failure
	}
	return nil
}

// ReadWhole is the Reader of a route at which no model writes, such as embeddings.
func ReadWhole(d *Draft) Reader { return wholeReader{d} }

type wholeReader struct{ draft *Draft }

func (wholeReader) Event([]byte) (bool, *agent.CallError) {
	return true, &agent.CallError{Message: "the server answered with a stream, where none was asked for"}
}

func (wholeReader) Stopped() bool         { return false }
func (wholeReader) End() *agent.CallError { return nil }

func (r wholeReader) Whole(data []byte) *agent.CallError {
	var answer struct {
		Error json.RawMessage
		Usage struct {
			Prompt int64 `json:"prompt_tokens"`
			Total  int64 `json:"total_tokens"`
		}
	}
	if failure := Decode(data, &answer); failure != nil {
		return failure
	}
	if Present(answer.Error) {
		return StreamError(data)
	}
	r.draft.Usage.Input = max(answer.Usage.Prompt, answer.Usage.Total)
	return nil
}
