package postgres_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

var allChecks = []engine.Check{
	engine.CheckFence, engine.CheckNewest, engine.CheckClaimant, engine.CheckOnce, engine.CheckMembership,
	engine.CheckRegion, engine.CheckVersion, engine.CheckCheckpoint, engine.CheckEpoch,
}

func without(checks []engine.Check, drop ...engine.Check) []engine.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c engine.Check) bool { return slices.Contains(drop, c) })
}

// PostgreSQL infers a parameter's type from its uses, so each list of checks is different SQL.
func TestAnyCheckCanBeLeftOut(t *testing.T) {
	w := et.New(t)
	drops := [][]engine.Check{nil, allChecks, {engine.CheckFence, engine.CheckClaimant}}
	for _, check := range allChecks {
		drops = append(drops, []engine.Check{check})
	}
	for i, drop := range drops {
		e := et.Execution(fmt.Sprint("without ", drop), engine.Token(1<<40+i))
		claim, err := w.Store.Claim(t.Context(), e, without(e.ClaimChecks(), drop...))
		if e.Start = claim.Start; err == nil {
			err = w.Store.Commit(t.Context(), et.Final(e), without(e.CommitChecks(), drop...), w.SetTotal(i))
		}
		if err != nil || w.Total() != i {
			t.Errorf("%s: total %d, error %v", e.Key, w.Total(), err)
		}
	}
}

func TestCompareShowsEachCheckWithItsValues(t *testing.T) {
	w := et.New(t)
	stale := et.Execution("tick", 41)
	stale.Owner = "A"
	stale, err := w.TryClaim(stale)
	et.Must(t, err)
	newer := et.Execution("tick", 1<<40)
	newer.Owner = "B"
	newer, err = w.TryClaim(newer)
	et.Must(t, err)
	et.Must(t, w.Commit(newer, et.Nothing))

	got, err := w.Store.Compare(t.Context(), et.Final(stale).Execution, allChecks)
	et.Must(t, err)
	want := []postgres.Comparison{
		{Check: engine.CheckFence, Values: "41 > 1099511627776"},
		{Check: engine.CheckNewest, Values: "41 > 1099511627776"},
		{Check: engine.CheckClaimant, Values: "(41, A) = (1099511627776, B)"},
		{Check: engine.CheckOnce, Values: "tick ∉ done"},
		{Check: engine.CheckMembership, Values: "(active, 1) = (active, 1)", Holds: true},
		{Check: engine.CheckRegion, Values: "(home, 2) = (home, 2)", Holds: true},
		{Check: engine.CheckVersion, Values: "1 ≤ 1 ≤ 1", Holds: true},
		{Check: engine.CheckCheckpoint, Values: "1 ≤ 1", Holds: true},
		{Check: engine.CheckEpoch, Values: "1 = 1", Holds: true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// A pool behind PgBouncer is often set to one of the modes that prepare nothing.
func TestEveryQueryModeWorks(t *testing.T) {
	for _, mode := range queryModes {
		t.Run(mode.String(), func(t *testing.T) {
			w := inMode(et.New(t), mode)
			ctx := t.Context()
			e := w.Claim("tick", 1<<40)
			et.Must(t, w.Store.Commit(ctx, engine.Commit{Execution: et.Final(e).Execution, Checkpoint: []byte{0, 255}}, e.CommitChecks(), et.Nothing))
			e.Batches++
			et.Must(t, w.Commit(e, func(tx *postgres.Tx) error {
				et.Must(t, tx.Enqueue(engine.Effect{Provider: "billing", Key: "k", Body: []byte{0, 255}}))
				return w.SetTotal(7)(tx)
			}))
			et.Want(t, "total", w.Total(), 7)

			_, err := w.Store.Compare(ctx, e, allChecks)
			et.Must(t, err)
			floor, err := w.Store.Floor(ctx, et.Resource)
			et.Must(t, err)
			et.Want(t, "floor", floor, e.Token)
			settled, err := w.Store.Settle(ctx, e)
			et.Must(t, err)
			et.Want(t, "settlement", settled, engine.Settlement{Batches: 2})

			refused, err := w.TryClaim(et.Execution("tick", 1<<41))
			et.WantError(t, err, engine.AlreadyDone)
			refused.State, refused.Reason = engine.Skipped, engine.AlreadyDone
			et.Must(t, w.Store.Record(ctx, refused))

			attempt := claimEffect(t, w, "k")
			et.Want(t, "body", string(attempt.Body), "\x00\xff")
			et.Want(t, "stored", complete(t, w, attempt, engine.EffectConfirmed, "r-1"), true)
			_, _, err = w.Store.Outbox(et.Provider).Poll(ctx)
			et.Must(t, err)
		})
	}
}

var queryModes = []pgx.QueryExecMode{
	pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
	pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
}

func inMode(w *et.World, mode pgx.QueryExecMode) *et.World {
	return w.WithPool(func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
}
