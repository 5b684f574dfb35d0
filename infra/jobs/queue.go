package jobs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Queue hands work to the replicas from anywhere in the service. What it stores is part of the
// caller's transaction, and is gone after a rollback. It needs neither Redis nor [Client.Run].
type Queue struct {
	client *Client
	db     postgres.Execer
}

// Queue stores through tx: a pgx transaction, or a pool or connection if there is nothing to commit with.
func (c *Client) Queue(tx interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
},
) Queue {
	return Queue{c, tx}
}

// QueueSQL is [Client.Queue] for a transaction or database of database/sql or sqlx.
func (c *Client) QueueSQL(tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
},
) Queue {
	return c.Queue(sqlExecer(tx.ExecContext))
}

// Enqueue adds an effect to the outbox. [ErrKeyConflict] aborts the transaction, as a violated constraint would.
func (q Queue) Enqueue(ctx context.Context, effect Effect) error {
	encoded, err := q.client.encode(ctx, effect)
	if err == nil {
		err = q.client.store.Enqueue(ctx, q.db, encoded)
	}
	if err != nil {
		return fmt.Errorf("jobs: enqueue %q: %w", effect.Key, err)
	}
	return nil
}

// Request asks for a trigger that a replica will see through, with the job's retries. tenant is empty unless the
// job is per tenant. The key is one of [Client.Trigger]'s, and commits at most once: Request does nothing
// if it is waiting or has committed, and starts again on one that was given up. A pause does not stop requests.
func (q Queue) Request(ctx context.Context, job, tenant, key string) error {
	c := q.client
	err := errors.Join(c.checkLane(job, tenant), checkText("the key", key))
	if err == nil {
		var active bool
		if active, err = c.store.Request(ctx, q.db, c.jobs[job].definition, tenant, engine.TriggerKey(key)); err == nil && !active {
			err = fmt.Errorf("%w: the tenant %q is not active", StaleMembership, tenant)
		}
	}
	if err != nil {
		return fmt.Errorf("jobs: request %q: %w", job, err)
	}
	return nil
}
