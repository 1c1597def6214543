package engine

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// spans are a run's, named by the GenAI conventions. They carry ids and never content.
type spans struct {
	agent trace.Span
	tools sync.Map
}

func spanOf(entry *runtimev1.Entry) trace.SpanContext {
	if entry.GetTraceparent() == "" {
		return trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{"traceparent": entry.Traceparent}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// beginSpan continues the trace of the append that woke the turn, such as a decision, and links to the trace
// in which the turn was submitted.
func (r *run) beginSpan(ctx context.Context, submitted *runtimev1.Entry, wokenAt int64) context.Context {
	origin := spanOf(submitted)
	if !origin.IsValid() {
		return ctx
	}
	options := []trace.SpanStartOption{trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", r.key.Agent),
		attribute.String("gen_ai.conversation.id", r.key.Session), attribute.String("reins.turn.id", r.turn.Id),
	)}
	parent := origin
	if waker, _ := r.Journal.Entry(ctx, wokenAt); wokenAt != submitted.Position && spanOf(waker).IsValid() {
		parent = spanOf(waker)
		options = append(options, trace.WithLinks(trace.Link{SpanContext: origin}))
	}
	ctx, r.spans.agent = r.tracer.Start(trace.ContextWithRemoteSpanContext(ctx, parent), "invoke_agent "+r.key.Agent, options...)
	return ctx
}

func (r *run) beginToolSpan(ctx context.Context, step harness.Step) {
	if r.spans.agent == nil {
		return
	}
	_, span := r.tracer.Start(trace.ContextWithSpan(ctx, r.spans.agent), "execute_tool "+step.Tool, trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", step.Tool),
		attribute.String("gen_ai.tool.call.id", step.ID),
	))
	r.spans.tools.Store(step.ID, span)
}

func (s *spans) endTool(stepID string, failed bool) {
	if value, ok := s.tools.LoadAndDelete(stepID); ok {
		span := value.(trace.Span)
		if failed {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

func (s *spans) fail() {
	if s.agent != nil {
		s.agent.SetStatus(codes.Error, "")
	}
}

func (s *spans) end() {
	if s.agent != nil {
		for stepID := range s.tools.Range {
			s.endTool(stepID.(string), true)
		}
		s.agent.End()
	}
}

// outlasting returns a context in ctx's trace that ends only when the replica halts.
func (e *Engine) outlasting(ctx context.Context) context.Context {
	return trace.ContextWithSpan(e.working, trace.SpanFromContext(ctx))
}
