package console

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	view "github.com/jobsafety/jobsafety/views/console"
)

func executionsPage(ctx context.Context, r console.Reader, c view.Console) (_ view.Page, err error) {
	q := c.Query
	var filter console.ExecutionFilter
	if filter.State, err = choice(q, "state", console.ExecutionStates); err != nil {
		return view.Page{}, err
	}
	if filter.Reason, err = choice(q, "reason", console.Reasons); err != nil {
		return view.Page{}, err
	}
	executions, err := orTrimmed(q, func(get func(string) string) (console.Page[console.Execution], error) {
		filter.Job, filter.Tenant, filter.Resource, filter.Key = get("job"), get("tenant"), get("resource"), get("key")
		return r.Executions(ctx, filter, q.Get("from"))
	})
	return view.ExecutionsPage(c, executions), err
}

func executionPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	execution, err := r.Execution(ctx, c.Query.Get("owner"))
	if err != nil {
		return view.Page{}, err
	}
	effects, err := r.Effects(ctx, console.EffectFilter{Owner: execution.Owner}, c.Query.Get("from"))
	return view.ExecutionPage(c, execution, effects), err
}
