package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

type change func(context.Context, postgres.Authority) error

func removeTenant(ctx context.Context, a postgres.Authority) error {
	return a.SetTenant(ctx, et.Tenant, false)
}

// revocations each take away the authority of an et.Request.
var revocations = []struct {
	name   string
	change change
	reason engine.Reason
}{
	{"tenant removed", removeTenant, engine.StaleMembership},
	{"tenant removed and added again", func(ctx context.Context, a postgres.Authority) error {
		return errors.Join(removeTenant(ctx, a), a.SetTenant(ctx, et.Tenant, true))
	}, engine.StaleMembership},
	{"home moved", func(ctx context.Context, a postgres.Authority) error {
		return a.MoveHome(ctx, "elsewhere")
	}, engine.WrongRegion},
	{"home moved and moved back", func(ctx context.Context, a postgres.Authority) error {
		return errors.Join(a.MoveHome(ctx, "elsewhere"), a.MoveHome(ctx, et.Region))
	}, engine.WrongRegion},
	{"minimum writer raised", func(ctx context.Context, a postgres.Authority) error {
		return errors.Join(a.RaiseCheckpointSchema(ctx, 2), a.RaiseMinWriter(ctx, 2))
	}, engine.IncompatibleVersion},
}

func TestLostAuthorityRefusesCommitAndClaim(t *testing.T) {
	for _, c := range revocations {
		t.Run(c.name, func(t *testing.T) {
			w := et.New(t)
			e := w.Claim("monday", 41)
			et.Must(t, c.change(t.Context(), w.Operator))

			et.WantError(t, w.Commit(e, w.SetTotal(10)), c.reason)
			_, err := w.TryClaim(et.Execution("monday", 42))
			et.WantError(t, err, c.reason)
			et.Want(t, "stored", w.Stored(), et.Stored{})
		})
	}
}

func TestClaimWithoutAuthorityDisturbsNobody(t *testing.T) {
	w := et.New(t)
	holder := w.Claim("monday", 41)
	for reason, spoil := range map[engine.Reason]func(*engine.Execution){
		engine.StaleMembership:     func(e *engine.Execution) { e.Tenant = "unknown" },
		engine.WrongRegion:         func(e *engine.Execution) { e.Region = "cut off" },
		engine.IncompatibleVersion: func(e *engine.Execution) { e.Version = 2 },
	} {
		e := et.Execution("monday", 100)
		spoil(&e)
		_, err := w.TryClaim(e)
		et.WantError(t, err, reason)
	}
	et.Must(t, w.Commit(holder, et.Nothing))
}

func TestNewEpochRefusesOpenClaimsAndKeepsTheFence(t *testing.T) {
	w := et.New(t)
	et.Must(t, w.Commit(w.Claim("monday", 41), et.Nothing))
	open := w.Claim("tuesday", 42)
	et.Must(t, w.Operator.AdvanceEpoch(t.Context()))

	et.WantError(t, w.Commit(open, et.Nothing), engine.StaleNamespace)
	et.Want(t, "fence", w.Stored().Fence, 41)
	et.Must(t, w.Commit(w.Claim("tuesday", 43), et.Nothing))
}

func TestAuthorityCannotChangeBetweenRecheckAndCommit(t *testing.T) {
	for _, sql := range []string{
		`UPDATE jobsafety.tenants SET active = false WHERE namespace = $1`,
		`DELETE FROM jobsafety.tenants WHERE namespace = $1`,
		`UPDATE jobsafety.namespaces SET epoch = epoch + 1 WHERE namespace = $1`,
	} {
		w := et.New(t)
		finish := w.StallCommit(et.Final(w.Claim("monday", 41)), et.Nothing)
		changed := w.Blocked(func() error {
			_, err := w.Pool.Exec(t.Context(), sql, w.Store.Namespace)
			return err
		})
		et.Must(t, finish())
		et.Must(t, changed())
	}
}

func TestRecheckSeesTheChangeThatItWaitedFor(t *testing.T) {
	for _, schema := range []postgres.Schema{postgres.Production, postgres.Lab} {
		w := inSchema(t, et.New(t), schema)
		e, operator := w.Claim("monday", 41), w.Begin()
		et.Must(t, removeTenant(t.Context(), w.Store.Authority(operator)))

		committed := w.Blocked(func() error { return w.Commit(e, w.SetTotal(10)) })
		et.Must(t, operator.Commit(t.Context()))
		et.WantError(t, committed(), engine.StaleMembership)
	}
}

func TestJobCannotMoveTheRecheckToAnOldSnapshot(t *testing.T) {
	w := et.New(t)
	err := w.Commit(w.Claim("monday", 41), func(tx *postgres.Tx) error {
		if err := statements(t, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`, `SELECT 1`)(tx); err != nil {
			return err
		}
		return removeTenant(t.Context(), w.Operator)
	})
	et.WantCode(t, err, "25001")
}

// The operator breaks the rule "change authority last".
func TestDeadlockWithAnOperatorIsRetried(t *testing.T) {
	w := et.New(t)
	ctx, operator := t.Context(), w.Begin()
	_, err := operator.Exec(ctx, `SET LOCAL deadlock_timeout = '1min'`) // the worker notices first, and is the victim
	et.Must(t, err)
	et.Must(t, w.Store.Authority(operator).SetTenant(ctx, "newcomer", true))

	tries := 0
	var operatorDone func() error
	write := func(tx *postgres.Tx) error {
		if tries++; tries > 1 {
			et.Must(t, operatorDone())
		}
		et.Must(t, errors.Join(statements(t, `SET LOCAL deadlock_timeout = '10ms'`)(tx), tx.Enqueue(et.Effect(fmt.Sprint("try ", tries)))))
		if err := w.SetTotal(10)(tx); err != nil {
			return err
		}
		if tries == 1 {
			operatorDone = w.Blocked(func() error {
				_, err := operator.Exec(ctx, `UPDATE totals SET total = 5 WHERE namespace = $1`, w.Store.Namespace)
				return errors.Join(err, operator.Commit(ctx))
			})
		}
		return nil
	}
	_, err = w.Execute("monday", func(ctx context.Context, run *et.Run) error { return run.Commit(ctx, write) })
	et.Must(t, err)
	et.Want(t, "tries", tries, 2)
	et.Want(t, "stored", w.Stored(), et.Stored{Total: 10, Fence: 1, Checkpoints: 1, Committed: 1, Effects: 1})
}

func TestTwoOperatorsDoNotDeadlock(t *testing.T) {
	w := et.New(t)
	ctx, tx := t.Context(), w.Begin()
	et.Must(t, removeTenant(ctx, w.Store.Authority(tx)))
	advanced := w.Blocked(func() error { return w.Operator.AdvanceEpoch(ctx) })

	et.Must(t, w.Store.Authority(tx).AdvanceEpoch(ctx))
	et.Must(t, tx.Commit(ctx))
	et.Must(t, advanced())
	et.Want(t, "epoch", et.Value[int](w, `SELECT epoch FROM jobsafety.namespaces WHERE namespace = $1`), 3)
}

func TestAuthorityLockCoversOneNamespaceOfOneSchema(t *testing.T) {
	impatient := func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["lock_timeout"] = "1s" }
	busy := et.New(t).WithPool(impatient)
	neighbours := []*et.World{et.New(t).WithPool(impatient), inSchema(t, busy.WithPool(impatient), postgres.Lab)}
	et.Must(t, removeTenant(t.Context(), busy.Store.Authority(busy.Begin())))

	for _, w := range neighbours {
		et.Must(t, w.Commit(w.Claim("monday", 41), et.Nothing))
	}
	et.Must(t, busy.Store.Authority(busy.Store.Pool).CreateNamespace(t.Context())) // a replica starts
}

func TestMarkersNeverGoDown(t *testing.T) {
	w, ctx := et.New(t), t.Context()
	et.WantCode(t, w.Operator.RaiseMinWriter(ctx, 2), "23514") // past the checkpoint schema
	et.Must(t, w.Operator.RaiseCheckpointSchema(ctx, 3))
	et.Must(t, w.Operator.RaiseMinWriter(ctx, 2))
	et.WantCode(t, w.Operator.RaiseMinWriter(ctx, 1), "23514")
	et.WantCode(t, w.Operator.RaiseCheckpointSchema(ctx, 2), "23514")
}

func TestMissingNamespaceCommitsNothing(t *testing.T) {
	w := et.New(t)
	w.Exec(`DELETE FROM jobsafety.namespaces WHERE namespace = $1`)
	et.WantError(t, w.Operator.AdvanceEpoch(t.Context()), postgres.ErrNoNamespace)

	e := et.Execution("monday", 41)
	e.Authority = engine.Authority{}
	e, err := w.TryClaim(e)
	et.Must(t, err)
	et.WantError(t, w.Commit(e, et.Nothing), engine.StaleNamespace)
}

// inSchema moves w's Store to a namespace of the same name in schema.
func inSchema(t *testing.T, w *et.World, schema postgres.Schema) *et.World {
	if ctx := t.Context(); schema != w.Store.Schema {
		et.Must(t, postgres.Migrate(ctx, w.Pool, schema))
		w.Store.Schema = schema
		a := w.Store.Authority(w.Pool)
		et.Must(t, errors.Join(a.CreateNamespace(ctx), a.SetTenant(ctx, et.Tenant, true), a.MoveHome(ctx, et.Region)))
	}
	return w
}
