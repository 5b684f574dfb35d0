package sandbox

import (
	"context"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/tape"
)

type heldLease struct {
	kind  engine.LeaseKind
	owner engine.Owner
}

// expireLeases does what the end of a TTL does: the key is gone. A short PEXPIRE would race with the next move.
func (w *world) expireLeases(ctx context.Context, worker string) error {
	a := w.actors[worker]
	if a == nil {
		return nil
	}
	return w.deleteKeys(ctx, func(k redisKey) bool { return k.Owner == a.owner })
}

// loseRedis is a restart without persistence, for this world's keys alone.
func (w *world) loseRedis(ctx context.Context) error {
	w.note(lab.Event{Kind: lab.LoseCounterEvent})
	return w.deleteKeys(ctx, func(redisKey) bool { return true })
}

func (w *world) deleteKeys(ctx context.Context, chosen func(redisKey) bool) error {
	keys, err := w.readKeys(ctx)
	if err != nil {
		return err
	}
	for _, k := range slices.DeleteFunc(keys, func(k redisKey) bool { return !chosen(k) }) {
		if err := w.host.redis.Del(ctx, k.key).Err(); err != nil { // one at a time: on a cluster they are in different slots
			return err
		}
		if k.Owner != "" {
			w.expired[heldLease{k.Kind, k.Owner}] = true
			w.note(lab.Event{Kind: lab.ExpireEvent, Owner: k.Owner, Lease: k.Kind, Token: k.Token})
		}
	}
	return nil
}

// expireEffects ends every claim and backoff in the outbox.
func (w *world) expireEffects(ctx context.Context) error {
	tag, err := w.host.pool.Exec(ctx, expireEffectsSQL, w.namespace)
	if tag.RowsAffected() > 0 {
		w.note(lab.Event{Kind: lab.ExpireEffectsEvent, Value: tag.RowsAffected()})
	}
	return err
}

// noteAuthority reads back what a change made of the authority tables.
func (w *world) noteAuthority(ctx context.Context, changed error) error {
	if changed != nil {
		return changed
	}
	rows, err := w.readRows(tape.With(ctx, nil))
	w.authority = rows.Authority
	w.note(lab.Event{Kind: lab.AuthorityEvent, Authority: &rows.Authority})
	return err
}

const expireEffectsSQL = `UPDATE jobsafety_lab.effects SET due_at = created_at
 WHERE namespace = $1 AND state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN') AND due_at > now()`
