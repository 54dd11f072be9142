// Package probe is what libraries need in order to be observed. It imports only
// the OpenTelemetry API, and does nothing in a program that sets nothing up.
package probe

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"example.com/rostrum/ledger"
)

// Tracer is that of the program's global provider.
func Tracer() trace.Tracer { return otel.Tracer("example.com/rostrum") }

// TraceID is that of a whole tree of runs. Like the ids of spans, it follows from
// the ledger, so any process arrives at it, before or after a restart.
func TraceID(root string) trace.TraceID {
	sum := sha256.Sum256([]byte(root))
	return trace.TraceID(sum[:16])
}

// RunID is the id of a run's span.
func RunID(run string) trace.SpanID { return spanID("run", run) }

func spanID(parts ...any) trace.SpanID {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return trace.SpanID(sum[:8])
}

// IDs are those that a span is to have. Trace counts only for a span with no parent.
type IDs struct {
	Trace trace.TraceID
	Span  trace.SpanID
}

type idsKey struct{}

// Wanted is for a provider's generator of ids: it returns those given to Start, or zero.
func Wanted(ctx context.Context) IDs {
	ids, _ := ctx.Value(idsKey{}).(IDs)
	return ids
}

// Start starts a span with the given ids, if the provider heeds Wanted.
func Start(ctx context.Context, name string, ids IDs, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	_, span := Tracer().Start(context.WithValue(ctx, idsKey{}, ids), name, opts...)
	return trace.ContextWithSpan(ctx, span), span
}

// Attempt names an attempt, in the same way for its executor and for the orchestrator.
type Attempt struct {
	Run, Step, Review, Role, Executor string
	Consult                           bool
	Number, Round                     int
	// Claim is the nonce, which tells apart attempts that are numbered alike.
	Claim string
}

// Start starts the attempt's span.
func (a Attempt) Start(ctx context.Context, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := Start(ctx, "attempt "+a.Role, IDs{Span: spanID("attempt", a.Run, a.Claim)}, opts...)
	if span.IsRecording() {
		span.SetAttributes(
			attribute.String("rostrum.run", a.Run), attribute.String("rostrum.step", a.Step), attribute.Int("rostrum.attempt", a.Number),
			attribute.Int("rostrum.round", a.Round), attribute.String("rostrum.role", a.Role), attribute.String("rostrum.executor", a.Executor),
		)
		if a.Review != "" {
			span.SetAttributes(attribute.String("rostrum.review", a.Review))
		}
		if a.Consult {
			span.SetAttributes(attribute.Bool("rostrum.consult", true))
		}
	}
	return ctx, span
}

// Fields are the attempt's in a line of the log, less its role and executor.
func (a Attempt) Fields() []any {
	fields := []any{"run", a.Run, "step", a.Step, "attempt", a.Number}
	if a.Review != "" {
		fields = append(fields, "review", a.Review)
	}
	if a.Consult {
		fields = append(fields, "consult", true)
	}
	return fields
}

// End ends a span with its outcome. An error's text stays out, as it may quote a prompt or an output.
func End(span trace.Span, outcome string, failed bool, opts ...trace.SpanEndOption) {
	span.SetAttributes(attribute.String("rostrum.outcome", outcome))
	if failed {
		span.SetAttributes(attribute.String("error.type", outcome))
		span.SetStatus(codes.Error, "")
	}
	span.End(opts...)
}

const header = "traceparent"

// TraceParent is the span of ctx in W3C's form, or "" if there is none.
func TraceParent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[header]
}

// Under returns ctx with the span that a TraceParent names, if that is valid.
func Under(ctx context.Context, traceParent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{header: traceParent})
}

// Environment tells a child process of the span of ctx.
func Environment(ctx context.Context) []string {
	if parent := TraceParent(ctx); parent != "" {
		return []string{"TRACEPARENT=" + parent}
	}
	return nil
}

// Meter counts what an executor does. It must be safe for concurrent use.
type Meter interface {
	// Serving is called once for each role, with the most tasks of it that may run at once.
	Serving(role string, slots int)
	Began(role string)
	Ended(role, outcome string, took time.Duration)
	Used(role string, u ledger.Usage)
	CalledModel(role, model string)
	CalledTool(role, outcome string)
}

type meterKey struct{}

// WithMeter has an executor that is run with the returned context report to m.
func WithMeter(ctx context.Context, m Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// MeterOf never returns nil.
func MeterOf(ctx context.Context) Meter {
	if m, ok := ctx.Value(meterKey{}).(Meter); ok {
		return m
	}
	return unmetered{}
}

type unmetered struct{}

func (unmetered) Serving(string, int)                 {}
func (unmetered) Began(string)                        {}
func (unmetered) Ended(string, string, time.Duration) {}
func (unmetered) Used(string, ledger.Usage)           {}
func (unmetered) CalledModel(string, string)          {}
func (unmetered) CalledTool(string, string)           {}
