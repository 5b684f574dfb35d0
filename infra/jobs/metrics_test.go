package jobs_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"go.yaml.in/yaml/v4"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// gather sums each metric over its labels.
func gather(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	et.Must(t, err)
	sums := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			sums[family.GetName()] += metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			for _, label := range metric.GetLabel() {
				if !slices.Contains([]string{"jobsafety_namespace", "job_name", "provider", "state", "reason", "outcome"}, label.GetName()) {
					t.Errorf("%s has the label %s", family.GetName(), label.GetName())
				}
			}
		}
	}
	return sums
}

func TestGaugesShowWhatIsBehindWhileNoReplicaRuns(t *testing.T) {
	w, registry := newWorldAt(t, "2026-07-01 00:30Z"), prometheus.NewPedanticRegistry()
	config := w.billed(newReceiver(t).hook(), "a", "b")
	w.Exec(`WITH a AS (UPDATE jobsafety.effect_records SET created_at = '2026-07-01 01:00Z' WHERE namespace = $1 AND effect_key = 'a' RETURNING id)
UPDATE jobsafety.effect_queue SET state = 'MANUAL_REVIEW', due_at = NULL WHERE id IN (TABLE a)`)
	w.Exec(`UPDATE jobsafety.effect_records SET created_at = '2026-07-01 01:05Z' WHERE namespace = $1 AND effect_key = 'b'`)
	config.Jobs = only(jobs.Job{Cron: "@hourly", Work: w.noteTick}).Jobs
	w.start(config)()
	config.Metrics = registry
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.Must(t, err)

	w.setClock("2026-07-01 01:10Z")
	sums := gather(t, registry)
	for name, want := range map[string]float64{
		"executions_total": 1, "overdue_ticks": 1, "oldest_due_tick_age_seconds": 600,
		"open_effects": 2, "effects_in_review": 1, "oldest_open_effect_age_seconds": 600,
	} {
		et.Want(t, name, sums["jobsafety_"+name], want)
	}
	et.Must(t, w.Store.Operator(w.Pool).SetPaused(t.Context(), "job", true))
	et.Want(t, "overdue while paused", gather(t, registry)["jobsafety_overdue_ticks"], 0)
}

func TestScrapeSurvivesAnOutage(t *testing.T) {
	w := newWorld(t).withPool(func(c *pgxpool.Config) { c.ConnConfig.Host, c.ConnConfig.Fallbacks = t.TempDir(), nil })
	config, registry := only(jobs.Job{Work: w.noteTick}), prometheus.NewRegistry()
	config.Metrics = registry
	w.client(config)
	up, present := gather(t, registry)["jobsafety_database_up"]
	et.Want(t, "reported as down", present && up == 0, true)
}

func TestAlertsAndReferenceNameTheMetricsThatExist(t *testing.T) {
	w, registry := newWorld(t), prometheus.NewRegistry()
	config := only(jobs.Job{Work: w.noteTick})
	config.Metrics, config.Providers = registry, map[string]jobs.Provider{"p": newReceiver(t).hook()}
	w.client(config)
	exported := gather(t, registry)

	text, err := os.ReadFile("../../docs/operate/alerts.yml")
	et.Must(t, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	et.Must(t, yaml.Unmarshal(text, &file))
	for _, rule := range file.Groups[0].Rules {
		names := regexp.MustCompile(`jobsafety_\w+`).FindAllString(strings.ReplaceAll(rule.Expr, "jobsafety_namespace", ""), -1)
		et.Want(t, rule.Alert+" names a metric", len(names) > 0, true)
		for _, name := range names {
			_, exists := exported[name]
			et.Want(t, name+" exists", exists, name != "jobsafety_schema_readable") // which is the console's
		}
	}

	reference, err := os.ReadFile("../../docs/library/go-api.md")
	et.Must(t, err)
	for name := range exported {
		et.Want(t, name+" is documented", strings.Contains(string(reference), "`"+strings.TrimPrefix(name, "jobsafety_")+"`"), true)
	}
}
