package frozen

import (
	"context"
	"errors"
)

// plainSQL has no lease and no queue: every replica tries, and the row lock decides.
var plainSQL = &contender{name: "PostgreSQL alone", open: func(_ context.Context, w *worker) (try, error) {
	return func(ctx context.Context, t task) bool {
		err := w.apply(ctx, &change{task: t, admit: unlessDone(ctx, t)})
		w.ended(describe(err))
		return err == nil || errors.Is(err, errDone)
	}, nil
}}
