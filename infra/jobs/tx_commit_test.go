package jobs_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx/reflectx"
	"github.com/prometheus/client_golang/prometheus"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

const noteSQL = `INSERT INTO commits (entry) VALUES ($1)`

// inEveryMode runs test on a pool of one connection, in each of pgx's ways to send a statement.
func inEveryMode(t *testing.T, test func(*testing.T, world)) {
	t.Parallel()
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		t.Run(mode.String(), func(t *testing.T) {
			test(t, newWorld(t).withPool(func(c *pgxpool.Config) { c.MaxConns, c.ConnConfig.DefaultQueryExecMode = 1, mode }))
		})
	}
}

func execAll(ctx context.Context, tx jobs.Tx, statements ...string) error {
	for _, sql := range statements {
		if _, err := tx.Exec(ctx, sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}

func committing(write func(context.Context, jobs.Tx) error) work {
	return func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error { return write(ctx, tx) })
	}
}

func TestASavepointUndoesEffectsAndStatementsKeptBack(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"rolled back":       {`+a; SAVEPOINT s; +b; ROLLBACK TO SAVEPOINT s; +c`, "a,c"},
		"released":          {`SAVEPOINT s; +a; RELEASE s`, "a"},
		"inside another":    {`SAVEPOINT o; +a; SAVEPOINT i; +b; RELEASE SAVEPOINT i; ROLLBACK TO o; +c`, "c"},
		"twice":             {`SAVEPOINT s; +a; ROLLBACK TO s; +b; ROLLBACK WORK TO s; +c`, "c"},
		"one name for two":  {`SAVEPOINT s; +a; SAVEPOINT s; +b; ROLLBACK TO s; +c`, "a,c"},
		"the hidden one":    {`+a; SAVEPOINT s; +b; SAVEPOINT s; RELEASE s; ROLLBACK TO s`, "a"},
		"quoted names":      {`SAVEPOINT "S"; +a; SAVEPOINT S; +b; /* undo */ rollback to "S"; +c`, "c"},
		"after a bad row":   {`+a; SAVEPOINT s; +b; !SELECT 1/0; ROLLBACK TO s; +c`, "a,c"},
		"after a bad name":  {`SAVEPOINT s; +a; !ROLLBACK TO other; ROLLBACK TO s; +b`, "b"},
		"the same key anew": {`SAVEPOINT s; +a; ROLLBACK TO s; +a`, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			config := only(jobs.Job{Work: committing(func(ctx context.Context, tx jobs.Tx) (err error) {
				for step := range strings.SplitSeq(c.script, "; ") {
					switch key := step[1:]; step[0] {
					case '+':
						err = errors.Join(err, tx.ExecAtCommit(noteSQL, key), tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: key, Body: 1}))
					case '!':
						et.Want(t, step+" failed", execAll(ctx, tx, key) != nil, true)
					default:
						_, failed := tx.SQL().ExecContext(ctx, step)
						err = errors.Join(err, failed)
					}
				}
				return err
			})})
			config.Providers = map[string]jobs.Provider{"billing": newReceiver(t).hook()}
			_, err := w.client(config).Trigger(t.Context(), "job", "k")
			et.Must(t, err)
			w.want(w.commits(), c.want)
			w.want(`SELECT effect_key FROM jobsafety.effects WHERE namespace = $1 ORDER BY 1`, c.want)
		})
	}
}

func TestADeadlockRepeatsWorkAndNotJustWrite(t *testing.T) {
	w := newWorld(t)
	w.exec(`CREATE TABLE ` + w.schema() + `.locks AS SELECT generate_series(1, 2) AS id`)
	lock := func(id int) string {
		return fmt.Sprintf(`SELECT FROM %s.locks WHERE id = %d FOR UPDATE`, w.schema(), id)
	}
	other := w.Begin()
	_, err := other.Exec(t.Context(), `SET LOCAL deadlock_timeout = '1min'; `+lock(2)) // so the job is the victim
	et.Must(t, err)

	var attempts []int
	otherDone := func() error { return errors.New("the other transaction never waited") }
	_, err = w.trigger("k", func(ctx context.Context, run *jobs.Run) error {
		attempts = append(attempts, run.Attempt)
		lines := bufio.NewScanner(strings.NewReader("a\nb\nc\nd\ne"))
		err := run.Commit(ctx, func(tx jobs.Tx) error {
			for lines.Scan() {
				err := w.note(ctx, lines.Text())(tx)
				if lines.Text() == "c" && len(attempts) == 1 {
					err = errors.Join(err, execAll(ctx, tx, `SET LOCAL deadlock_timeout = '10ms'`, lock(1)))
					otherDone = w.Blocked(func() error {
						_, err := other.Exec(t.Context(), lock(1))
						return errors.Join(err, other.Commit(t.Context()))
					})
					err = errors.Join(err, execAll(ctx, tx, lock(2)))
				}
				if err != nil {
					return errors.New("an error of the job's own, which hides the cause")
				}
			}
			return nil
		})
		return err
	})
	et.Must(t, errors.Join(err, otherDone()))
	w.want(w.commits(), "a,b,c,d,e")
	w.want(executions, "COMMITTED")
	et.Want(t, "attempts", fmt.Sprint(attempts), "[1 1]")
}

// secretive shows pgx its value only through a method.
type secretive struct{ text *string }

func (s secretive) TextValue() (pgtype.Text, error) {
	return pgtype.Text{String: *s.text, Valid: true}, nil
}

func TestExecAtCommitEncodesItsArgumentsAtTheCall(t *testing.T) {
	inEveryMode(t, func(t *testing.T, w world) {
		et.Must(t, w.commit(func(ctx context.Context, tx jobs.Tx) (err error) {
			// The rows are still open when a statement's types are first needed.
			rows, _ := tx.Query(ctx, `SELECT chr(96 + n) FROM generate_series(1, 3) n`)
			total, name, buffer := new(big.Int), "", []byte{0}
			_, failed := pgx.ForEachRow(rows, []any{&name}, func() error {
				total.Add(total, big.NewInt(100))
				buffer[0]++
				return tx.ExecAtCommit(`INSERT INTO commits (entry) VALUES (concat_ws(' ', $1::numeric, $2::text, get_byte($3, 0), $4::int))`,
					pgtype.Numeric{Int: total, Valid: true}, secretive{&name}, buffer, (*int)(nil))
			})
			return failed
		}))
		w.want(w.commits(), "100 a 1,200 b 2,300 c 3")
	})
}

func TestAPanicInWriteFailsTheExecutionThoughWorkRecovers(t *testing.T) {
	w := newWorld(t)
	result, err := w.trigger("k", func(ctx context.Context, run *jobs.Run) error {
		defer func() { _ = recover() }()
		_ = run.Commit(ctx, func(tx jobs.Tx) error {
			_ = w.note(ctx, "half")(tx)
			panic("out of range")
		})
		return nil
	})
	et.WantText(t, err, "panic: out of range")
	et.Want(t, "reason", result.Reason, jobs.DomainFailure)
	w.want(w.commits(), "")
	w.want(`SELECT concat_ws(' ', outcome, failures, error LIKE '%out of range%') FROM jobsafety.ticks WHERE namespace = $1`, "1 t")
}

func TestACommitForEachCustomerIsAFailureThatIsStoredAndCounted(t *testing.T) {
	w, registry := newWorld(t), prometheus.NewRegistry()
	config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
		for _, customer := range []string{"a", "b", "c"} {
			_ = run.Commit(ctx, w.note(ctx, customer))
		}
		return nil
	}})
	config.Metrics = registry
	result, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.WantText(t, err, "already made its final commit")
	et.Want(t, "state", result.State, jobs.Failed)
	w.want(w.commits(), "a")
	w.want(`SELECT detail LIKE '%already made its final commit%' FROM jobsafety.executions WHERE namespace = $1`, "true")

	families, err := registry.Gather()
	et.Must(t, err)
	failures := 0.0
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "jobsafety_executions_total" && strings.Contains(metric.String(), "DOMAIN_FAILURE") {
				failures += metric.GetCounter().GetValue()
			}
		}
	}
	et.Want(t, "failures counted", failures, 1)
}

func TestAJobMaySetItsOwnRoleAndSettings(t *testing.T) {
	inEveryMode(t, func(t *testing.T, w world) {
		role := w.schema()
		w.exec(strings.ReplaceAll(`CREATE ROLE @; GRANT USAGE ON SCHEMA @ TO @; GRANT ALL ON @.commits, @.commits_id_seq TO @;
ALTER TABLE @.commits ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON @.commits USING (entry = current_user);
CREATE FUNCTION @.become() RETURNS text RETURN set_config('role', '@', true)`, "@", role))
		const settings = `SELECT concat_ws(' ', current_user, session_user, current_setting('search_path'), current_setting('session_replication_role'))`
		var before, after string
		et.Must(t, w.pool.QueryRow(t.Context(), settings).Scan(&before))

		scripts := [][]string{
			{`SELECT become()`}, {`SET LOCAL ROLE ` + role}, {`SET ROLE ` + role}, {`SET LOCAL SESSION AUTHORIZATION ` + role},
			{`SET session_replication_role = replica`, `SET search_path = ` + role, `SET LOCAL DateStyle = German`, `SET LOCAL ROLE ` + role},
		}
		for i, script := range scripts {
			_, err := w.trigger(fmt.Sprint(i), committing(func(ctx context.Context, tx jobs.Tx) error {
				return errors.Join(execAll(ctx, tx, script...), tx.ExecAtCommit(`INSERT INTO commits (entry) VALUES (current_user)`))
			}))
			et.Must(t, err)
			et.Must(t, w.pool.QueryRow(t.Context(), settings).Scan(&after))
			et.Want(t, "the pooled connection after "+script[0], after, before)
		}
		w.want(`SELECT count(*) FROM `+role+`.commits WHERE entry = '`+role+`'`, fmt.Sprint(len(scripts)))

		err := w.commit(func(ctx context.Context, tx jobs.Tx) error {
			return errors.Join(execAll(ctx, tx, `SET LOCAL ROLE `+role), tx.ExecAtCommit(noteSQL, "another tenant's"))
		})
		et.WantError(t, err, jobs.DomainFailure)
		et.WantText(t, err, "row-level security")
	})
}

func TestDeferredTriggersRunUnderTheJobsRoleAndFailAsTheJob(t *testing.T) {
	inEveryMode(t, func(t *testing.T, w world) {
		role := w.schema()
		w.exec(strings.ReplaceAll(`CREATE ROLE @; GRANT USAGE ON SCHEMA @ TO @; GRANT ALL ON @.commits, @.commits_id_seq TO @;
CREATE FUNCTION @.own() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ASSERT NEW.entry = current_user, 'not its own'; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER own AFTER INSERT ON @.commits INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION @.own()`, "@", role))
		note := func(entry string) error {
			_, err := w.trigger(entry, committing(func(ctx context.Context, tx jobs.Tx) error {
				return errors.Join(execAll(ctx, tx, `SET LOCAL ROLE `+role), tx.ExecAtCommit(noteSQL, entry))
			}))
			return err
		}
		et.Must(t, note(role))
		err := note("another's")
		et.WantError(t, err, jobs.DomainFailure)
		et.WantText(t, err, "not its own")
	})
}

func TestSQLXTakesTheServicesMapper(t *testing.T) {
	w := newWorld(t)
	type line struct {
		Text string `json:"entry"`
	}
	var read line
	et.Must(t, w.commit(func(ctx context.Context, tx jobs.Tx) error {
		tx.SQLX().Mapper = reflectx.NewMapper("json")
		_, err := tx.SQLX().NamedExecContext(ctx, `INSERT INTO commits (entry) VALUES (:entry)`, line{"mapped"})
		return errors.Join(err, tx.SQLX().GetContext(ctx, &read, `SELECT entry FROM commits`))
	}))
	et.Want(t, "the row", read.Text, "mapped")
}
