// Package modelwire is what the model providers have in common: making a call,
// doing without what a server turns down, naming failures, and carrying a
// conversation between APIs. It imports no SDK.
package modelwire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/redact"
)

// Endpoint is one API of one server, reached through an SDK.
type Endpoint struct {
	Model     string
	MaxTokens int
	// Official says that the server belongs to the API's maker.
	Official bool
	// Secrets are kept out of errors.
	Secrets redact.Mask
	// Fields are the user's additions to every request's body, which is a map[string]any.
	Fields map[string]any
	// IdleTimeout is how long the server may be silent. 0 means the default.
	IdleTimeout time.Duration
	// Author marks the native data that this endpoint writes and reads back.
	Author string
	// Path is the API's, below the base URL and any /v1.
	Path string
	Post Post
	// ReadStream is [ReadEvents] with the SDK's decoder.
	ReadStream func(*http.Response, Reader) *agent.CallError

	headers map[string]string

	mu      sync.Mutex
	refused map[[sha256.Size]byte]bool
	// maximum is the longest reply that the model writes, if it has said.
	maximum int
	// renamed says that the server has refused the first of the LimitFields.
	renamed bool
}

// Post sends a request, with any further headers. It sets res whenever the server answered, whatever the status.
type Post func(ctx context.Context, path string, header http.Header, body []byte, res **http.Response) error

// event is a server-sent event, as both SDKs define it.
type event = struct {
	Type string
	Data []byte
}

// Decoder is an SDK's reader of server-sent events.
type Decoder[E ~event] interface {
	Next() bool
	Event() E
	Err() error
}

// Option is a part of a request that not every server accepts.
type Option struct {
	Name string
	// Value is what a refusal is remembered by, as a server may take one schema and not another.
	Value []byte
	// Keywords are the words, in lower case, by which a refusal points at it.
	Keywords []string
	// AnyStatus says that the keywords count whatever the status, and not only in a 400 or a 422.
	AnyStatus bool
	// LastResort says to try without it after a 400 or a 422 that points at nothing.
	LastResort bool
}

func (o Option) digest() [sha256.Size]byte {
	return sha256.Sum256(append([]byte(o.Name+"\x00"), o.Value...))
}

// Reader builds a [Draft] from one API's events.
type Reader interface {
	// Event reports whether the event closes the stream.
	Event(data []byte) (last bool, failure *agent.CallError)
	// Whole reads the answer of a server that doesn't stream.
	Whole(data []byte) *agent.CallError
	// Stopped reports whether the model has said why it stopped. Its reply is
	// then whole, even if the closing event never comes.
	Stopped() bool
	// End completes the draft of a reply that is whole.
	End() *agent.CallError
}

// Exchange is one call in an API's own terms.
type Exchange struct {
	Options []Option
	// Body makes the request with the options whose names are in use.
	Body   func(use map[string]bool) any
	Reader func(*Draft) Reader
	// LimitFields are the names, best first, for the limit on the reply, which is added to the body.
	LimitFields   []string
	SmallestLimit int
}

// Call makes the call, and makes it again without any option that the server
// turns down. If that helps, later calls leave the option out from the start.
// A limit on the reply that the server turns down is lowered or renamed.
func (e *Endpoint) Call(ctx context.Context, req agent.Request, x Exchange) (agent.Reply, error) {
	use := e.accepted(x.Options)
	draft, err := e.adapting(req, x.Options, use, e.newLimit(req, x), func(limit *limit, d *Draft) *agent.CallError {
		body := e.withFields(x.Body(use))
		limit.set(body)
		return e.try(ctx, request{e.Post, e.Path, nil, body, cmp.Or(e.IdleTimeout, defaultIdleTimeout)}, d, x.Reader(d))
	})
	if err != nil {
		return draft.broken(), err
	}
	return e.finish(draft.reply(req, e), req, use), nil
}

// adapting calls try until it succeeds, or neither leaving an option out of use nor changing the limit can help.
func (e *Endpoint) adapting(req agent.Request, options []Option, use map[string]bool, limit *limit, try func(*limit, *Draft) *agent.CallError) (*Draft, error) {
	var dropped []Option
	for {
		draft := &Draft{Limit: limit.tokens, live: req.Live}
		failure := try(limit, draft)
		if failure == nil && draft.Stop == agent.CutOff {
			failure = limit.unaffordable
		}
		if failure == nil {
			e.noteRefused(dropped)
			e.noteLimit(limit)
			return draft, nil
		}
		noteOversize(failure, req)
		i := slices.IndexFunc(options, func(o Option) bool { return use[o.Name] && pointsAt(failure, o) })
		// A call that has cost something is the caller's to account for and repeat.
		free := draft.written == 0 && draft.Usage == (Usage{}) && !draft.ended && !draft.passed
		if free && i < 0 && limit.adapt(failure) {
			continue
		}
		if i < 0 && isInvalid(failure) && !failure.Transient {
			i = slices.IndexFunc(options, func(o Option) bool { return use[o.Name] && o.LastResort })
		}
		if !free || i < 0 {
			return draft, cleanMessage(failure, e.Secrets)
		}
		dropped = append(dropped, options[i])
		delete(use, options[i].Name)
		limit.restore()
	}
}

// request is one try of a call.
type request struct {
	post   Post
	path   string
	header http.Header
	body   any
	// silence is how long the server may say nothing.
	silence time.Duration
}

func (e *Endpoint) try(ctx context.Context, req request, d *Draft, r Reader) *agent.CallError {
	raw, err := jsonv.Marshal(req.body)
	if err != nil {
		return &agent.CallError{Message: "encode the request: " + err.Error()}
	}
	ctx, watch, stop := newWatch(ctx, req.silence)
	defer stop()
	d.watch = watch
	var res *http.Response
	err = req.post(ctx, req.path, req.header, raw, &res)
	if res != nil {
		watch.restart()
		noteAnswer(res)
		defer func() { _ = res.Body.Close() }()
	}
	var failure *agent.CallError
	switch {
	case res != nil && res.StatusCode >= http.StatusMultipleChoices:
		return statusError(res)
	case err != nil:
		failure = connectionError(err)
	case strings.HasPrefix(res.Header.Get("Content-Type"), "application/json"):
		failure = readWhole(res.Body, r)
	default:
		failure = e.ReadStream(res, r)
	}
	switch {
	case failure == nil:
		d.watch, d.ended = nil, true
		failure = r.End()
	case errors.Is(context.Cause(ctx), errSilent):
		return watch.failure()
	case err == nil && d.heard == 0 && failure.Status == 0 && strings.HasPrefix(res.Header.Get("Content-Type"), "text/html"):
		failure.Message, failure.Unfinished = "the server answered with a web page: check the model's base URL", false
	}
	if failure != nil && err == nil {
		d.account(failure)
	}
	// A server that has been writing isn't down, and may fail at the same place every time, each at a price.
	if failure != nil && d.written > 0 && failure.Status >= http.StatusInternalServerError && !failure.Down {
		failure.Message, failure.Status = "the stream ended early: "+failure.Error(), 0
	}
	return failure
}

func readWhole(body io.Reader, r Reader) *agent.CallError {
	data, err := io.ReadAll(io.LimitReader(body, jsonv.MaxBytes))
	if err != nil {
		return EndedEarly(err.Error())
	}
	return r.Whole(data)
}

// ReadEvents passes a stream to r. The SDKs' own loops can't tell one that broke from one that ended.
func ReadEvents[E ~event](events Decoder[E], r Reader) *agent.CallError {
	// Events wrap each few characters in a few hundred bytes.
	const limit = 4 * jsonv.MaxBytes
	for size := 0; events.Next(); {
		e := event(events.Event())
		data := bytes.TrimSpace(e.Data)
		size += len(data)
		switch {
		case len(data) == 0, e.Type == "ping":
		case e.Type == "error":
			return StreamError(data)
		case size > limit:
			return &agent.CallError{Message: "the reply is too large"}
		default:
			if last, failure := r.Event(data); last || failure != nil {
				return failure
			}
		}
	}
	if r.Stopped() {
		return nil
	}
	if err := events.Err(); err != nil {
		return EndedEarly(err.Error())
	}
	return EndedEarly("the reply was unfinished")
}

func pointsAt(failure *agent.CallError, o Option) bool {
	return (o.AnyStatus && !failure.Botched || isInvalid(failure)) && mentions(failure.Message, o.Keywords...)
}

// isInvalid reports whether the server found fault with the form of the request.
func isInvalid(failure *agent.CallError) bool {
	return !failure.TooLong && !failure.Quota && !failure.Botched &&
		(failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity)
}

func (e *Endpoint) accepted(options []Option) map[string]bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	use := map[string]bool{}
	for _, o := range options {
		use[o.Name] = !e.refused[o.digest()]
	}
	return use
}

func (e *Endpoint) noteRefused(options []Option) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, o := range options {
		if e.refused == nil || len(e.refused) >= 1024 {
			e.refused = map[[sha256.Size]byte]bool{}
		}
		e.refused[o.digest()] = true
	}
}

// SchemaOption is the option, named "schema", of having the server enforce the
// request's schema. Until the final request, only an API's official server is trusted with it beside
// tools: other servers enforce it with a grammar, under which no tool can be called.
func (e *Endpoint) SchemaOption(req agent.Request, keywords ...string) []Option {
	if !bytes.HasPrefix(bytes.TrimSpace(req.Schema), []byte("{")) || len(req.Tools) > 0 && !e.Official && !req.Final {
		return nil
	}
	keywords = append(keywords, "response_format", "response format", "json_schema", "json schema", "structured output", "grammar",
		"response_schema", "response mime type", "json mode", "union types", "optional parameters")
	return []Option{{Name: "schema", Value: req.Schema, Keywords: keywords}}
}
