// Package agent has a language model carry out prompt steps and prompt reviews,
// with tools. An agent is an ordinary handler:
//
//	writer := &agent.Agent{
//		Models:       []agent.Endpoint{{Model: model, Name: "local"}},
//		Instructions: "Write plainly.",
//		Capabilities: []agent.Capability{agent.Ask()},
//	}
//	executor.Handle(ex, "writer", writer.Handle)
//
// Every reply and every result is checkpointed, so any executor can carry on
// from where another stopped. All else that an agent can do is a [Capability].
//
// [Ask], [RequireApproval], [Delegate] and [Todo] are here. Packages files, shell, web,
// code, memory, mcp and guardrail have the others.
//
// Models come from packages openai and anthropic, so that a program compiles
// only the SDKs that it uses.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/taskstate"
)

// Agent is a model in a role. Its fields must not change once it handles tasks.
type Agent struct {
	// Models has the model to use, and then any fallbacks.
	Models []Endpoint
	// Instructions are the role's own, and are shown with every task.
	Instructions string
	// Capabilities start in this order, which is also the order of their hooks.
	Capabilities []Capability
	// MaxTurns limits the model's replies, and MaxToolCalls the calls of tools,
	// over all the attempts that share a conversation. Defaults: 200 and 1,000.
	MaxTurns, MaxToolCalls int
	// Secrets are masked in what the model reads, and in the log, checkpoints,
	// questions, subtasks, errors and output. So are the executor's own.
	// A call that holds one is refused, unless its tool is Repeatable.
	Secrets []string
}

// Endpoint is a model with its name, rate limit, context window and price.
type Endpoint struct {
	Model Model
	// Name is what the ledger and messages call it.
	Name string
	// Provider and ModelID are what traces call it, such as "anthropic" and the
	// provider's own name for the model. The default for ModelID is Name.
	Provider, ModelID string
	// Gate names a rate limit, which endpoints with the same Gate share. It must hold no secret.
	// The default is Name.
	Gate string
	// Interval is the least time between the starts of two calls, across the fleet.
	Interval time.Duration
	// ContextTokens is the size of the window. Without it, a conversation is
	// shortened only once the provider has refused it.
	ContextTokens int
	// ReplyTokens is the Model's own limit on a reply, if it has one. Under a run's limits, a call reserves that much.
	ReplyTokens int
	// Price is nil if it is unknown. Usage is then recorded as unpriced, and the
	// model can't be used in a run that has a limit in dollars.
	Price *Price
	// LongPrice, if set, replaces Price for all of a call that has over LongTokens of input.
	LongPrice  *Price
	LongTokens int
}

// Price is in US dollars for a million tokens. A zero cache price means Input.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// Times returns the price with each figure multiplied.
func (p Price) Times(f float64) *Price {
	return &Price{Input: f * p.Input, Output: f * p.Output, CacheRead: f * p.CacheRead, CacheWrite: f * p.CacheWrite}
}

// The ways in which a conversation stops short of an output. Each fails the
// attempt, and is matched with errors.Is.
var (
	ErrOutOfTurns     = errors.New("out of turns")
	ErrOutOfToolCalls = errors.New("out of tool calls")
	ErrCutOff         = errors.New("cut off")
	ErrEmptyReply     = errors.New("empty reply")
	ErrRefusal        = errors.New("refusal")
	ErrLoop           = errors.New("stuck in a loop")
	ErrMisfit         = errors.New("the model's reply doesn't fit the schema")
	ErrModelCall      = errors.New("model call failed")
)

type task = executor.Task[json.RawMessage]

// runtime is what an attempt needs of its executor.
type runtime interface {
	Log() io.Writer
	SetStatus(text string)
	Yield() error
	Record(context.Context, executor.Record) error
	Reserve(context.Context, bus.Gate, bus.Estimate) (executor.Reservation, error)
	Throttle(ctx context.Context, gate bus.Gate, d time.Duration, why ...string) error
	Wait(ctx context.Context, d time.Duration, status string) error
	Messages(ctx context.Context, heard int) ([]string, error)
}

// Handle returns the model's output for a step, or its verdict for a review.
// Either has been checked against the task's schema.
func (a *Agent) Handle(ctx context.Context, t *executor.Task[json.RawMessage]) (json.RawMessage, error) {
	return a.attempt(ctx, t, t)
}

func (a *Agent) attempt(ctx context.Context, t *task, r runtime) (json.RawMessage, error) {
	secrets := slices.Concat(a.Secrets, taskstate.Of(t).Secrets())
	s := &Session{agent: a, task: t, runtime: r, secrets: mask{redact.New(secrets)}}
	s.fileSecrets.Add(secrets...)
	defer s.close()
	output, err := s.run(ctx)
	if s.stopErr != nil {
		output, err = nil, s.stopErr
	}
	// What a suspension waits for must be on disk before anyone can answer it.
	if taskstate.Suspends(err) && len(s.unsaved) > 0 {
		err = cmp.Or(s.commit(ctx, executor.Record{}), err)
	}
	return output, s.secrets.hideError(err)
}
