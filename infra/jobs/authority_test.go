package jobs_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

const tenants = `SELECT tenant FROM jobsafety.tenants WHERE namespace = $1 AND active ORDER BY tenant`

func TestJobRunsForEachActiveTenantOnItsOwnResource(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	config := only(jobs.Job{Cron: "@hourly", PerTenant: true, Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, w.note(ctx, run.Tenant+run.Tick.Format(" 15")))
	}})
	w.start(config)
	authority := w.client(config).Authority(w.pool)
	et.Must(t, authority.SetTenant(t.Context(), "beta", true))
	w.await(nextTick, "07-01 01:00:00,07-01 01:00:00")
	w.setClock("2026-07-01 01:00Z")
	w.await(nextTick, "07-01 02:00:00,07-01 02:00:00")

	et.Must(t, authority.SetTenant(t.Context(), et.Tenant, false))
	w.setClock("2026-07-01 02:00Z")
	w.await(nextTick, "07-01 03:00:00")
	w.want(`SELECT entry FROM `+w.schema()+`.commits ORDER BY 1`, "acme 01,beta 01,beta 02")
	w.want(`SELECT conflict_key FROM jobsafety.resources WHERE namespace = $1 ORDER BY 1`, "ledger:acme,ledger:beta")
}

func TestChangeOfAuthorityRefusesARunningJob(t *testing.T) {
	for reason, change := range map[jobs.Reason]func(context.Context, jobs.Authority) error{
		jobs.StaleMembership: func(ctx context.Context, a jobs.Authority) error { return a.SetTenant(ctx, et.Tenant, false) },
		jobs.WrongRegion:     func(ctx context.Context, a jobs.Authority) error { return a.MoveHome(ctx, "away") },
		jobs.StaleNamespace:  func(ctx context.Context, a jobs.Authority) error { return a.AdvanceEpoch(ctx) },
		jobs.IncompatibleVersion: func(ctx context.Context, a jobs.Authority) error {
			if err := a.RaiseCheckpointSchema(ctx, 2); err != nil {
				return err
			}
			return a.RaiseMinWriter(ctx, 2)
		},
	} {
		t.Run(string(reason), func(t *testing.T) {
			w := newWorld(t)
			db := stdlib.OpenDBFromPool(w.pool)
			defer db.Close()
			var client *jobs.Client
			config := only(jobs.Job{PerTenant: true, Work: func(ctx context.Context, run *jobs.Run) error {
				et.Must(t, change(ctx, client.AuthoritySQL(db)))
				return w.noteTick(ctx, run)
			}})
			config.Region, config.Version = et.Region, 1
			client = w.client(config)
			result, err := client.TriggerTenant(t.Context(), "job", et.Tenant, "k")
			et.WantError(t, err, reason)
			et.Want(t, "result", result, jobs.Result{State: jobs.Rejected, Reason: reason, Token: 1})
			w.want(w.commits(), "")
		})
	}
}

func TestAuthorityChangesWithTheCallersTransaction(t *testing.T) {
	w := newWorld(t)
	client := w.client(only(jobs.Job{Work: w.noteTick}))
	db := stdlib.OpenDBFromPool(w.pool)
	defer db.Close()
	undone, err := db.BeginTx(t.Context(), nil)
	et.Must(t, err)
	et.Must(t, client.AuthoritySQL(undone).SetTenant(t.Context(), "never", true))
	et.Must(t, undone.Rollback())

	tx := w.Begin()
	et.Must(t, client.Authority(tx).SetTenant(t.Context(), "beta", true))
	w.want(tenants, "acme")
	et.Must(t, tx.Commit(t.Context()))
	w.want(tenants, "acme,beta")
	et.WantText(t, client.Authority(w.pool).SetTenant(t.Context(), "", true), "the tenant needs")
}

func TestReplicaWithoutAuthorityStandsBy(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	config := only(jobs.Job{Cron: "@hourly", Work: w.noteTick})
	config.Region, config.Version = "away", 2
	w.start(config)
	w.setClock("2026-07-01 01:00Z")
	et.Must(t, w.Operator.MoveHome(t.Context(), "away"))
	w.idle()
	w.want(executions, "")
	et.Must(t, w.Operator.RaiseCheckpointSchema(t.Context(), 2))
	w.await(executions, "COMMITTED")
}
