// Package openai has models behind OpenAI's two APIs: Chat Completions, which
// most other model servers offer too, and Responses.
package openai

import (
	"context"
	"iter"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"example.com/rostrum/agent/internal/modelwire"
)

// Config says where a model is. It is the only source of settings: nothing is
// taken from OPENAI_* variables, so no key goes to a server it wasn't meant for.
type Config struct {
	// BaseURL, such as https://api.openai.com/v1, and Model are required.
	BaseURL, Model string
	// Key is empty for a server that needs none.
	Key string
	// Organization and Project choose whom OpenAI bills.
	Organization, Project string
	// MaxTokens limits each reply, reasoning included. At 0 the server chooses.
	MaxTokens int
}

// server is one of the two APIs at a base URL.
type server struct {
	model     string
	maxTokens int
	// official says that the server is OpenAI's own.
	official bool
	endpoint *modelwire.Endpoint
}

func newServer(cfg Config, path string) (server, error) {
	host, err := modelwire.Check(cfg.BaseURL, cfg.Model, cfg.Key, cfg.MaxTokens)
	if err != nil {
		return server{}, err
	}
	options := []option.RequestOption{
		option.WithBaseURL(cfg.BaseURL),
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
	// Not sdk.NewClient, which reads the environment.
	client := sdk.Client{Options: options}
	endpoint := &modelwire.Endpoint{
		Key: cfg.Key, Author: path + " " + cfg.Model, Events: events,
		Post: func(ctx context.Context, body []byte, res **http.Response) error {
			return client.Post(ctx, path, body, res)
		},
	}
	return server{model: cfg.Model, maxTokens: cfg.MaxTokens, official: host == "api.openai.com", endpoint: endpoint}, nil
}

func events(res *http.Response) iter.Seq2[modelwire.Event, error] {
	return func(yield func(modelwire.Event, error) bool) {
		decoder := ssestream.NewDecoder(res)
		for decoder.Next() {
			if e := decoder.Event(); !yield(modelwire.Event{Type: e.Type, Data: e.Data}, nil) {
				return
			}
		}
		if err := decoder.Err(); err != nil {
			yield(modelwire.Event{}, err)
		}
	}
}

// callID keeps another server's ids as they are, since some put meaning in them.
func (s server) callID(id string) string {
	if s.official {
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
