package jobs

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const traceParentField = "traceparent"

// tracing makes spans through OpenTelemetry's global provider. Without an SDK
// no span records, and then no attribute is built.
type tracing struct {
	tracer    trace.Tracer
	namespace attribute.KeyValue
}

func newTracing(namespace string) tracing {
	return tracing{otel.Tracer("github.com/jobsafety/jobsafety/infra/jobs"), attribute.String("jobsafety.namespace", namespace)}
}

// execution is a child of its caller's span. One from the queue has no caller, whatever span Run was started under.
func (t tracing) execution(ctx context.Context, job string, r engine.Request) (context.Context, func(engine.Execution, error)) {
	var options []trace.SpanStartOption
	if r.Turn != nil {
		options = append(options, trace.WithNewRoot())
	}
	ctx, span := t.tracer.Start(ctx, "execute "+job, options...)
	return ctx, func(e engine.Execution, err error) {
		defer span.End()
		if !span.IsRecording() {
			return
		}
		span.SetAttributes(t.namespace, attribute.String("jobsafety.job", job), attribute.String("jobsafety.tenant", e.Tenant),
			attribute.String("jobsafety.key", e.Key), attribute.Int("jobsafety.attempt", e.Attempt), attribute.Int64("jobsafety.token", int64(e.Token)),
			attribute.String("jobsafety.state", string(e.State)), attribute.String("jobsafety.reason", string(e.Reason)))
		if err != nil && e.State != engine.Skipped {
			span.SetStatus(codes.Error, err.Error())
		}
	}
}

// delivery starts a trace of its own, since it may come days after the commit, and links to the span that enqueued the effect.
func (t tracing) delivery(ctx context.Context, a engine.Attempt) (context.Context, func(engine.Outcome)) {
	ctx, span := t.tracer.Start(ctx, "deliver "+a.Provider, trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), linkTo(a.TraceParent))
	return ctx, func(outcome engine.Outcome) {
		defer span.End()
		if !span.IsRecording() {
			return
		}
		span.SetAttributes(t.effect(a, outcome)...)
		if outcome.State != engine.EffectConfirmed {
			span.SetStatus(codes.Error, string(outcome.State)) // a reply may echo the body, and is for operators alone
		}
	}
}

func (t tracing) effect(a engine.Attempt, outcome engine.Outcome) []attribute.KeyValue {
	return []attribute.KeyValue{
		t.namespace, attribute.String("jobsafety.provider", a.Provider), attribute.String("jobsafety.key", a.Key),
		attribute.Int("jobsafety.attempt", a.Number), attribute.String("jobsafety.state", string(outcome.State)),
	}
}

// tracedOutbox gives a callback's transaction a span, below that of its delivery.
type tracedOutbox struct {
	engine.Outbox
	tracing
}

func (o tracedOutbox) Conclude(ctx context.Context, report engine.Report) (bool, error) {
	ctx, span := o.tracer.Start(ctx, "callback "+report.Attempt.Provider, linkTo(report.Attempt.TraceParent))
	defer span.End()
	stored, err := o.Outbox.Conclude(ctx, report)
	if span.IsRecording() {
		span.SetAttributes(o.effect(report.Attempt, report.Outcome)...)
		if err != nil {
			span.SetStatus(codes.Error, engine.Redact(err.Error()))
		}
	}
	return stored, err
}

// traceParent names the span of ctx as W3C Trace Context does, or is empty if there is none.
func traceParent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	return fields[traceParentField]
}

func linkTo(parent string) trace.SpanStartOption {
	if parent == "" {
		return trace.WithLinks()
	}
	return trace.WithLinks(trace.LinkFromContext(
		propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{traceParentField: parent})))
}
