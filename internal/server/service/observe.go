package service

import (
	"context"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/telemetry/probe"
	"example.com/rostrum/ledger"
)

// observe counts, logs and traces events that have been committed.
// Nothing that a step, a model or a person wrote goes into a line or a span.
func (s *Service) observe(facts []engine.Fact) {
	for i := range facts {
		f := &facts[i]
		switch f.Type {
		case ledger.ChildEnded, ledger.ReportStale: // other events have their usage
		case ledger.AttemptLost: // a counter could not take back what a late report replaces
		case ledger.UsageLate:
			s.cfg.metrics.Used(f.Role, f.Data.Usage.Plus(f.Data.Amount().Usage()))
		default:
			s.cfg.metrics.Used(f.Role, f.Data.Usage)
		}
		for _, a := range f.Attempts {
			s.attemptEnded(f, a)
		}
		switch {
		case f.Step == "":
			s.observeRun(f)
		case f.ForPerson():
			s.cfg.Log.Info("question opened", "run", f.Run, "step", f.Step, "question", f.Data.Question)
		case f.Type == ledger.QuestionAnswered:
			s.cfg.Log.Info("question answered", "run", f.Run, "step", f.Step, "question", f.Data.Question, "actor", f.Actor)
		case f.Type == ledger.StepFailed:
			s.cfg.Log.Info("step failed", "run", f.Run, "step", f.Step)
		}
	}
}

func (s *Service) observeRun(f *engine.Fact) {
	kind, fields := "root", []any{"run", f.Run}
	if f.Parent != nil {
		kind, fields = "child", append(fields, "root", f.Root)
	}
	if f.Actor != "" {
		fields = append(fields, "actor", f.Actor)
	}
	word := strings.TrimPrefix(string(f.Type), "run.")
	switch f.Type {
	case ledger.RunSubmitted:
		s.cfg.metrics.submitted.WithLabelValues(kind).Inc()
		s.cfg.Log.Info("run submitted", append(fields, "name", f.Name)...)
	case ledger.SignalReceived:
		s.cfg.metrics.signals.WithLabelValues("received").Inc()
		s.cfg.Log.Info("signal received", append(fields, "signal", f.Data.Signal)...)
	case ledger.SignalTaken:
		s.cfg.metrics.signals.WithLabelValues("taken").Inc()
	case ledger.RunPaused, ledger.RunResumed:
		s.cfg.Log.Info("run "+word, fields...)
	case ledger.RunSucceeded, ledger.RunFailed, ledger.RunCancelled:
		s.cfg.metrics.runs.WithLabelValues(kind, word).Inc()
		s.cfg.Log.Info("run ended", append(fields, "outcome", word, "seconds", f.Time.Sub(f.Began).Seconds())...)
		traceRun(f, word)
	}
}

func (s *Service) attemptEnded(f *engine.Fact, a engine.EndedAttempt) {
	s.cfg.metrics.attempts.WithLabelValues(a.Role, a.Outcome).Inc()
	named := probe.Attempt{
		Run: f.Run, Step: f.Step, Review: a.Review, Role: a.Role, Executor: a.Executor,
		Consult: a.Consult, Number: a.Number, Round: a.Round, Claim: a.Claim,
	}
	level := slog.LevelDebug
	if f.Type == ledger.AttemptFailed || f.Type == ledger.AttemptLost {
		level = slog.LevelInfo
	}
	if s.cfg.Log.Enabled(s.ctx, level) {
		s.cfg.Log.Log(s.ctx, level, "attempt recorded", append(named.Fields(), "role", a.Role, "executor", a.Executor, "outcome", a.Outcome)...)
	}
	if f.Type == ledger.AttemptLost {
		// Its executor can't end the span, and the calls that it did export need their parent.
		_, span := named.Start(withinRun(f.Root, f.Run), trace.WithTimestamp(a.Began))
		probe.End(span, a.Outcome, true, trace.WithTimestamp(f.Time))
	}
}

// traceRun makes a run's span whole at its end, so it needs no process to have lasted as long as the run.
func traceRun(f *engine.Fact, outcome string) {
	ctx := context.Background()
	if f.Parent != nil {
		ctx = withinRun(f.Root, f.Parent.Run)
	}
	_, span := probe.Start(ctx, strings.TrimSpace("run "+f.Name), probe.IDs{Trace: probe.TraceID(f.Root), Span: probe.RunID(f.Run)},
		trace.WithTimestamp(f.Began), trace.WithAttributes(
			attribute.String("rostrum.run", f.Run), attribute.Int64("rostrum.usage.input_tokens", f.Usage.InputTokens),
			attribute.Int64("rostrum.usage.output_tokens", f.Usage.OutputTokens), attribute.Float64("rostrum.usage.usd", f.Usage.USD),
		))
	if f.Parent != nil {
		span.SetAttributes(attribute.String("rostrum.parent.step", f.Parent.Step))
	}
	probe.End(span, outcome, f.Type == ledger.RunFailed, trace.WithTimestamp(f.Time))
}

// withinRun returns a context whose span is a run's, or has none if traces are off.
func withinRun(root, run string) context.Context {
	ids := probe.IDs{Trace: probe.TraceID(root), Span: probe.RunID(root)}
	// This span is never ended, and so never exported. It only gets the sampler's
	// decision, which follows from the trace's id and so is always the same.
	_, asked := probe.Start(context.Background(), "run", ids)
	if asked.SpanContext().TraceID() != ids.Trace {
		return context.Background()
	}
	return trace.ContextWithRemoteSpanContext(context.Background(), asked.SpanContext().WithSpanID(probe.RunID(run)))
}

// traced puts each granted attempt in the trace of its run. The caller holds s.mu.
func (s *Service) traced(grants []wire.Grant) []wire.Grant {
	for i := range grants {
		if t := grants[i].Task; t != nil {
			grants[i].TraceParent = probe.TraceParent(withinRun(s.core.Engine.Run(t.Run).Root(), t.Run))
		}
	}
	return grants
}
