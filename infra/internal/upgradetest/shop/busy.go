package shop

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// BusySchema adds the provider's record of every request to Schema.
const BusySchema = Schema + `; CREATE TABLE public.sent (id text, body text)`

// BusyConfig has jobs that tick every second and catch up, so that a lost tick leaves a gap.
func (s Shop) BusyConfig(pool *pgxpool.Pool) jobs.Config {
	s.Answer = func(ctx context.Context, _, id string, body []byte) (jobs.Reply, error) {
		_, err := pool.Exec(ctx, `INSERT INTO public.sent VALUES ($1, $2)`, id, string(body))
		return jobs.Reply{Answer: jobs.Applied}, err
	}
	charge := func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error {
			if _, err := tx.Exec(ctx, `INSERT INTO public.ledger VALUES ('charge', '', $1, 1, $2)`, run.Key, s.Release); err != nil {
				return err
			}
			return tx.Enqueue(ctx, jobs.Effect{Provider: "cards", Key: run.Key, Body: []byte(run.Key)})
		})
	}
	config := s.Config()
	config.Namespace, config.ProviderTimeout = "busy", config.LeaseTTL
	config.Jobs = []jobs.Job{
		{Name: "charge", Resource: "charges", Cron: "@every 1s", CatchUp: 1000, Work: charge},
		{Name: "invoice", Resource: "invoices", Cron: "@every 1s", CatchUp: 1000, PerTenant: true, Work: s.Work("invoice", 1)},
		{Name: "export", Resource: "exports", Cron: "@every 1s", CatchUp: 1000, Work: s.Work("export", Batches)},
	}
	return config
}
