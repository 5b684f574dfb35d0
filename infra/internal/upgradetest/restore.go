// Package upgradetest holds what release fe66f7b stored, and tests that this release opens it whole.
// It is for this module's tests only.
package upgradetest

import (
	"context"
	"crypto/rand"
	_ "embed"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

var (
	//go:embed testdata/schema7.sql
	recordedDatabase string
	//go:embed testdata/schema7.redis
	recordedKeys string
)

// The recording ended at recordedAt. Its other times, those of ticks, are leap days.
var (
	recordedAt   = time.Date(2026, 12, 30, 0, 28, 3, 0, time.UTC)
	recordedTime = regexp.MustCompile(`2026-12-30 [\d:.]+\+00`)
)

// EmptyDatabase makes a database on the shared server, and returns a pool that closes with the test.
// The pool's connection string is the new database's URL.
func EmptyDatabase(t testing.TB) *pgxpool.Pool {
	t.Helper()
	server, name := servertest.Shared(t).DatabaseURL, "test_"+strings.ToLower(rand.Text())
	execute(t, server, `CREATE DATABASE `+name)
	pool, err := pgxpool.New(context.WithoutCancel(t.Context()), server+"&dbname="+name)
	must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// Restore returns a new database at engine schema 7 and lab schema 6, as the service of the package shop
// left it when it died five minutes ago. Every retry is therefore due. In the namespace "shop" it has:
//
//   - close-day, committed for the leap days of 2016, 2020 and 2024; invoice, for the tenants acme and globex (initech is inactive)
//   - for 2024-02-29: export after 2 of 4 batches, sync after one failure, audit given up, and report overdue and paused
//   - the committed triggers refund/order-1, invoice/acme/extra and notify/first; refund/order-2, which failed;
//     import/file-1 after 2 of 4 batches; and an operator's request to run refund
//   - 11 effects in every state, whose keys name their states, with attempts and a receipt
//   - history, four audit entries, and two recent runs of the lab
func Restore(t testing.TB) *pgxpool.Pool {
	t.Helper()
	const layout = "2006-01-02 15:04:05.999999-07"
	shift := time.Since(recordedAt) - 5*time.Minute
	dump := recordedTime.ReplaceAllStringFunc(recordedDatabase, func(text string) string {
		at, err := time.Parse(layout, text)
		must(t, err)
		return at.Add(shift).Format(layout)
	})
	pool := EmptyDatabase(t)
	execute(t, pool.Config().ConnString(), dump) // not on the pool, because a dump changes its session's settings
	return pool
}

// RestoreRedis writes the keys that go with [Restore]: token counters, and the leases of the half-done work, with 2 seconds left.
func RestoreRedis(t testing.TB, client redis.UniversalClient) {
	t.Helper()
	for line := range strings.Lines(recordedKeys) {
		var command []any
		for word := range strings.FieldsSeq(line) {
			command = append(command, word)
		}
		must(t, client.Do(t.Context(), command...).Err())
	}
}

func execute(t testing.TB, url, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	must(t, err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
