package modelwire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/agent"
)

// wholeTimeout is how long a server may be silent before a reply that isn't streamed, which is all the time that it writes.
const wholeTimeout = time.Hour

// UsageOption is the request for a count at the end of a stream of Chat Completions.
var UsageOption = Option{Name: "usage", Keywords: []string{"stream_options", "include_usage"}}

// olderLimit is the option of giving a program's limit under the older name too. Servers that don't know the newer ignore it,
// so this is left out only for one that shows that it does, or refuses the name itself: never for a refusal of the figure.
var olderLimit = Option{Name: "older limit", Keywords: []string{"max_completion_tokens", "parameter: 'max_tokens'", "supplied: max_tokens"}}

// Stage is how far a reply has got.
type Stage int

// The stages of a reply. An error may yet take the place of its Opening, and another try that of its Ending.
const (
	Opening Stage = iota
	Writing
	Ending
)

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
	// Receive takes the data of each event, which it must not keep, or of a reply that isn't streamed.
	Receive func(data []byte, streamed bool, stage Stage) *agent.CallError
	// Shown reports, after a try, whether any of it has been passed on. If not, Restart may say to forget it.
	Shown   func() bool
	Restart func()

	// Refusal is set to the body of a status of 300 or more, if that was the server's last answer.
	Refusal []byte
}

// Pass is Call for a body that is not ours. x needs no Options or Body.
func (e *Endpoint) Pass(ctx context.Context, p *Passing, x Exchange) (agent.Reply, error) {
	var options []Option
	if p.AskUsage {
		options = append(options, UsageOption)
	}
	chosen := &limit{}
	switch tokens := p.Request.MaxTokens; {
	case tokens == 0, x.LimitFields == nil:
	case p.LimitFields == nil:
		chosen = e.newLimit(p.Request, x)
	default:
		chosen = &limit{tokens: tokens, fields: p.LimitFields, fixed: true}
		if x.LimitFields[0] == "max_tokens" && !slices.Contains(p.LimitFields, "max_tokens") {
			options = append(options, olderLimit)
		}
	}
	silence := wholeTimeout
	if p.Stream {
		silence = cmp.Or(e.IdleTimeout, defaultIdleTimeout)
	}
	use := e.accepted(options)
	draft, err := e.adapting(p.Request, options, use, chosen, func(l *limit, d *Draft) *agent.CallError {
		p.Restart()
		p.Refusal = nil
		try := request{e.keepingRefusal(p), p.Path, p.Header, p.body(l, use), max(silence, e.IdleTimeout)}
		failure := e.try(ctx, try, d, &tap{x.Reader(d), p, d, Opening})
		d.passed = p.Shown()
		return failure
	})
	if err != nil {
		return draft.broken(), err
	}
	return draft.reply(p.Request, e), nil
}

// body leaves each field that it doesn't change as it was written.
func (p *Passing) body(l *limit, use map[string]bool) map[string]any {
	body := p.Body.Object(map[string]any{})
	if use[UsageOption.Name] {
		var own Fields
		_ = json.Unmarshal(p.Body["stream_options"], &own) // it may have none
		body["stream_options"] = own.Object(map[string]any{"include_usage": true})
	}
	for i, name := range l.fields {
		if i == 0 || l.fixed {
			body[name] = l.tokens
		}
	}
	if use[olderLimit.Name] {
		body["max_tokens"] = l.tokens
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
	stage   Stage
}

func (t *tap) Event(data []byte) (bool, *agent.CallError) {
	last, failure := t.Reader.Event(data)
	if failure != nil {
		return last, failure
	}
	if last || t.Stopped() {
		t.stage = Ending
	} else if t.draft.begun() {
		t.stage = max(t.stage, Writing)
	}
	return last, t.passing.Receive(data, true, t.stage)
}

func (t *tap) Whole(data []byte) *agent.CallError {
	failure := t.Reader.Whole(data)
	return cmp.Or(t.passing.Receive(data, false, Ending), failure)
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
