package consolestore

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/jobsafety/jobsafety/domain/console"
)

const namespaceLabel = "jobsafety_namespace"

// But for the first two these are the gauges of infra/jobs, so one alert rule serves
// both. Scraped from here, they go on when every replica is dead.
var (
	serverUp   = gauge("jobsafety_server_up", "Whether the server answers.", "server")
	readable   = gauge("jobsafety_schema_readable", "Whether this scrape could read the other gauges from the production schema.")
	replicas   = gauge("jobsafety_replicas", "Replicas of the namespace whose heartbeat is current.", namespaceLabel)
	lastLost   = gauge("jobsafety_last_lost_tick_timestamp_seconds", "When a tick was last stored as missed or given up; 0 is never.", namespaceLabel, "job_name")
	overdue    = gauge("jobsafety_overdue_ticks", "Schedules with a tick that is unsettled after a minute.", namespaceLabel, "job_name")
	tickAge    = gauge("jobsafety_oldest_due_tick_age_seconds", "Age of the oldest tick that is due and unsettled.", namespaceLabel, "job_name")
	open       = gauge("jobsafety_open_effects", "Effects that are not final.", namespaceLabel, "provider")
	inReview   = gauge("jobsafety_effects_in_review", "Effects that wait for an operator.", namespaceLabel, "provider")
	effectAge  = gauge("jobsafety_oldest_open_effect_age_seconds", "Age of the oldest effect that is not final.", namespaceLabel, "provider")
	everyGauge = []*prometheus.Desc{serverUp, readable, replicas, lastLost, overdue, tickAge, open, inReview, effectAge}
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// Metrics serves this process's metrics, and the backlog of every namespace.
func (s *Store) Metrics(log *slog.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{s, log})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct {
	store *Store
	log   *slog.Logger
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range everyGauge {
		out <- desc
	}
}

// Collect reports a failure as a value, because an invalid metric would fail the scrape that names the dead server.
func (c collector) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	oneIf := map[bool]float64{true: 1}
	ctx := context.Background()
	for _, server := range c.store.backend.Health(ctx) {
		set(serverUp, oneIf[server.Up()], strings.ToLower(server.Name))
	}
	err := c.store.limited(ctx, func(ctx context.Context) error {
		namespaces, err := c.store.names(ctx)
		if err != nil {
			return err
		}
		for namespace, names := range namespaces {
			store := c.store.engineStore(namespace)
			backlog, err := store.Backlog(ctx, names.jobs)
			if err != nil {
				return err
			}
			providers, err := store.ProviderBacklogs(ctx, names.providers)
			if err != nil {
				return err
			}
			set(replicas, float64(backlog.Replicas), namespace)
			for _, job := range backlog.Jobs {
				set(lastLost, job.LastLost, namespace, job.Job)
				set(overdue, float64(job.Overdue), namespace, job.Job)
				set(tickAge, job.Oldest.Seconds(), namespace, job.Job)
			}
			for _, provider := range providers {
				set(open, float64(provider.Open), namespace, provider.Provider)
				set(inReview, float64(provider.InReview), namespace, provider.Provider)
				set(effectAge, provider.Oldest.Seconds(), namespace, provider.Provider)
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, console.ErrNotMigrated) { // which is how a lab runs
		c.log.Warn("cannot read the backlog for a scrape", "cause", err)
	}
	set(readable, oneIf[err == nil])
}

// A provider that no replica declares can still have open effects, and those are the ones to hear of.
const namesSQL = `SELECT namespace, name, true AS is_job FROM jobsafety.jobs
UNION SELECT namespace, provider, false FROM jobsafety.providers
UNION SELECT namespace, provider, false FROM jobsafety.effect_queue`

type names struct{ jobs, providers []string }

// names lists the jobs and providers of each namespace.
func (s *Store) names(ctx context.Context) (map[string]names, error) {
	var rows []struct {
		Namespace, Name string
		IsJob           bool
	}
	err := s.db.SelectContext(ctx, &rows, namesSQL)
	namespaces := map[string]names{}
	for _, row := range rows {
		n := namespaces[row.Namespace]
		if row.IsJob {
			n.jobs = append(n.jobs, row.Name)
		} else {
			n.providers = append(n.providers, row.Name)
		}
		namespaces[row.Namespace] = n
	}
	return namespaces, err
}
