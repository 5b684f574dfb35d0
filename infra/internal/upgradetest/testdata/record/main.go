// Command record made the database and the Redis keys of ../schema7.sql and ../schema7.redis.
// It builds only in a checkout of fe66f7b, with the package shop copied in. On empty servers:
//
//	record serve DATABASE_URL REDIS_URL    runs the service, and exits in the middle of its work
//	record operate DATABASE_URL REDIS_URL  makes an operator's changes through the console's store
//	jobsafety run LEASE_OVERRUN            and again with --mode unsafe, for the lab's recent runs
//	pg_dump --no-owner --inserts           of PostgreSQL 15, less its comments and psql commands
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/backend"
	consolestore "github.com/jobsafety/jobsafety/infra/console"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest/shop"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

var ctx = context.Background()

func main() {
	store := must(consolestore.Open(ctx, must(backend.Open(ctx, os.Args[2], os.Args[3]))))
	change := func(action console.Action, subject string) {
		request := console.Request{Action: action, Subject: subject}
		var seen console.Proposal
		check(store.Read(ctx, shop.Namespace, func(ctx context.Context, r console.Reader) (err error) {
			seen, err = console.Propose(ctx, r, request)
			return err
		}))
		must(console.Confirm(ctx, store, shop.Namespace, request,
			console.Confirmation{Seen: seen.Seen, Submission: rand.Text(), Actor: "operator", Reason: "before the upgrade", Receipt: "seen in the mail log"}))
	}
	if os.Args[1] == "serve" {
		serve(change)
		return
	}
	change(console.RunNow, "refund")
	change(console.Abandon, string(engine.Effect{Provider: "mail", Key: "abandoned"}.ID()))
	change(console.MarkApplied, string(engine.Effect{Provider: "mail", Key: "marked-applied"}.ID()))
}

func serve(change func(console.Action, string)) {
	pool := must(pgxpool.New(ctx, os.Args[2]))
	await := func(sql string) {
		for holds := false; !holds; time.Sleep(20 * time.Millisecond) {
			check(pool.QueryRow(ctx, `SELECT coalesce((`+sql+`), false)`).Scan(&holds))
		}
	}
	check(jobs.Migrate(ctx, pool))
	must(pool.Exec(ctx, shop.Schema))

	var refundsFail atomic.Bool
	service := shop.Shop{Release: "old", Answer: answer, Before: func(_ context.Context, job string, batch int) error {
		if job == "sync" || job == "audit" || job == "refund" && refundsFail.Load() {
			return errors.New("the warehouse is down")
		}
		if batch == 3 {
			select {}
		}
		return nil
	}}
	for _, e := range [][3]string{
		{"cards", "confirmed"}, {"cards", "declined"}, {"cards", "not-applied"}, {"cards", "in-flight"}, {"cards", "unknown"},
		{"bank", "unknown-at-bank"}, {"mail", "in-flight-mail"}, {"mail", "abandoned"}, {"mail", "marked-applied"},
		{"mail", "in-review", "letters"}, {"mail", "behind-review", "letters"},
	} {
		service.Effects = append(service.Effects, jobs.Effect{Provider: e[0], Key: e[1], OrderingKey: e[2], Body: []byte(e[1])})
	}
	client := must(jobs.New(pool, redis.NewClient(must(redis.ParseURL(os.Args[3]))), service.Config()))
	for _, tenant := range []string{"acme", "globex", "initech"} {
		check(client.Authority(pool).SetTenant(ctx, tenant, true))
	}
	check(client.Authority(pool).SetTenant(ctx, "initech", false))
	go func() { check(client.Run(ctx)) }()
	await(`SELECT count(*) = 7 FROM jobsafety.schedules`)

	change(console.Pause, "report")
	// As if the service had been down since before these ticks.
	must(pool.Exec(ctx, `UPDATE jobsafety.schedules SET due_at = now(),
		next_tick = CASE job WHEN 'close-day' THEN timestamptz '2016-02-29Z' ELSE '2024-02-29Z' END`))
	await(`SELECT count(*) = 3 FROM ledger WHERE job = 'close-day'`)
	must(client.Trigger(ctx, "refund", "order-1"))
	must(client.Trigger(ctx, "refund", "order-1"))
	must(client.TriggerTenant(ctx, "invoice", "acme", "extra"))
	refundsFail.Store(true)
	_, _ = client.Trigger(ctx, "refund", "order-2")
	must(client.Trigger(ctx, "notify", "first"))
	go client.Trigger(ctx, "import", "file-1")
	await(`SELECT count(*) = 11 FROM ledger`)
	await(`SELECT count(*) = 2 FROM jobsafety.schedules WHERE last_error IS NOT NULL`)
	await(`SELECT count(*) FILTER (WHERE state = 'MANUAL_REVIEW') = 3 AND count(*) FILTER (WHERE attempts > 0) = 10
		AND count(*) FILTER (WHERE state = 'IN_FLIGHT') = 2 FROM jobsafety.effects`)
	await(`SELECT count(*) = 3 FROM jobsafety.schedules WHERE last_outcome = 'COMMITTED' AND last_tick = '2024-02-29Z'`)
}

func answer(_ context.Context, provider, _ string, body []byte) (jobs.Reply, error) {
	switch string(body) {
	case "confirmed":
		return jobs.Reply{Answer: jobs.Applied, Text: "ch_1"}, nil
	case "declined":
		return jobs.Reply{Answer: jobs.Declined, Text: "402 the card has expired"}, nil
	case "not-applied":
		return jobs.Reply{Answer: jobs.NotApplied, Text: "429", RetryAfter: time.Minute}, nil
	case "in-flight", "in-flight-mail":
		select {}
	}
	if provider == "mail" {
		return jobs.Reply{}, errors.New("502")
	}
	return jobs.Reply{RetryAfter: time.Minute}, errors.New("502")
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
