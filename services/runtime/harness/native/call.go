package native

import (
	"cmp"
	"context"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// callModel is the one place where a model is called. The reply's Usage is set even with an error, if tokens were spent.
func (l *loop) callModel(ctx context.Context, turn harness.Turn, replies int, request Request) (reply Reply, err error) {
	if err := turn.BeforeModel(ctx, ""); err != nil {
		return reply, err
	}
	defer func() { err = cmp.Or(turn.AfterModel(ctx, reply.Usage), err) }()
	if trace.SpanFromContext(ctx).IsRecording() {
		span := l.chatSpan(ctx, request.Model)
		defer func() { endChatSpan(span, reply, err) }()
	}
	if script, ok := l.Model.(Scripted); ok {
		reply = script.at(replies)
	} else {
		reply, err = l.Model.Reply(ctx, request)
	}
	return reply, err
}

// chatSpan follows the GenAI conventions, and carries no content.
func (l *loop) chatSpan(ctx context.Context, model string) trace.Span {
	provider := strings.TrimSuffix(l.Provider, "-chat")
	if _, ok := l.Model.(Scripted); ok {
		provider, model = plan.Scripted, plan.Scripted
	}
	_, span := otel.Tracer("reins/runtime").Start(ctx, "chat "+model, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", provider),
		attribute.String("gen_ai.request.model", model),
	))
	return span
}

func endChatSpan(span trace.Span, reply Reply, err error) {
	if usage := reply.Usage; usage.InputTokens+usage.OutputTokens > 0 {
		span.SetAttributes(
			attribute.Int64("gen_ai.usage.input_tokens", usage.InputTokens),
			attribute.Int64("gen_ai.usage.output_tokens", usage.OutputTokens),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", usage.CacheReadTokens),
			attribute.Int64("gen_ai.usage.cache_creation.input_tokens", usage.CacheWriteTokens),
		)
	}
	if err != nil {
		span.SetAttributes(attribute.String("error.type", "_OTHER"))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}
