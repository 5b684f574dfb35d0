package handlers

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/views"
)

func jobsPage(ctx context.Context, r console.Reader, c views.Console) (views.ConsolePage, error) {
	backlog, err := r.Backlog(ctx)
	if err != nil {
		return views.ConsolePage{}, err
	}
	jobs, err := r.Jobs(ctx, c.Query.Get("from"))
	return views.JobsPage(c, backlog, jobs), err
}

func jobPage(ctx context.Context, r console.Reader, c views.Console) (views.ConsolePage, error) {
	job, err := r.Job(ctx, c.Query.Get("name"))
	if err != nil {
		return views.ConsolePage{}, err
	}
	lanes, err := r.Lanes(ctx, job.Name, c.Query.Get("from"))
	if err != nil {
		return views.ConsolePage{}, err
	}
	latest, err := r.Executions(ctx, console.ExecutionFilter{Job: job.Name}, "")
	return views.JobPage(c, job, lanes, latest.Items), err
}
