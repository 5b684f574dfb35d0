package simulation

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
)

// audit follows the engine's records. They are read at least daily, and kept for three days, so none goes unseen.
type audit struct {
	at      time.Time
	present map[model.Unit]int // the index in the history
}

const recordsSQL = `SELECT job, tenant, key, tick, coalesce(outcome, ''), finished_at, missed_last, coalesce(missed_ticks, 0),
       coalesce(missed_schedule, ''), coalesce(missed_zone, '') FROM jobsafety.ticks`

func (l *life) readRecords() {
	now, before := l.clock.now(), l.audit.present
	l.audit = audit{now, map[model.Unit]int{}}
	var (
		r              model.Record
		finished, last *time.Time
		cron, zone     string
	)
	l.each(recordsSQL, []any{&r.Job, &r.Tenant, &r.Key, &r.Tick, &r.Outcome, &finished, &last, &r.Count, &cron, &zone}, func() (err error) {
		r.Finished, r.Last = orZero(finished), orZero(last)
		i, known := before[r.Unit]
		delete(before, r.Unit)
		if known && l.history.Records[i].Outcome == r.Outcome && l.history.Records[i].Finished.Equal(r.Finished) {
			l.audit.present[r.Unit] = i
			return nil
		}
		if known {
			l.history.Records[i].Gone = now
		}
		if last != nil {
			r.Schedule, err = scheduleOf(cron, zone)
		}
		l.audit.present[r.Unit], l.history.Records = len(l.history.Records), append(l.history.Records, r)
		return err
	})
	for _, i := range before {
		l.history.Records[i].Gone, l.history.Records[i].Pruned = now, true
	}

	if l.history.Effects == nil {
		l.history.Effects = map[string]model.EffectState{}
	}
	var effect, state string
	l.each(`SELECT effect_key, state FROM jobsafety.effects`, []any{&effect, &state}, func() error {
		if l.history.Effects[effect].State != state {
			l.history.Effects[effect] = model.EffectState{State: state, At: now}
		}
		return nil
	})
}

func orZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}

func (l *life) readBusiness() {
	var r model.Landing
	l.each(`SELECT at, job, tenant, key, tick, part, account, service, version, keep, effect, provider, ordering_key, callback FROM landings ORDER BY id`,
		[]any{&r.At, &r.Job, &r.Tenant, &r.Key, &r.Tick, &r.Part, &r.Account, &r.Service, &r.Version, &r.Keep, &r.Effect, &r.Provider, &r.OrderingKey, &r.Callback},
		func() error {
			l.history.Landings = append(l.history.Landings, r)
			return nil
		})
	l.history.Balances = l.counts(`SELECT account, total FROM balances`)
	l.history.Receipts = l.counts(`SELECT effect, count(*) FROM receipts GROUP BY effect`)
}

func (l *life) counts(sql string) map[string]int {
	var name string
	counts, n := map[string]int{}, 0
	l.each(sql, []any{&name, &n}, func() error {
		counts[name] = n
		return nil
	})
	return counts
}

func (l *life) each(sql string, into []any, use func() error) {
	rows, _ := l.admin.Query(context.Background(), sql) // its error comes with the rows
	_, err := pgx.ForEachRow(rows, into, use)
	l.must(err)
}
