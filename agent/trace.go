package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/telemetry/probe"
)

// tracedBytes is as much of each text as a span holds, where it holds any.
const tracedBytes = 16 << 10

// capturesContent reports whether prompts, replies and tools' results may go in spans.
func capturesContent() bool {
	value := strings.ToLower(os.Getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	return value == "true" || value == "span_only" || value == "span_and_event"
}

var finishReasons = map[Stop]string{Finished: "stop", CutOff: "length", Refused: "content_filter", CalledTool: "tool_call"}

// callTraced calls a model within a span, named as the GenAI conventions say.
func (c caller) callTraced(ctx context.Context, operation string, cost *callCost, req Request) (Reply, error) {
	r := cost.route
	model := cmp.Or(r.ModelID, r.Name)
	ctx, span := probe.Tracer().Start(ctx, operation+" "+model, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("gen_ai.operation.name", operation), attribute.String("gen_ai.provider.name", cmp.Or(r.Provider, "unknown")),
		attribute.String("gen_ai.request.model", model), attribute.String("gen_ai.conversation.id", c.task.Key),
		attribute.String("gen_ai.agent.name", c.task.Role),
	))
	reply, err := cost.call(ctx, req)
	if !span.IsRecording() {
		return reply, err
	}
	if used := r.usage(reply); used.InputTokens+used.OutputTokens > 0 {
		span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", used.InputTokens), attribute.Int64("gen_ai.usage.output_tokens", used.OutputTokens))
		if !used.Unpriced {
			span.SetAttributes(attribute.Float64("rostrum.usage.usd", used.USD))
		}
	}
	if capturesContent() {
		span.SetAttributes(c.secrets.content(req, reply, err == nil)...)
	}
	outcome := "error"
	switch failure, ok := errors.AsType[*CallError](err); {
	case err == nil:
		outcome = "ok"
		span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{finishReasons[reply.Stop]}))
	case ctx.Err() != nil:
		outcome = "cancelled"
	case ok && failure.Status != 0:
		outcome = strconv.Itoa(failure.Status)
	}
	probe.End(span, outcome, err != nil)
	return reply, err
}

// executeTraced is execute within a span.
func (s *Session) executeTraced(ctx context.Context, key string, call *ToolCall) (r ToolResult, outcome bus.ToolOutcome, err error) {
	name := call.Name
	if !slices.ContainsFunc(s.tools, func(t Tool) bool { return t.Name == name }) {
		name = "unknown" // a name that the model made up is content
	}
	ctx, span := probe.Tracer().Start(ctx, "execute_tool "+name, trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", name),
		attribute.String("gen_ai.tool.call.id", call.ID), attribute.String("gen_ai.tool.type", "function"),
	))
	r, outcome, err = s.execute(ctx, key, call)
	if span.IsRecording() && capturesContent() {
		span.SetAttributes(attribute.String("gen_ai.tool.call.arguments", s.secrets.traceable(call.Arguments)),
			attribute.String("gen_ai.tool.call.result", s.secrets.traceable(r.Text)))
	}
	switch {
	case taskstate.Suspends(err):
		probe.End(span, "suspended", false)
	case err != nil:
		probe.End(span, "cancelled", true)
	default:
		probe.End(span, string(outcome), outcome != bus.ToolOK)
	}
	return r, outcome, err
}

func (m mask) traceable(text string) string {
	return headAndTail(m.Hide(text), tracedBytes, "")
}

type (
	tracedPart    map[string]string
	tracedMessage struct {
		Role         string       `json:"role"`
		Parts        []tracedPart `json:"parts"`
		FinishReason string       `json:"finish_reason,omitempty"`
	}
)

// content is a call's conversation, in the conventions' JSON.
func (m mask) content(req Request, reply Reply, replied bool) []attribute.KeyValue {
	var input []tracedMessage
	for _, message := range req.Messages {
		if len(message.Results) > 0 {
			results := tracedMessage{Role: "tool"}
			for _, r := range message.Results {
				results.Parts = append(results.Parts, tracedPart{"type": "tool_call_response", "id": r.ID, "response": m.traceable(r.Text)})
			}
			input = append(input, results)
		}
		if message.FromModel {
			input = append(input, tracedMessage{Role: "assistant", Parts: m.parts(message.Text, message.Calls)})
		} else if message.Text != "" {
			input = append(input, tracedMessage{Role: "user", Parts: m.parts(message.Text, nil)})
		}
	}
	encoded := func(key string, v any) attribute.KeyValue { return attribute.String(key, string(jsonv.Must(v))) }
	all := []attribute.KeyValue{encoded("gen_ai.system_instructions", m.parts(req.Instructions, nil)), encoded("gen_ai.input.messages", input)}
	if replied {
		all = append(all, encoded("gen_ai.output.messages", []tracedMessage{{"assistant", m.parts(reply.Text, reply.Calls), finishReasons[reply.Stop]}}))
	}
	return all
}

func (m mask) parts(text string, calls []ToolCall) []tracedPart {
	parts := []tracedPart{}
	if text != "" {
		parts = append(parts, tracedPart{"type": "text", "content": m.traceable(text)})
	}
	for _, c := range calls {
		parts = append(parts, tracedPart{"type": "tool_call", "id": c.ID, "name": m.traceable(c.Name), "arguments": m.traceable(c.Arguments)})
	}
	return parts
}
