package postgres_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// backlog drives an outbox as a dispatcher does, with four calls at once.
type backlog struct {
	*et.World
	t       *testing.T
	outbox  *postgres.Outbox
	commits engine.Token
}

// add commits count effects, each with one of the given ordering keys in turn.
func (b *backlog) add(count int, orderingKeys ...string) {
	b.commits++
	effects := make([]engine.Effect, count)
	for i := range effects {
		effects[i] = et.Effect(strconv.Itoa(int(b.commits)) + ":" + strconv.Itoa(i))
		if len(orderingKeys) > 0 {
			effects[i].OrderingKey = orderingKeys[i%len(orderingKeys)]
		}
	}
	et.Must(b.t, b.Commit(b.Claim(strconv.Itoa(int(b.commits)), b.commits), et.Enqueue(effects...)))
}

// drain polls, and then gives every effect that falls due the same outcome.
func (b *backlog) drain(calls int, outcome engine.Outcome) (attempts int) {
	due, _, err := b.outbox.Poll(b.t.Context())
	et.Must(b.t, err)
	for reports := []engine.Report(nil); due || len(reports) > 0; {
		got, err := b.outbox.Exchange(b.t.Context(), reports, engine.Reservation{Count: calls, TTL: time.Minute})
		et.Must(b.t, err)
		due, reports, attempts = got.More, nil, attempts+len(got.Attempts)
		for _, attempt := range got.Attempts {
			reports = append(reports, engine.Report{Attempt: attempt, Outcome: outcome})
		}
	}
	return attempts
}

var (
	confirmed = engine.Outcome{State: engine.EffectConfirmed, Sent: true}
	backsOff  = engine.Outcome{State: engine.EffectUnknown, Sent: true, RetryIn: time.Hour}
)

// Each case leaves a given number of effects behind. Delivering others must cost about as much as with none.
func TestADeliveryCostsTheSameWhateverElseTheOutboxHolds(t *testing.T) {
	t.Parallel()
	const size, measured = 200, 40
	metered := et.Metered(t)
	var keys []string
	for i := range 10 {
		keys = append(keys, strconv.Itoa(i))
	}
	holdSnapshot := func(b *backlog) {
		tx, err := b.NewPool(func(*pgxpool.Config) {}).BeginTx(b.t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
		et.Must(b.t, err)
		b.t.Cleanup(func() { _ = tx.Conn().Close(b.t.Context()); _ = tx.Rollback(b.t.Context()) })
		_, err = tx.Exec(b.t.Context(), `SELECT FROM totals`)
		et.Must(b.t, err)
	}
	measure := func(b *backlog) et.Cost {
		b.drain(4, confirmed)
		b.add(measured/2, "")
		b.add(measured/2, "ordered", "also ordered")
		return b.Measure(func() { et.Want(b.t, "delivered", b.drain(4, confirmed), measured) })
	}
	newBacklog := func(t *testing.T) *backlog {
		w := metered.InNewNamespace()
		return &backlog{World: w, t: t, outbox: w.Store.Outbox(et.Provider)}
	}
	alone := measure(newBacklog(t))

	for name, c := range map[string]struct {
		leave func(b *backlog, count int)
		limit int // times the cost with nothing else
	}{
		"behind a stuck ordering key": {func(b *backlog, count int) {
			for range 10 {
				b.add(count/10, "stuck")
			}
			b.drain(4, engine.Outcome{State: engine.EffectInReview})
		}, 2},
		"behind keys that back off": {func(b *backlog, count int) {
			b.add(count, keys...)
			b.drain(4, backsOff)
		}, 2},
		"backing off": {func(b *backlog, count int) {
			b.add(count)
			b.drain(200, backsOff)
		}, 2},
		"finished": {func(b *backlog, count int) {
			b.add(count)
			b.drain(200, confirmed)
		}, 2},
		"finished under an old snapshot": {func(b *backlog, count int) {
			holdSnapshot(b)
			b.add(count)
			b.drain(200, confirmed)
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			for _, count := range []int{size, 10 * size} {
				b := newBacklog(t)
				c.leave(b, count)
				b.drain(4, confirmed)
				cost := measure(b)
				t.Logf("with %d: %+v; with none: %+v", count, cost, alone)
				if cost.Buffers > c.limit*alone.Buffers || cost.Read > c.limit*alone.Read {
					t.Errorf("that is more than %d times as much", c.limit)
				}
			}
		})
	}
}

// Autovacuum comes to a table once its dead rows are a share of its live ones.
func TestFinishedEffectsLeaveTheQueueEmpty(t *testing.T) {
	t.Parallel()
	w := et.New(t)
	b := &backlog{World: w, t: t, outbox: w.Store.Outbox(et.Provider)}
	b.add(20, "a", "")
	et.Want(t, "delivered", b.drain(4, confirmed), 20)
	et.Want(t, "entries", et.Value[int](w, `SELECT count(*) FROM jobsafety.effect_queue WHERE namespace = $1`), 0)
}
