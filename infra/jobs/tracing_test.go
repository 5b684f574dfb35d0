package jobs_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// The test is not parallel, because OpenTelemetry's provider is the whole process's.
func TestSpansAreLinkedAcrossTheOutbox(t *testing.T) {
	w := world{World: et.New(t), t: t, polls: &polls{}}
	w.pool, w.rdb = w.Pool, w.Redis
	config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Key == "trigger:broken" {
			return errors.New("GET https://rates.example/?api_key=SECRET")
		}
		return run.Commit(ctx, func(tx jobs.Tx) error {
			return tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: run.Key, Body: 1})
		})
	}})
	config.Providers = map[string]jobs.Provider{"billing": newReceiver(t).hook()}
	config.OnReceipt = func(ctx context.Context, _ jobs.Tx, r jobs.Receipt) error {
		trace.SpanFromContext(ctx).AddEvent(r.Key)
		return nil
	}
	_, err := w.client(config).Trigger(t.Context(), "job", "untraced")
	et.Must(t, err)
	w.want(`SELECT count(trace_parent) FROM jobsafety.effect_records WHERE namespace = $1`, "0")

	recorder := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)))
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	ctx, request := otel.Tracer("test").Start(t.Context(), "request")
	defer request.End()
	client := w.client(config)
	_, err = client.Trigger(ctx, "job", "k")
	et.Must(t, errors.Join(err, client.Queue(w.pool).Enqueue(ctx, jobs.Effect{Provider: "billing", Key: "web", Body: 1}),
		client.Queue(w.pool).Request(ctx, "job", "", "queued")))
	_, err = client.Trigger(ctx, "job", "broken")
	et.WantError(t, err, jobs.DomainFailure)

	running, stop := context.WithCancel(ctx)
	wait := async(func() (jobs.Result, error) { return jobs.Result{}, client.Run(running) })
	w.await(`SELECT count(*) FROM jobsafety.receipts WHERE namespace = $1`, "4")
	stop()
	_, err = wait()
	et.Must(t, err)

	find := func(name, key string) sdk.ReadOnlySpan {
		spans := recorder.Ended()
		i := slices.IndexFunc(spans, func(s sdk.ReadOnlySpan) bool {
			return s.Name() == name && slices.Contains(s.Attributes(), attribute.String("jobsafety.key", key))
		})
		if i < 0 {
			t.Fatalf("there is no span %q for %q", name, key)
		}
		return spans[i]
	}
	linked := func(span sdk.ReadOnlySpan) (id trace.SpanID) {
		for _, link := range span.Links() {
			id = link.SpanContext.SpanID()
		}
		return id
	}
	execution, queued := find("execute job", "trigger:k"), find("execute job", "trigger:queued")
	et.Want(t, "a trigger's parent", execution.Parent().SpanID(), request.SpanContext().SpanID())
	et.Want(t, "its state", slices.Contains(execution.Attributes(), attribute.String("jobsafety.state", "COMMITTED")), true)
	et.Want(t, "a queued execution has a parent", queued.Parent().IsValid(), false)
	for key, enqueuer := range map[string]trace.SpanContext{
		"trigger:k": execution.SpanContext(), "trigger:queued": queued.SpanContext(), "web": request.SpanContext(), "trigger:untraced": {},
	} {
		delivery, callback := find("deliver billing", key), find("callback billing", key)
		et.Want(t, key+": the delivery has a parent", delivery.Parent().IsValid(), false)
		et.Want(t, key+": the delivery's link", linked(delivery), enqueuer.SpanID())
		et.Want(t, key+": the callback's link", linked(callback), enqueuer.SpanID())
		et.Want(t, key+": the callback's parent", callback.Parent().SpanID(), delivery.SpanContext().SpanID())
		et.Want(t, key+": the callback's own events", len(callback.Events()), 1)
	}
	status := find("execute job", "trigger:broken").Status()
	et.Want(t, "a failure", status.Code == codes.Error && strings.HasSuffix(status.Description, "api_key=xxxxx"), true)
}
