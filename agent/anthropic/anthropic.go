// Package anthropic is a model behind Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
)

// Config says where a model is. It is the only source of settings: nothing is
// taken from ANTHROPIC_* variables or profiles, so no key goes to a server it
// wasn't meant for.
type Config struct {
	// BaseURL, such as https://api.anthropic.com, and Model are required. The URL may end in /v1, and may have a query.
	BaseURL, Model string
	// Key is empty for a server that needs none.
	Key string
	// MaxTokens limits each reply, thinking included. The API demands a limit, so 0 means [DefaultMaxTokens].
	MaxTokens int
	// Reasoning is an effort, such as "low" or "high". If empty, it is the model's default.
	Reasoning string
	// Temperature, if nil, is the model's default. Claude 4.7 and later refuse any other.
	Temperature *float64
	// Headers go with every request, in place of any of the same name. Their values are kept out of errors.
	Headers map[string]string
	// Body has further fields for every request, and is merged into it at every depth. It can't
	// set the model, the conversation, the tools, the schema, streaming or the limit on a reply.
	Body map[string]any
	// IdleTimeout is how long the server may be silent before the call fails. 0 means 5 minutes.
	IdleTimeout time.Duration
}

// Model is an [agent.Model].
type Model struct {
	endpoint *modelwire.Endpoint
	// twice says that the key goes in X-Api-Key as well as in Authorization. The SDK sends
	// a bearer token, but compatible servers may know only the older header.
	twice atomic.Bool
}

// DefaultMaxTokens is the limit on a reply when the Config has none.
const DefaultMaxTokens = 16384

// olderVersion of the API is the one that every server knows.
const olderVersion = "2023-06-01"

// needsOlderVersion is true where the SDK's own version would be refused: it has no
// fields for sampling, and Amazon doesn't offer it for models before Claude 4.7.
func needsOlderVersion(e *modelwire.Endpoint) bool {
	return !e.Official || e.Fields["temperature"] != nil || e.Fields["top_p"] != nil || e.Fields["top_k"] != nil
}

// New checks cfg. It doesn't contact the server.
func New(cfg Config) (*Model, error) { return NewWithOptions(cfg) }

// NewWithOptions is [New] with options of Anthropic's SDK, such as those that sign
// requests for a cloud. They can't change the base URL.
func NewWithOptions(cfg Config, more ...option.RequestOption) (*Model, error) {
	cfg.MaxTokens = cmp.Or(cfg.MaxTokens, DefaultMaxTokens)
	e, at, err := modelwire.NewEndpoint(modelwire.Settings(cfg), "output_config.effort")
	if err != nil {
		return nil, err
	}
	if e.Fields["cache_control"] != nil {
		return nil, errors.New("body can't set cache_control: Rostrum already places the four marks that the API allows")
	}
	e.Official, e.Author = at.Host == "api.anthropic.com", "messages "+cfg.Model
	m := &Model{endpoint: e}
	options := []option.RequestOption{
		option.WithMaxRetries(0),
		// The endpoint has its own, for which pings don't count.
		option.WithStreamIdleTimeout(0),
		option.WithoutOpenTelemetry(),
		option.WithHTTPClient(modelwire.Client),
		option.WithHeader("Accept", "text/event-stream, application/json"),
	}
	if cfg.Key != "" {
		options = append(options, option.WithAPIKey(cfg.Key))
		m.twice.Store(!e.Official && len(more) == 0) // a cloud has its own way with keys
	}
	if needsOlderVersion(e) {
		options = append(options, option.WithHeader("Anthropic-Version", olderVersion))
	}
	options = append(options, more...)
	for name, value := range cfg.Headers {
		options = append(options, option.WithHeader(name, value))
		if strings.EqualFold(name, "X-Api-Key") {
			m.twice.Store(false)
		}
	}
	options = append(options, option.WithBaseURL(strings.TrimSuffix(strings.TrimRight(at.Base, "/"), "/v1")))
	// Not sdk.NewClient, which reads the environment.
	client := sdk.Client{Options: options}
	e.Path = "messages"
	e.Post = func(ctx context.Context, path string, header http.Header, body []byte, res **http.Response) error {
		var options []option.RequestOption
		for name, value := range e.WithOwn(header) {
			if name != "Anthropic-Version" || len(more) == 0 { // a cloud has versions of its own
				options = append(options, option.WithHeader(name, value))
			}
		}
		if m.twice.Load() {
			options = append(options, option.WithHeader("X-Api-Key", cfg.Key))
		}
		return client.Post(ctx, "v1/"+path+at.Query, body, res, options...)
	}
	e.ReadStream = func(res *http.Response, r modelwire.Reader) *agent.CallError {
		return modelwire.ReadEvents(ssestream.NewDecoder(res), r)
	}
	return m, nil
}

// Call streams the model's next message, and has the server cache the
// conversation for the call after it. If the server turns down an optional
// field, such as output_config, the call is made without it from then on.
func (m *Model) Call(ctx context.Context, req agent.Request) (agent.Reply, error) {
	return m.withKey(func() (agent.Reply, error) { return m.call(ctx, req) })
}

// Pass is for package gateway.
func (m *Model) Pass(ctx context.Context, p *modelwire.Passing) (agent.Reply, error) {
	x := modelwire.Exchange{Reader: modelwire.ReadWhole}
	if p.Path == m.endpoint.Path {
		x = modelwire.Exchange{Reader: newReader, LimitFields: limitFields}
	}
	return m.withKey(func() (agent.Reply, error) { return m.endpoint.Pass(ctx, p, x) })
}

var limitFields = []string{"max_tokens"}

func newReader(d *modelwire.Draft) modelwire.Reader { return &reader{draft: d} }

// withKey makes a call, and deals with the refusals that are about how its key was sent.
func (m *Model) withKey(call func() (agent.Reply, error)) (agent.Reply, error) {
	twice := m.twice.Load()
	reply, err := call()
	// Amazon's servers refuse a key that comes twice.
	if twice && err != nil && strings.Contains(err.Error(), "both 'authorization' and 'x-api-key'") {
		m.twice.Store(false)
		return call()
	}
	if failure, ok := errors.AsType[*agent.CallError](err); ok && strings.Contains(failure.Message, "anthropic-workspace-id") {
		failure.Message += " (give the workspace's id in the model's headers, or with ANTHROPIC_API_KEY in ANTHROPIC_WORKSPACE_ID)"
	}
	return reply, err
}

func (m *Model) call(ctx context.Context, req agent.Request) (agent.Reply, error) {
	return m.endpoint.Call(ctx, req, modelwire.Exchange{
		Options: slices.Concat(
			modelwire.ParametersOption(req),
			m.endpoint.SchemaOption(req, "output_config", "output_format", "output format", "structured_outputs", "schema is too"),
			[]modelwire.Option{{Name: "cache", Keywords: []string{"cache_control"}}},
			// DeepSeek wants thinking in every message, even in another model's.
			[]modelwire.Option{{Name: "no thinking", Keywords: []string{"must be passed back", "reasoning_content is missing"}}},
			modelwire.LayoutOptions(req),
			m.filesOption(),
			m.endpoint.NativeOptions(req, []string{"thinking", "signature"}, nil),
		),
		Body:   func(use map[string]bool) any { return m.body(req, use) },
		Reader: newReader,

		LimitFields: limitFields,
	})
}
