package load

import (
	"context"
	_ "embed"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/wire"
)

// Schema creates the tables.
//
//go:embed schema.sql
var Schema string

// thinking is the work between a read and its commit. It also bounds the rate, and so the history.
const thinking = 3 * time.Millisecond

// The providers. Of eight requests, one asks each of them for an effect.
const (
	Careful = "careful" // deduplicates, and can be asked
	Blind   = "blind"   // does neither, so that any resend shows in its ledger
)

// Attempt is one try at adding one to a counter.
type Attempt struct {
	Job
	Request  string
	Provider string // "" if the request has no effect

	worker         *Worker
	id             string
	token          int64
	value, version int
}

// Effect is the body of a request to a provider.
type Effect struct {
	Key string `json:"effect"`
}

// Read begins an attempt.
func (w *Worker) Read(ctx context.Context, job Job, key string, token int64) (Attempt, error) {
	a := Attempt{
		Job: job, Request: job.Request(key), worker: w, token: token,
		id: fmt.Sprintf("%s%d of %s", wire.AttemptPrefix, w.attempts.Add(1), w.Name),
	}
	a.Provider = [8]string{Careful, Blind}[crc32.ChecksumIEEE([]byte(a.Request))%8]
	err := w.Pool.QueryRow(ctx, `SELECT value, version FROM counters WHERE number = $1`, job.Counter).Scan(&a.value, &a.version)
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
	effect := ""
	if a.Provider != "" {
		effect = a.Request
	}
	_, err := tx.Exec(ctx, `
		WITH written AS (UPDATE counters SET value = $1, version = version + 1 WHERE number = $2 RETURNING version)
		INSERT INTO commits (attempt, worker, request, effect, counter, read, wrote, token, careful)
		SELECT $3, $4, $5, $6, $2, $7, version, $8, $9 FROM written`,
		a.value+1, a.Counter, a.id, a.worker.Name, a.Request, effect, a.version, a.token, a.Provider == Careful)
	if err == nil {
		a.pass(wire.InTransaction)
	}
	return err
}

// Report tells the drill what the attempt was told of its commit.
func (a Attempt) Report(news wire.News) { a.worker.report(a.about(news)) }

func (a Attempt) about(news wire.News) wire.Report {
	return wire.Report{News: news, Attempt: a.id, Counter: a.Counter, Read: a.version, Token: a.token}
}
