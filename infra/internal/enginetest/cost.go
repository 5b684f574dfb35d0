package enginetest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// Cost is what PostgreSQL counted in the engine's tables. Unlike a time, it is the same on every machine.
type Cost struct {
	Read    int // rows and index entries
	Written int // rows inserted, updated or deleted
	Buffers int
}

// Metered makes a World for [World.Measure]. It has a server to itself, without autovacuum, and its Store has one connection.
func Metered(t testing.TB) *World {
	t.Helper()
	w := On(t, servertest.Private(t))
	for _, sql := range []string{`ALTER SYSTEM SET autovacuum = off`, `SELECT pg_reload_conf()`} {
		_, err := w.Pool.Exec(t.Context(), sql)
		Must(t, err)
	}
	w.Pool.Reset() // so that its connections report what they have counted
	w = w.WithPool(func(c *pgxpool.Config) { c.MaxConns = 1 })
	w.Pool = w.Store.Pool
	return w
}

// Measure counts what do costs on the connection of a [Metered] World.
func (w *World) Measure(do func()) Cost {
	w.t.Helper()
	before := w.counted()
	do()
	after := w.counted()
	return Cost{after.Read - before.Read, after.Written - before.Written, after.Buffers - before.Buffers}
}

func (w *World) counted() (c Cost) {
	_, err := w.Pool.Exec(w.t.Context(), `SELECT pg_stat_force_next_flush()`) // it flushes before it answers the next query
	Must(w.t, err)
	Must(w.t, w.Pool.QueryRow(w.t.Context(), `SELECT
  sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = 'jobsafety'),
  sum(n_tup_ins + n_tup_upd + n_tup_del),
  sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0))
  FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid, schemaname) WHERE schemaname = 'jobsafety'`).Scan(&c.Read, &c.Written, &c.Buffers))
	return c
}
