package console

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	view "github.com/jobsafety/jobsafety/views/console"
)

func jobsPage(ctx context.Context, r console.Reader, c view.Console) (view.ConsolePage, error) {
	backlog, err := r.Backlog(ctx)
	if err != nil {
		return view.ConsolePage{}, err
	}
	jobs, err := r.Jobs(ctx, c.Query.Get("from"))
	return view.JobsPage(c, backlog, jobs), err
}

func jobPage(ctx context.Context, r console.Reader, c view.Console) (view.ConsolePage, error) {
	job, err := r.Job(ctx, c.Query.Get("name"))
	if err != nil {
		return view.ConsolePage{}, err
	}
	lanes, err := r.Lanes(ctx, job.Name, c.Query.Get("from"))
	if err != nil {
		return view.ConsolePage{}, err
	}
	latest, err := r.Executions(ctx, console.ExecutionFilter{Job: job.Name}, "")
	return view.JobPage(c, job, lanes, latest.Items), err
}
