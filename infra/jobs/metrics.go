package jobs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// scrapeLimit bounds the query behind the gauges.
const scrapeLimit = 5 * time.Second

// metrics has only labels whose values the configuration bounds. They avoid
// the names job and namespace, which Prometheus and Kubernetes give to targets.
type metrics struct {
	client *Client

	executions, ticks, takeovers, attempts *prometheus.CounterVec
	durations                              *prometheus.HistogramVec

	up, replicas, overdue, tickAge, lastLost, open, inReview, effectAge *prometheus.Desc
}

func newMetrics(c *Client) *metrics {
	constant := prometheus.Labels{"jobsafety_namespace": c.config.Namespace}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: constant}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, constant)
	}
	m := &metrics{
		client:     c,
		executions: counter("jobsafety_executions_total", "Executions that ended on this replica.", "job_name", "state", "reason"),
		ticks:      counter("jobsafety_ticks_total", "Ticks that this replica settled.", "job_name", "outcome"),
		takeovers:  counter("jobsafety_takeovers_total", "Executions that this replica found dead or frozen.", "job_name"),
		attempts:   counter("jobsafety_effect_attempts_total", "Attempts at effects, by the state that they left.", "provider", "state"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "jobsafety_execution_duration_seconds", Help: "How long executions took, unless they were skipped.",
			ConstLabels: constant, Buckets: prometheus.ExponentialBuckets(0.01, 4, 11),
		}, []string{"job_name"}),
		up:        gauge("jobsafety_database_up", "Whether this scrape could read the other gauges from PostgreSQL."),
		replicas:  gauge("jobsafety_replicas", "Replicas of the namespace whose heartbeat is current."),
		lastLost:  gauge("jobsafety_last_lost_tick_timestamp_seconds", "When a tick was last stored as missed or given up; 0 is never.", "job_name"),
		overdue:   gauge("jobsafety_overdue_ticks", "Schedules with a tick that is unsettled after a minute.", "job_name"),
		tickAge:   gauge("jobsafety_oldest_due_tick_age_seconds", "Age of the oldest tick that is due and unsettled.", "job_name"),
		open:      gauge("jobsafety_open_effects", "Effects that are not final.", "provider"),
		inReview:  gauge("jobsafety_effects_in_review", "Effects that wait for an operator.", "provider"),
		effectAge: gauge("jobsafety_oldest_open_effect_age_seconds", "Age of the oldest effect that is not final.", "provider"),
	}
	if c.config.Metrics == nil {
		return m
	}
	// A series that first appears at 1 has no increase, so its alert would miss the first event.
	for job := range c.jobs {
		m.takeovers.WithLabelValues(job)
		m.durations.WithLabelValues(job)
		m.executions.WithLabelValues(job, string(Committed), "")
		for _, reason := range []Reason{StaleFence, FenceBackendFailure, DomainFailure} {
			m.executions.WithLabelValues(job, string(reason.State()), string(reason))
		}
		for _, outcome := range []engine.TickOutcome{engine.TickCommitted, engine.TickGivenUp, engine.TickMissed} {
			m.ticks.WithLabelValues(job, string(outcome))
		}
	}
	for provider := range c.config.Providers {
		m.attempts.WithLabelValues(provider, string(engine.EffectConfirmed))
		m.attempts.WithLabelValues(provider, string(engine.EffectDeclined))
	}
	return m
}

func (m *metrics) executed(job string, e engine.Execution, took time.Duration) {
	m.executions.WithLabelValues(job, string(e.State), string(e.Reason)).Inc()
	if e.State != Skipped {
		m.durations.WithLabelValues(job).Observe(took.Seconds())
	}
}

func (m *metrics) settled(job string, outcome engine.TickOutcome, ticks int) {
	m.ticks.WithLabelValues(job, string(outcome)).Add(float64(ticks))
}

func (m *metrics) tookOver(job string) { m.takeovers.WithLabelValues(job).Inc() }

func (m *metrics) local() []prometheus.Collector {
	return []prometheus.Collector{m.executions, m.ticks, m.takeovers, m.attempts, m.durations}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.local() {
		collector.Describe(out)
	}
	for _, desc := range []*prometheus.Desc{m.up, m.replicas, m.overdue, m.tickAge, m.lastLost, m.open, m.inReview, m.effectAge} {
		out <- desc
	}
}

// Collect reads the gauges afresh, so that they stay true while the scheduler is stuck.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.local() {
		collector.Collect(out)
	}
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, done := context.WithTimeout(context.Background(), scrapeLimit)
	defer done()
	backlog, jobsErr := m.client.store.Backlog(ctx, slices.Collect(maps.Keys(m.client.jobs)))
	providers, providersErr := m.client.providerBacklogs(ctx)
	if err := cmp.Or(jobsErr, providersErr); err != nil { // an invalid metric would fail the service's whole scrape
		m.client.config.Logger.Error("cannot read the backlog for a scrape", "error", err)
		set(m.up, 0)
		return
	}
	set(m.up, 1)
	set(m.replicas, float64(backlog.Replicas))
	for _, job := range backlog.Jobs {
		set(m.lastLost, job.LastLost, job.Job)
		set(m.overdue, float64(job.Overdue), job.Job)
		set(m.tickAge, job.Oldest.Seconds(), job.Job)
	}
	for _, provider := range providers {
		set(m.open, float64(provider.Open), provider.Provider)
		set(m.inReview, float64(provider.InReview), provider.Provider)
		set(m.effectAge, provider.Oldest.Seconds(), provider.Provider)
	}
}
