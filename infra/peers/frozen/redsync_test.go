package frozen

import (
	"context"
	"errors"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/jackc/pgx/v5"
)

var errExtend = errors.New("`Extend` fails")

var redsyncLock = &contender{name: "redsync", open: func(_ context.Context, w *worker) (try, error) {
	locks := redsync.New(goredis.NewPool(w.redis))
	return func(ctx context.Context, t task) bool {
		mutex := locks.NewMutex(w.World, redsync.WithExpiry(w.Lease))
		if mutex.LockContext(ctx) != nil {
			return false
		}
		err := applyLocked(ctx, w, mutex, t)
		how := describe(err)
		if released, _ := mutex.UnlockContext(ctx); !released && err == nil {
			how = "only `Unlock` fails"
		}
		w.ended(how)
		return err == nil || errors.Is(err, errDone)
	}, nil
}}

func applyLocked(ctx context.Context, w *worker, mutex *redsync.Mutex, t task) (err error) {
	// Extend is the strongest check: it asks Redis, and buys a whole expiry for the write.
	extend := func() error {
		if held, _ := mutex.ExtendContext(ctx); !held {
			return errExtend
		}
		w.reach(ctx, afterExtend)
		return nil
	}
	c := &change{task: t, admit: unlessDone(ctx, t)}
	if w.guards.has(lateExtend) {
		c.afterWrite = func(pgx.Tx) error { return extend() }
	} else {
		c.beforeWrite = extend
	}
	if w.guards.has(fencingToken) {
		if c.token, err = w.redis.Incr(ctx, w.World+":token").Result(); err != nil {
			return err
		}
	}
	return w.apply(ctx, c)
}
