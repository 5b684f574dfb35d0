package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
)

// Each statement is spelled at random, and PostgreSQL is the judge: whatever the
// job sends, its write must not outlive a commit that is refused.
func TestJobCannotEndTheTransaction(t *testing.T) {
	w := et.New(t)
	stale := w.Claim("monday", 41)
	w.Claim("tuesday", 42)
	ending := []string{
		"COMMIT", "COMMIT WORK", "COMMIT AND CHAIN", "END", "END TRANSACTION AND CHAIN", "ABORT", "ABORT AND CHAIN",
		"ROLLBACK", "ROLLBACK WORK", "ROLLBACK TRANSACTION AND CHAIN", "PREPARE TRANSACTION 'x'", "BEGIN", "START TRANSACTION",
	}
	for seed := range 400 {
		sql := spelled(ending).Example(seed)
		err := w.Commit(stale, func(tx *postgres.Tx) error {
			et.Must(t, w.SetTotal(10)(tx))
			_, _ = tx.Exec(t.Context(), sql) // ignoring the refusal must not help
			return nil
		})
		if !errors.Is(err, jobtx.ErrTransactionControl) || w.Total() != 0 {
			t.Fatalf("seed %d, %q: total %d, error %v", seed, sql, w.Total(), err)
		}
	}
}

func TestJobMayUseSavepointsAndMentionCommit(t *testing.T) {
	w := et.New(t)
	harmless := []string{
		"SAVEPOINT commit", "ROLLBACK TO s", "ROLLBACK WORK TO SAVEPOINT s", "ROLLBACK TRANSACTION TO s",
		"SELECT ';COMMIT'", "SELECT 1 AS end", "DO 'BEGIN\tEND'",
	}
	et.Must(t, w.Commit(w.Claim("monday", 41), func(tx *postgres.Tx) error {
		for seed := range 200 {
			sql := spelled(harmless).Example(seed)
			if err := statements(t, "SAVEPOINT s", sql)(tx); err != nil {
				return fmt.Errorf("seed %d, %q: %w", seed, sql, err)
			}
		}
		return nil
	}))
}

// spelled varies the case of a statement, and what comes before and between its words.
func spelled(statements []string) *rapid.Generator[string] {
	gap := rapid.SliceOfN(rapid.SampledFrom([]string{
		" ", "\t", "\n", "\r", "\f", "/**/", "/* TO */", "/* /* COMMIT */ -- */", "/*/ */", "-- TO /*\n", "--\r",
	}), 1, 3)
	return rapid.Custom(func(t *rapid.T) string {
		var sql strings.Builder
		sql.WriteString(rapid.SampledFrom([]string{"", ";", " ; ;"}).Draw(t, "start"))
		for word := range strings.SplitSeq(rapid.SampledFrom(statements).Draw(t, "statement"), " ") {
			sql.WriteString(strings.Join(gap.Draw(t, "gap"), ""))
			for _, letter := range word {
				sql.WriteRune(rapid.SampledFrom([]rune{unicode.ToUpper(letter), unicode.ToLower(letter)}).Draw(t, "letter"))
			}
		}
		return sql.String()
	})
}

func TestJobCannotCommitInASecondStatement(t *testing.T) {
	simple := pgx.QueryExecModeSimpleProtocol
	for _, mode := range queryModes {
		w := inMode(et.New(t), mode)
		e := w.Claim("monday", 41)
		for _, args := range [][]any{nil, {simple}, {pgx.NamedArgs{}, simple}, {simple, pgx.NamedArgs{}}} {
			et.WantCode(t, w.Commit(e, func(tx *postgres.Tx) error {
				et.Must(t, w.SetTotal(10)(tx))
				_, err := tx.Exec(t.Context(), "SELECT 1; COMMIT; BEGIN", args...)
				return err
			}), "42601")
		}
		et.WantCode(t, w.Commit(e, statements(t, "DO $$ BEGIN COMMIT; END $$")), "2D000")
		et.Want(t, "total", w.Total(), 0)
	}
}

func TestTxReadsLikePgxAndHidesItsConnection(t *testing.T) {
	w, ctx := et.New(t), t.Context()
	var kept *postgres.Tx
	et.Must(t, w.Commit(w.Claim("monday", 41), func(tx *postgres.Tx) error {
		kept = tx
		var n int
		et.Must(t, tx.QueryRow(ctx, `SELECT @n::int`, pgx.NamedArgs{"n": 7}).Scan(&n))
		et.Want(t, "value", n, 7)
		et.WantError(t, tx.QueryRow(ctx, `SELECT 1 WHERE false`).Scan(&n), pgx.ErrNoRows)

		rows, err := tx.Query(ctx, `SELECT generate_series(1, 10)`) // left open for the commit to close
		et.Want(t, "connection", rows.Conn(), nil)
		return err
	}))

	rows, _ := kept.Query(ctx, `SELECT 1`)
	_, err := pgx.CollectRows(rows, pgx.RowTo[int])
	et.WantError(t, err, jobtx.ErrTxClosed)
	et.WantError(t, kept.QueryRow(ctx, `SELECT 1`).Scan(new(int)), jobtx.ErrTxClosed)
	et.WantError(t, kept.Enqueue(et.Effect("late")), jobtx.ErrTxClosed)
}

func TestIgnoredErrorsStillStopTheCommit(t *testing.T) {
	w := et.New(t)
	e := w.Claim("monday", 41)
	for says, write := range map[string]et.Write{
		"ignored its error":    statements(t, `SELECT 1/0`),
		"a provider and a key": et.Enqueue(et.Effect("")),
		"512 bytes":            et.Enqueue(et.Effect(strings.Repeat("k", 513))),
		"body of 0 bytes":      et.Enqueue(engine.Effect{Provider: "p", Key: "k"}),
		"body of 1048577":      et.Enqueue(engine.Effect{Provider: "p", Key: "k", Body: make([]byte, 1<<20+1)}),
		"commit in batches":    et.Enqueue(slices.Repeat([]engine.Effect{et.Effect("k")}, 10_001)...),
	} {
		et.WantText(t, w.Commit(e, func(tx *postgres.Tx) error {
			_ = write(tx)
			return nil
		}), says)
	}
	et.Want(t, "stored", w.Stored(), et.Stored{})
}
