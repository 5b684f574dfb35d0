package load

import (
	"context"
	_ "embed"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

// Schema creates the tables.
//
//go:embed schema.sql
var Schema string

// thinking is the work between a read and its commit. It also bounds the rate, and so the history.
const thinking = 3 * time.Millisecond

// The providers, by their names and hosts. Of eight commits, one asks each of them for an effect.
const (
	Careful = "careful" // deduplicates, and can be asked
	Blind   = "blind"   // does neither, so that any resend shows in its ledger
)

// Attempt is one try at adding one to a counter. The worker fills in the exported fields, and Read the rest.
type Attempt struct {
	Job
	Key     string
	Part    int
	Token   int64
	Version int // of the worker

	worker            *Worker
	id                string
	value, rowVersion int
	revision          int64 // of the tenant's membership
}

// Effect is the body of a request to a provider.
type Effect struct {
	Key string `json:"effect"`
}

// Effect returns the effect that the attempt asks for, and its provider, or "" if there is none.
func (a Attempt) Effect() (provider string, effect Effect) {
	key := fmt.Sprint(a.Request(a.Key), "#", a.Part)
	if provider = [8]string{Careful, Blind}[crc32.ChecksumIEEE([]byte(key))%8]; provider != "" {
		effect.Key = key
	}
	return provider, effect
}

// Read begins an attempt.
func (w *Worker) Read(ctx context.Context, a Attempt) (Attempt, error) {
	a.worker, a.id = w, fmt.Sprintf("%s%d of %s", wire.AttemptPrefix, w.attempts.Add(1), w.Name)
	err := w.Pool.QueryRow(ctx, `SELECT value, version, (SELECT revision FROM authority($2)) FROM counters WHERE number = $1`, a.Counter, a.Tenant).
		Scan(&a.value, &a.rowVersion, &a.revision)
	if err == nil {
		Pause(ctx, thinking)
		a.pass(wire.Holding)
	}
	return a, err
}

// Tx is a transaction of the engine's or of pgx's.
type Tx interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

// Write is blind: if anyone has committed since Read, their updates are lost.
func (a Attempt) Write(ctx context.Context, tx Tx) error {
	provider, effect := a.Effect()
	_, err := tx.Exec(ctx, `
		WITH written AS (UPDATE counters SET value = $1, version = version + 1 WHERE number = $2 RETURNING version)
		INSERT INTO commits (attempt, worker, request, part, effect, careful, counter, read, wrote, token, tenant, revision, version)
		SELECT $3, $4, $5, $6, $7, $8, $2, $9, version, $10, $11, $12, $13 FROM written`,
		a.value+1, a.Counter, a.id, a.worker.Name, a.Request(a.Key), a.Part, effect.Key, provider == Careful, a.rowVersion, a.Token,
		a.Tenant, a.revision, a.Version)
	if err == nil {
		a.pass(wire.InTransaction)
	}
	return err
}

// Report tells the drill what the attempt was told of its commit.
func (a Attempt) Report(news wire.News) { a.worker.report(a.about(news)) }

func (a Attempt) about(news wire.News) wire.Report {
	return wire.Report{News: news, Attempt: a.id, Counter: a.Counter, Read: a.rowVersion, Token: a.Token}
}
