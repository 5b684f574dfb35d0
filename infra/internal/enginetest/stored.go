package enginetest

import (
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Provider is the name of the provider of every [Effect].
const Provider = "billing"

// Stored counts everything that a commit writes.
type Stored struct {
	Total, Fence, Checkpoints, Committed, Effects int
}

// Stored reads it in one snapshot.
func (w *World) Stored() Stored {
	w.t.Helper()
	return Value[Stored](w, `SELECT json_build_object(
  'Total',       (SELECT total    FROM totals                WHERE namespace = $1),
  'Fence',       (SELECT max(fence) FROM jobsafety.resources WHERE namespace = $1),
  'Checkpoints', (SELECT count(*) FROM jobsafety.ticks WHERE namespace = $1 AND owner IS NOT NULL),
  'Committed',   (SELECT count(*) FROM jobsafety.executions  WHERE namespace = $1 AND state = 'COMMITTED'),
  'Effects',     (SELECT count(*) FROM jobsafety.effects     WHERE namespace = $1))`)
}

// Recorded is e's state in PostgreSQL, followed by its reason if it has one.
func (w *World) Recorded(e engine.Execution) string {
	w.t.Helper()
	return Value[string](w, `SELECT concat_ws(' ', current_state, reason) FROM jobsafety.execution_states
 WHERE namespace = $1 AND owner = $2`, e.Owner)
}

// Effect is an effect with the given business key.
func Effect(key string) engine.Effect {
	return engine.Effect{Provider: Provider, Key: key, Body: []byte(`{"amount":10}`)}
}

// Enqueue is a write of effects alone.
func Enqueue(effects ...engine.Effect) Write {
	return func(tx *postgres.Tx) error {
		for _, effect := range effects {
			if err := tx.Enqueue(effect); err != nil {
				return err
			}
		}
		return nil
	}
}

// EffectState is the stored state of the effect with the given business key.
func (w *World) EffectState(key string) engine.EffectState {
	w.t.Helper()
	return Value[engine.EffectState](w, `SELECT state FROM jobsafety.effects WHERE namespace = $1 AND effect_key = $2`, key)
}

// Receipts lists the stored receipts, separated by commas.
func (w *World) Receipts() string {
	w.t.Helper()
	return Value[string](w, `SELECT coalesce(string_agg(receipt, ',' ORDER BY received_at), '') FROM jobsafety.receipts WHERE namespace = $1`)
}

// MakeEffectsDue ends every effect's backoff or reservation, and every provider's pause, as time would.
func (w *World) MakeEffectsDue() {
	w.t.Helper()
	w.Exec(`WITH waits AS (UPDATE jobsafety.provider_waits SET until = now() WHERE namespace = $1 AND until IS NOT NULL)
UPDATE jobsafety.effect_queue SET due_at = now() WHERE namespace = $1 AND due_at IS NOT NULL`)
}

// Reserve takes up to count due effects for a minute, as a relay that has just started would.
func (w *World) Reserve(count int, promised engine.Guarantees) (attempts []engine.Attempt) {
	w.t.Helper()
	outbox := w.Store.Outbox(Provider)
	for more := true; more && len(attempts) < count; {
		got, err := outbox.Exchange(w.t.Context(), nil, engine.Reservation{Count: count - len(attempts), TTL: time.Minute, Promised: promised})
		Must(w.t, err)
		attempts, more = append(attempts, got.Attempts...), got.More
	}
	return attempts
}

// Report stores the outcome of an attempt, and says whether that changed its effect.
func (w *World) Report(attempt engine.Attempt, outcome engine.Outcome) bool {
	w.t.Helper()
	got, err := w.Store.Outbox(Provider).Exchange(w.t.Context(), []engine.Report{{Attempt: attempt, Outcome: outcome}}, engine.Reservation{})
	Must(w.t, err)
	return got.Stored[0]
}
