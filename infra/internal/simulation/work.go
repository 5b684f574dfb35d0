package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// The business tables have no constraint that could hide a double.
const businessSQL = `
CREATE TABLE balances (account text PRIMARY KEY, total integer NOT NULL);
CREATE TABLE landings (
    id bigint GENERATED ALWAYS AS IDENTITY, at timestamptz DEFAULT now(), job text, tenant text, key text, tick timestamptz, part integer,
    account text, service text, version integer, keep interval, effect text, provider text, ordering_key text, callback boolean);
CREATE TABLE receipts (effect text)`

const (
	balanceSQL = `SELECT coalesce(max(total), 0) FROM balances WHERE account = $1`
	landSQL    = `WITH balance AS (INSERT INTO balances VALUES ($6, $14) ON CONFLICT (account) DO UPDATE SET total = excluded.total)
INSERT INTO landings (job, tenant, key, tick, part, account, service, version, keep, effect, provider, ordering_key, callback)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`
)

var errDependency = errors.New("a dependency is down")

// trouble is what is wrong with a job or a provider, until a time.
type trouble struct {
	kind  Kind
	until time.Time
}

// troubleOf returns "" if all is well.
func (l *life) troubleOf(name string) (kind Kind) {
	l.locked(func() {
		if t := l.troubles[name]; l.clock.now().Before(t.until) {
			kind = t.kind
		}
	})
	return kind
}

// busy counts a call of a job or a provider until the function that it returns is called.
func (l *life) busy(r *replica) (done func()) {
	l.locked(func() { r.working, l.calls = r.working+1, l.calls+1 })
	return func() { l.locked(func() { r.working-- }) }
}

// execution is one call of a job.
type execution struct {
	*life
	replica *replica
	run     *jobs.Run
	unit    model.Unit
	dice    dice
}

// work is every job's code. Each part reads a balance, takes a while, and commits that balance plus 1.
func (l *life) work(r *replica, job string) func(context.Context, *jobs.Run) error {
	return func(ctx context.Context, run *jobs.Run) error {
		defer l.busy(r)()
		e := execution{life: l, replica: r, run: run, unit: model.Unit{Lane: model.Lane{Job: job, Tenant: run.Tenant}, Key: run.Key}}
		e.dice = l.diceFor(e.unit.String())
		defer func() {
			if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
				e.failed(model.Failure{Overran: true})
			}
		}()
		first := 0
		if checkpoint := run.Checkpoint(); checkpoint != nil {
			first = int(checkpoint[0])
			l.count(resumed)
		}
		for part := first; part < l.history.Policies[job].Parts; part++ {
			if err := e.runPart(ctx, part, part > first); err != nil {
				l.locked(func() { l.unfinished = true })
				return err
			}
		}
		return nil
	}
}

// diceFor gives the same draws to the nth call about a subject, in whatever order calls about others come.
func (l *life) diceFor(subject string) dice {
	hash := fnv.New64()
	l.locked(func() {
		l.callsAbout[subject]++
		fmt.Fprint(hash, l.plan.Seed, subject, l.callsAbout[subject])
	})
	return newDice(hash.Sum64())
}

func (e execution) failed(f model.Failure) {
	f.Unit, f.At = e.unit, e.clock.now()
	e.locked(func() { e.history.Failures, e.unfinished = append(e.history.Failures, f), true })
}

func (e execution) runPart(ctx context.Context, part int, afterBatch bool) error {
	trouble := e.troubleOf(e.unit.Job)
	if trouble == jobFails || trouble == jobPanics || trouble == jobFailsForGood || trouble == jobFailsAfterBatch && afterBatch {
		return e.fail(trouble, part)
	}
	account, total := e.unit.Job+":"+e.unit.Tenant, 0
	if e.unit.Job == closeDay || e.unit.Job == sweep {
		account = "ledger"
	}
	if err := e.replica.pool.QueryRow(ctx, balanceSQL, account).Scan(&total); err != nil {
		e.failed(model.Failure{Part: part})
		return err
	}

	takes := e.dice.between(time.Millisecond, 8*time.Second)
	if trouble == jobOverruns {
		takes = jobTimeout + e.dice.between(0, jobTimeout)
		e.count(string(trouble))
	}
	if e.dice.IntN(2) == 0 { // only the fence stops a job that ignores its context
		ctx = context.WithoutCancel(ctx)
	}
	if !pass(ctx, takes) {
		return ctx.Err()
	}
	write := func(tx jobs.Tx) error { return e.write(ctx, tx, part, account, total+1) }
	if part == e.history.Policies[e.unit.Job].Parts-1 {
		return e.run.Commit(ctx, write)
	}
	return e.run.CommitBatch(ctx, []byte{byte(part + 1)}, write) //nolint:gosec // there are three parts at most
}

func (e execution) fail(trouble Kind, part int) error {
	e.failed(model.Failure{Part: part, Permanent: trouble == jobFailsForGood})
	e.count(string(trouble))
	switch trouble {
	case jobPanics:
		panic(errDependency)
	case jobFailsForGood:
		return jobs.Permanent(errDependency)
	default:
		return errDependency
	}
}

func (e execution) write(ctx context.Context, tx jobs.Tx, part int, account string, total int) error {
	of, promise := e.replica.release, e.promise(part)
	if promise.Effect != "" {
		if err := e.enqueue(ctx, tx, promise); err != nil {
			return err
		}
	}
	args := []any{
		e.unit.Job, e.unit.Tenant, e.unit.Key, e.run.Tick, part, account, of.service, of.version, of.keep,
		promise.Effect, promise.Provider, promise.OrderingKey, promise.Callback, total,
	}
	if e.dice.IntN(2) == 0 {
		return tx.ExecAtCommit(landSQL, args...)
	}
	_, err := tx.Exec(ctx, landSQL, args...)
	return err
}

// enqueue now and then begins with an effect that it takes back.
func (e execution) enqueue(ctx context.Context, tx jobs.Tx, p model.Promise) error {
	add := func(key string) error {
		return tx.Enqueue(ctx, jobs.Effect{Provider: p.Provider, Key: key, OrderingKey: p.OrderingKey, Body: []byte(key)})
	}
	if e.dice.IntN(8) > 0 {
		return add(p.Effect)
	}
	e.count(undone)
	_, errSave := tx.Exec(ctx, `SAVEPOINT draft`)
	errDraft := add("the draft of " + p.Effect)
	_, errUndo := tx.Exec(ctx, `ROLLBACK TO SAVEPOINT draft`)
	return cmp.Or(errSave, errDraft, errUndo, add(p.Effect))
}

// promise gives each try at a commit an effect of its own, so one that is sent although its commit failed stands out.
func (e execution) promise(part int) model.Promise {
	p := model.Promise{Effect: fmt.Sprintf("%s part %d #%04x", e.unit, part, e.dice.Uint32()), Callback: e.replica.release.callback}
	switch {
	case e.unit.Job == closeDay:
		p.Provider = "mail"
	case e.unit.Job == refund, e.unit.Job == invoice && part == 0:
		p.Provider = "pay"
	case e.unit.Job == invoice && e.unit.Tenant == tenants[0]:
		p.Provider, p.OrderingKey = "pay", e.unit.Tenant
	default:
		return model.Promise{}
	}
	return p
}

func (l *life) onReceipt(_ context.Context, tx jobs.Tx, receipt jobs.Receipt) error {
	err := tx.ExecAtCommit(`INSERT INTO receipts VALUES ($1)`, receipt.Key)
	if l.troubleOf("OnReceipt") == callbackFails {
		l.count(string(callbackFails))
		l.locked(func() { l.unfinished = true })
		return errDependency
	}
	return err
}
