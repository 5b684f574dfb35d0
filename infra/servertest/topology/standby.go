package topology

import (
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Pair is a primary that streams to a standby, asynchronously at first.
type Pair struct{ Primary, Standby *Postgres }

// StartPair returns once the standby streams.
func StartPair(t testing.TB) Pair {
	t.Helper()
	primary := StartPostgres(t, nil)
	dir, err := primary.kit.NewDir(nil)
	must(t, err)
	data := filepath.Join(dir, "data")
	must(t, primary.kit.Run(t.Context(), "pg_basebackup", "--dbname="+primary.URL(), "--pgdata="+data,
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	standby := &Postgres{kit: primary.kit, password: primary.password}
	standby.launch(t, data)
	primary.Await(`SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming')`)
	return Pair{primary, standby}
}

// URL leads to whichever of the two takes writes.
func (p Pair) URL() string {
	return p.Primary.urlAt(p.Primary.Addr+","+p.Standby.Addr) + "&target_session_attrs=read-write"
}

// MakeSynchronous has commits wait for the standby.
func (p Pair) MakeSynchronous() {
	p.Primary.t.Helper()
	// Backends learn of the setting from the checkpointer, which reads it before it next writes a checkpoint.
	p.Primary.Exec(`ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`)
	p.Primary.Await(`SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`)
	p.Primary.Exec(`CHECKPOINT`)
}

// CutReplication lets the standby catch up, and makes it miss every later write.
func (p Pair) CutReplication() {
	t := p.Primary.t
	t.Helper()
	var position string
	p.Primary.with(func(conn *pgx.Conn) { // a durable write flushes every asynchronous one before it
		must(t, conn.QueryRow(t.Context(), `SELECT pg_logical_emit_message(true, 'cut', '')::text`).Scan(&position))
	})
	p.Standby.Await(`SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, position)
	p.Standby.Exec(`ALTER SYSTEM SET primary_conninfo = ''`, `SELECT pg_reload_conf()`)
	p.Primary.Await(`SELECT NOT EXISTS (SELECT FROM pg_stat_replication)`)
}

// FailOver crashes the primary and promotes the standby.
func (p Pair) FailOver() {
	p.Primary.t.Helper()
	p.Primary.Crash()
	p.Standby.Exec(`SELECT pg_promote(wait => false)`)
	p.Standby.Await(`SELECT NOT pg_is_in_recovery()`)
}
