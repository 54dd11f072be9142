package openai

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
)

// Model is an [agent.Model] behind the Chat Completions API.
type Model struct {
	endpoint *modelwire.Endpoint
	// responses is the same model on the other API, or nil if the Config doesn't suit that.
	responses *Responses
	// moved says that the server has sent the model's calls there.
	moved atomic.Bool
}

// New checks cfg. It doesn't contact the server.
func New(cfg Config) (*Model, error) {
	endpoint, err := newEndpoint(cfg, "chat/completions")
	if err != nil {
		return nil, err
	}
	responses, _ := NewResponses(cfg)
	return &Model{endpoint: endpoint, responses: responses}, nil
}

// Call streams the model's next message. If the server turns down an optional
// field, such as response_format, the call is made without it from then on. If it
// says to use Responses, as OpenAI's newer models do when given tools, calls go there.
func (m *Model) Call(ctx context.Context, req agent.Request) (agent.Reply, error) {
	if m.moved.Load() {
		return m.responses.Call(ctx, req)
	}
	reply, err := m.chat(ctx, req)
	refusal := refusalOf(err)
	if refusal == nil || m.responses == nil || !strings.Contains(refusal.Message, "v1/responses") {
		return reply, err
	}
	reply, err = m.responses.Call(ctx, req)
	if second := refusalOf(err); second != nil {
		second.Message += "; this call went to Responses because Chat Completions said: " + refusal.Message
	} else if err == nil {
		m.moved.Store(true)
	}
	return reply, err
}

// Pass is for package gateway, and reaches both APIs.
func (m *Model) Pass(ctx context.Context, p *modelwire.Passing) (agent.Reply, error) {
	switch {
	case p.Path == m.endpoint.Path:
		return m.endpoint.Pass(ctx, p, m.exchange(nil))
	case m.responses != nil && p.Path == m.responses.endpoint.Path:
		return m.responses.endpoint.Pass(ctx, p, m.responses.exchange())
	}
	return m.endpoint.Pass(ctx, p, modelwire.Exchange{Reader: modelwire.ReadWhole})
}

// refusalOf is nil unless err says that the server has no such API or takes no such request.
func refusalOf(err error) *agent.CallError {
	failure, ok := errors.AsType[*agent.CallError](err)
	if !ok || failure.Status != http.StatusBadRequest && failure.Status != http.StatusNotFound {
		return nil
	}
	return failure
}
