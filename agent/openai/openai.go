// Package openai has models behind OpenAI's two APIs: Chat Completions, which
// most other model servers offer too, and Responses.
package openai

import (
	"context"
	"net/http"
	"strings"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
)

// Config says where a model is. It is the only source of settings: nothing is
// taken from OPENAI_* variables, so no key goes to a server it wasn't meant for.
type Config struct {
	// BaseURL, such as https://api.openai.com/v1, and Model are required. The URL may have a query.
	BaseURL, Model string
	// Key is empty for a server that needs none.
	Key string
	// Organization and Project choose whom OpenAI bills.
	Organization, Project string
	// MaxTokens limits each reply, reasoning included. At 0 the server chooses.
	MaxTokens int
	// Reasoning is an effort, such as "low" or "high". If empty, it is the model's default.
	Reasoning string
	// Temperature, if nil, is the model's default. Most models that reason refuse any other.
	Temperature *float64
	// Headers go with every request, in place of any of the same name. Their values are kept out of errors.
	Headers map[string]string
	// Body has further fields for every request, and is merged into it at every depth. It can't
	// set the model, the conversation, the tools, the schema, streaming or the limit on a reply.
	Body map[string]any
	// IdleTimeout is how long the server may be silent before the call fails. 0 means 5 minutes.
	IdleTimeout time.Duration
}

// newEndpoint returns the API at path, which is one of the two.
func newEndpoint(cfg Config, path string) (*modelwire.Endpoint, error) {
	e, at, err := modelwire.NewEndpoint(modelwire.Settings{
		BaseURL: cfg.BaseURL, Model: cfg.Model, Key: cfg.Key, MaxTokens: cfg.MaxTokens, Reasoning: cfg.Reasoning,
		Temperature: cfg.Temperature, Headers: cfg.Headers, Body: cfg.Body, IdleTimeout: cfg.IdleTimeout,
	}, map[string]string{"chat/completions": "reasoning_effort", "responses": "reasoning.effort"}[path])
	if err != nil {
		return nil, err
	}
	options := []option.RequestOption{
		option.WithBaseURL(at.Base),
		option.WithHTTPClient(modelwire.Client),
		option.WithAPIKey(cfg.Key),
		option.WithMaxRetries(0),
		option.WithHeader("Accept", "text/event-stream, application/json"),
	}
	if cfg.Organization != "" {
		options = append(options, option.WithOrganization(cfg.Organization))
	}
	if cfg.Project != "" {
		options = append(options, option.WithProject(cfg.Project))
	}
	for name, value := range cfg.Headers {
		options = append(options, option.WithHeader(name, value))
	}
	// Not sdk.NewClient, which reads the environment.
	client := sdk.Client{Options: options}
	// OpenAI's regions have hosts such as eu.api.openai.com.
	e.Official, e.Author = strings.HasSuffix("."+at.Host, ".api.openai.com"), path+" "+cfg.Model
	e.Path = path
	e.Post = func(ctx context.Context, path string, header http.Header, body []byte, res **http.Response) error {
		var options []option.RequestOption
		for name, value := range e.WithOwn(header) {
			options = append(options, option.WithHeader(name, value))
		}
		return client.Post(ctx, path+at.Query, body, res, options...)
	}
	e.ReadStream = func(res *http.Response, r modelwire.Reader) *agent.CallError {
		return modelwire.ReadEvents(ssestream.NewDecoder(res), r)
	}
	return e, nil
}

// callID keeps another server's ids as they are, since some put meaning in them.
func callID(e *modelwire.Endpoint, id string) string {
	if e.Official {
		return modelwire.PlainID(id)
	}
	return id
}

// cacheCounts are the details of a count of input tokens, in both APIs.
type cacheCounts struct {
	Read  int64 `json:"cached_tokens"`
	Write int64 `json:"cache_write_tokens"`
}

// count takes totals so far, which may come once or in every event.
func count(u *modelwire.Usage, input, output int64, cache cacheCounts) {
	u.Input, u.Output = max(u.Input, input), max(u.Output, output)
	u.CacheRead, u.CacheWrite = max(u.CacheRead, cache.Read), max(u.CacheWrite, cache.Write)
}
