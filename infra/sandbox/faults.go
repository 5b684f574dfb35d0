package sandbox

import (
	"context"
	"slices"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

func holdsALease(now lab.Snapshot, m scenario.Move) bool {
	owner := now.Actor(m.Actor).Owner
	return owner != "" && slices.ContainsFunc(now.Keys, func(k lab.RedisKey) bool { return k.Owner == owner })
}

// expireLeases does what the end of a TTL does: the key is gone. A short PEXPIRE would race with the next move.
func (w *world) expireLeases(ctx context.Context, m scenario.Move) error {
	a := w.actors[m.Actor]
	if a == nil {
		return nil
	}
	return w.deleteKeys(ctx, func(k redisKey) bool { return k.Owner == a.owner })
}

// loseRedis is a restart without persistence, for this world's keys alone.
func (w *world) loseRedis(ctx context.Context, _ scenario.Move) error {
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
			w.note(lab.Event{Kind: lab.ExpireEvent, Owner: k.Owner, Lease: k.Kind, Token: k.Token})
		}
	}
	return nil
}

func anEffectWaits(now lab.Snapshot, _ scenario.Move) bool {
	return slices.ContainsFunc(now.Effects, func(e lab.EffectRow) bool { return e.Waiting })
}

// expireEffects ends every claim and backoff in the outbox.
func (w *world) expireEffects(ctx context.Context, _ scenario.Move) error {
	tag, err := w.host.pool.Exec(ctx, expireEffectsSQL, w.namespace)
	if tag.RowsAffected() > 0 {
		w.note(lab.Event{Kind: lab.ExpireEffectsEvent, Due: int(tag.RowsAffected())})
	}
	return err
}

// dropReply makes the provider apply its next operation, and then cut the connection.
func (w *world) dropReply(context.Context, scenario.Move) error {
	w.account.DropNextReply()
	w.note(lab.Event{Kind: lab.DropReplyEvent})
	return nil
}

// dropCommitReply makes pausedStore.Commit give a connection error in place of the next commit's success.
func (w *world) dropCommitReply(context.Context, scenario.Move) error {
	w.dropsCommitReply = true
	w.note(lab.Event{Kind: lab.DropCommitReplyEvent})
	return nil
}

const expireEffectsSQL = `WITH waits AS (DELETE FROM jobsafety_lab.provider_waits WHERE namespace = $1)
UPDATE jobsafety_lab.effect_queue SET due_at = scheduled_at WHERE namespace = $1 AND due_at > now()`
