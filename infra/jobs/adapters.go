package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// timedStore blames the job for a commit that PostgreSQL cut off for taking too long.
// That looks like an outage, and outages are retried without limit.
type timedStore struct{ postgres.DeclaringStore }

func (s timedStore) Commit(ctx context.Context, commit engine.Commit, checks []engine.Check, write func(*postgres.Tx) error) error {
	var lent *postgres.Tx
	err := s.Store.Commit(ctx, commit, checks, func(tx *postgres.Tx) error {
		lent = tx
		return write(tx)
	})
	if lent != nil && errors.Is(err, engine.ErrStoreUnavailable) && lent.Outlasted(err) {
		return fmt.Errorf("the commit outlasted CommitTimeout, %s; raise it or commit in batches: %s", s.TransactionLimit, err.Error())
	}
	return err
}
