package console

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/input"
	view "github.com/jobsafety/jobsafety/views/console"
)

func jobsPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	overview, err := console.ReadOverview(ctx, r)
	if err != nil {
		return view.Page{}, err
	}
	jobs, err := r.Jobs(ctx, c.Query.Get("from"))
	return view.JobsPage(c, overview, jobs), err
}

func jobPage(ctx context.Context, r console.Reader, c view.Console) (page view.Page, err error) {
	var d view.JobDetail
	if d.Job, d.Tenant, err = jobAndTenant(ctx, r, c); err != nil {
		return page, err
	}
	if d.Lanes, err = lanesOf(ctx, r, c, d.Job, d.Tenant); err != nil {
		return page, err
	}
	if d.Ticks != nil {
		at := c.Now
		if text := c.Query.Get("at"); text != "" {
			if at, _, err = console.ParseTime(text, d.Zone); err != nil {
				return page, err
			}
		}
		if d.Calendar, err = console.ReadCalendar(ctx, r, d.Job, d.Tenant, at); err != nil {
			return page, err
		}
	}
	if d.Lost, err = r.Losses(ctx, d.Job, d.Tenant); err != nil {
		return page, err
	}
	latest, err := r.Executions(ctx, console.ExecutionFilter{Job: d.Name, Tenant: d.Tenant}, "")
	d.Latest = latest.Items
	return view.JobPage(c, d), err
}

func tickPage(ctx context.Context, r console.Reader, c view.Console) (page view.Page, err error) {
	job, tenant, err := jobAndTenant(ctx, r, c)
	if err != nil {
		return page, err
	}
	at, _, err := console.ParseTime(c.Query.Get("at"), job.Zone)
	if err != nil {
		return page, err
	}
	if !engine.OnSchedule(job.Ticks, at) {
		return page, input.Error("that time is not on the job's schedule; choose a tick from its calendar")
	}
	tenants, ticks := []string{tenant}, console.Page[console.Tick]{}
	if tenant == "" {
		lanes, err := r.Lanes(ctx, job, c.Query.Get("from"))
		if err != nil {
			return page, err
		}
		tenants, ticks.Next = nil, lanes.Next
		for _, lane := range lanes.Items {
			tenants = append(tenants, lane.Tenant)
		}
	}
	ticks.Items, err = r.Ticks(ctx, job, tenants, []time.Time{at})
	return view.TickPage(c, job, at, ticks), err
}

// jobAndTenant reads the job that a page is about, and the one tenant that it is narrowed to, or "".
func jobAndTenant(ctx context.Context, r console.Reader, c view.Console) (console.Job, string, error) {
	job, err := r.Job(ctx, c.Query.Get("name"))
	name := c.Query.Get("tenant")
	if err != nil || name == "" || !job.PerTenant {
		return job, "", err
	}
	tenant, err := r.Tenant(ctx, name)
	if name = strings.TrimSpace(name); errors.Is(err, console.ErrNotFound) {
		if name == "" {
			return job, "", nil
		}
		tenant, err = r.Tenant(ctx, name)
	}
	return job, tenant.Name, err
}

func lanesOf(ctx context.Context, r console.Reader, c view.Console, job console.Job, tenant string) (console.Page[console.Lane], error) {
	if tenant == "" {
		return r.Lanes(ctx, job, c.Query.Get("from"))
	}
	lanes, err := r.Lanes(ctx, job, tenant)
	return console.Page[console.Lane]{Items: slices.DeleteFunc(lanes.Items, func(l console.Lane) bool { return l.Tenant != tenant })}, err
}

func replicasPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	fleet, err := r.Fleet(ctx)
	if err == nil {
		err = r.AddWork(ctx, fleet.Replicas)
	}
	return view.ReplicasPage(c, fleet), err
}
