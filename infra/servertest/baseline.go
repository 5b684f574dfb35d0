package servertest

import (
	"context"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Timings are the durations of repeated work.
type Timings []time.Duration

// Quantile returns the duration that a share q of the timings do not exceed. There must be at least one.
func (t Timings) Quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(t))[int(q*float64(len(t)-1))]
}

// Median is the middle timing.
func (t Timings) Median() time.Duration { return t.Quantile(0.5) }

// Over is the ratio of two medians.
func (t Timings) Over(baseline Timings) float64 {
	return float64(t.Median()) / float64(baseline.Median())
}

// Baseline is the unit of the benchmarks: one durable transaction that updates
// one row. Timed in turn with the work, it meets the same disk and the same
// neighbours, so a ratio travels between machines better than a duration.
// It is not for concurrent use.
type Baseline struct {
	t      testing.TB
	conn   *pgx.Conn
	update string
}

// NewBaseline makes a table of its own, which goes when the test ends.
func NewBaseline(t testing.TB, databaseURL string) *Baseline {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	if err != nil {
		t.Fatalf("connecting for the baseline: %v", err)
	}
	table := "public.baseline_" + rand.Text() // not a temporary one, which would skip the log
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		_, _ = conn.Exec(ctx, `DROP TABLE IF EXISTS `+table) // the server may have gone first
		_ = conn.Close(ctx)
	})
	_, err = conn.Exec(t.Context(), `SET synchronous_commit = on;
		CREATE TABLE `+table+` (id int PRIMARY KEY, n bigint NOT NULL); INSERT INTO `+table+` VALUES (1, 0)`)
	if err != nil {
		t.Fatalf("creating the baseline's table: %v", err)
	}
	return &Baseline{t, conn, `UPDATE ` + table + ` SET n = n + 1 WHERE id = 1`}
}

// Time runs BEGIN, UPDATE and COMMIT once.
func (b *Baseline) Time() time.Duration {
	b.t.Helper()
	ctx, began := b.t.Context(), time.Now()
	err := pgx.BeginFunc(ctx, b.conn, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, b.update)
		return err
	})
	if err != nil {
		b.t.Fatalf("the baseline's transaction: %v", err)
	}
	return time.Since(began)
}
