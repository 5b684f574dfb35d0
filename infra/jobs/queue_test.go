package jobs_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func TestTwentyRequestsAtOnceAllRunOnceWithRetries(t *testing.T) {
	w := newWorld(t)
	config := only(jobs.Job{Retry: jobs.Retry{Backoff: time.Millisecond}, Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Attempt == 1 {
			return errBroken
		}
		return run.Commit(ctx, w.note(ctx, run.Key))
	}})
	client := w.client(config)
	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			tx, err := w.pool.Begin(t.Context())
			if err == nil {
				queue := client.Queue(tx)
				key := strconv.Itoa(i)
				err = errors.Join(queue.Request(t.Context(), "job", "", key), queue.Request(t.Context(), "job", "", key), tx.Commit(t.Context()))
			}
			et.WantError(t, err, nil)
		})
	}
	callers.Wait()

	w.start(config)
	w.start(config)
	w.await(requests, "0")
	et.Must(t, client.Queue(w.pool).Request(t.Context(), "job", "", "7"))
	w.want(requests, "0")
	w.want(`SELECT count(*) || ' ' || count(DISTINCT entry) FROM (`+w.commits()+`) c`, "20 20")
}

func TestQueueJoinsTheCallersTransaction(t *testing.T) {
	type transaction struct {
		jobs.Queue
		commit, rollback func() error
	}
	for name, begin := range map[string]func(*testing.T, world, *jobs.Client) transaction{
		"pgx": func(t *testing.T, w world, client *jobs.Client) transaction {
			tx, err := w.pool.Begin(t.Context())
			et.Must(t, err)
			return transaction{client.Queue(tx), func() error { return tx.Commit(t.Context()) }, func() error { return tx.Rollback(t.Context()) }}
		},
		"database/sql": func(t *testing.T, w world, client *jobs.Client) transaction {
			tx, err := stdlib.OpenDBFromPool(w.pool).BeginTx(t.Context(), nil)
			et.Must(t, err)
			return transaction{client.QueueSQL(tx), tx.Commit, tx.Rollback}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, cards := newWorld(t).withPool(onOneConnection), &ledger{} // so it can use no connection but the caller's
			config := paying(cards, "refund")
			client := w.client(config)
			fill := func(key string) transaction {
				tx := begin(t, w, client)
				et.WantError(t, errors.Join(tx.Enqueue(t.Context(), charge(key)), tx.Request(t.Context(), "refund", "", key)), nil)
				return tx
			}
			et.Must(t, fill("undone").rollback())
			w.want(effects, "")
			w.want(requests, "0")
			et.Must(t, fill("kept").commit())

			tx := begin(t, w, client)
			et.WantError(t, tx.Enqueue(t.Context(), jobs.Effect{Provider: et.Provider, Key: "kept", Body: 2}), jobs.ErrKeyConflict)
			et.Want(t, "the commit after a conflict fails", tx.commit() != nil, true)

			w.start(config)
			w.await(effects, "kept CONFIRMED")
			w.await(records, "trigger:kept")
			et.Want(t, "applied", cards.bodies(), "kept")
		})
	}
}

func TestQueueNamesWhatIsWrong(t *testing.T) {
	w, config := newWorld(t), paying(&ledger{}, "refund")
	config.Jobs[0].PerTenant = true
	queue := w.client(config).Queue(w.pool)
	et.WantText(t, queue.Request(t.Context(), "refnud", "acme", "k"), "no such job")
	et.WantText(t, queue.Request(t.Context(), "refund", "acme", ""), "the key needs")
	et.WantError(t, queue.Request(t.Context(), "refund", "nobody", "k"), jobs.StaleMembership)
	et.WantText(t, queue.Enqueue(t.Context(), jobs.Effect{Provider: "mail", Key: "k", Body: 1}), `no provider "mail"`)
	et.WantText(t, queue.Enqueue(t.Context(), charge("a\x00")), "must be UTF-8")
	w.want(requests, "0")
	w.want(effects, "")
}

func TestAnEffectWhoseTransactionCommitsLateIsStillFound(t *testing.T) {
	w, config := newWorld(t), paying(&ledger{})
	w.start(config)
	w.queue(config, "first")
	slow := w.Begin()
	et.Must(t, w.client(config).Queue(slow).Enqueue(t.Context(), charge("late")))
	w.queue(config, "next")
	w.await(states, "CONFIRMED x2")
	w.awaitPolls()
	et.Must(t, slow.Commit(t.Context()))
	w.await(states, "CONFIRMED x3")
}

func TestARequestDoesNotWaitForAClockThatWasCorrected(t *testing.T) {
	w := newWorldAt(t, "2036-07-01 00:30Z")
	config := only(jobs.Job{Work: w.noteTick})
	et.Must(t, w.client(config).Queue(w.pool).Request(t.Context(), "job", "", "k"))
	w.setClock("2026-07-01 00:40Z")
	w.start(config)
	w.await(w.commits(), "07-01 00:40:00")
}
