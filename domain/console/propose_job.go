package console

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/input"
)

const (
	// MaxRange is the most ticks that one change runs.
	MaxRange = 1000
	// MaxRequests bounds those ticks times their tenants, so that the change fits in one short transaction.
	MaxRequests = 100_000
)

// ErrAllQueued is what the store says of a run that would add nothing to the queue.
const ErrAllQueued = ConflictError("nothing is left to run: all of that is already queued, has committed, or is too old to be known")

func (p *Proposal) forJob(ctx context.Context, r Reader) (err error) {
	if p.Job, err = r.Job(ctx, p.Subject); err != nil {
		return err
	}
	job := p.Job
	p.Subject, p.Seen = job.Name, fmt.Sprint(job.Paused, job.PerTenant)
	switch {
	case p.Action == RunNow:
		return p.forRun(ctx, r)
	case p.Action == RunTicks:
		return p.forTicks(ctx, r)
	case p.Action == GiveUp:
		return p.forGivingUp(ctx, r)
	case p.Action == Pause && job.Paused:
		return ConflictError("the job is already paused")
	case p.Action == Pause:
		p.Question = fmt.Sprintf("Pause “%s”?", job.Name)
		p.Consequence = "No replica starts or retries a tick of this job until it is resumed. An execution that has begun goes on, " +
			"its effects are still delivered, and the job can still be run on demand."
	case !job.Paused:
		return ConflictError("the job is not paused")
	default:
		p.forResume(r.Scope().Now)
	}
	return nil
}

// forResume counts by the lane that is furthest behind, as the engine would if it looked now.
func (p *Proposal) forResume(now time.Time) {
	job := p.Job
	p.Question, p.Consequence = fmt.Sprintf("Resume “%s”?", job.Name), "Replicas start its ticks again."
	if len(job.Lanes) == 0 || job.Lanes[0].NextTick == nil || job.Ticks == nil {
		return
	}
	lane, due := job.Lanes[0], job.Lanes[0].Carried
	if lane.Key != "" {
		p.Consequence += " The tick that had started is finished first."
	}
	runs := job.CatchUp
	for _, gap := range engine.GapOf(job.Ticks, *lane.NextTick, now) {
		if due += gap.Ticks; runs == 0 && now.Sub(gap.Last) <= engine.SkipGrace {
			runs = 1
		}
	}
	runs = min(runs, due)
	counted := Plural(due, "tick")
	if due >= engine.MaxCounted {
		counted = "At least " + counted
	}
	if job.PerTenant {
		counted += " of the tenant furthest behind"
	}
	switch {
	case due == 0:
		p.Consequence += " None has fallen due during the pause."
	case runs == due:
		p.Consequence += fmt.Sprintf(" %s fell due during the pause, and none is dropped.", counted)
	default:
		p.Warning = fmt.Sprintf("%s fell due during the pause. As of now, %d will run and %d will be dropped. "+
			"Those are stored as missed, and can be run from the calendar.", counted, runs, due-runs)
	}
}

// forLanes checks that a replica could run the job for the tenant in Value, or for all. It returns how many lanes that is.
func (p *Proposal) forLanes(ctx context.Context, r Reader) (lanes int, err error) {
	job := p.Job
	switch {
	case job.Runners == 0 && job.StandingBy > 0:
		return 0, ConflictError("every replica that has this job is standing by, so nothing could run it; the replicas' page says why")
	case job.Runners == 0:
		p.Warning = "No running replica has this job. The run waits until one does."
	}
	switch {
	case !job.PerTenant && p.Value != "":
		return 0, input.Error("this job does not run per tenant")
	case !job.PerTenant:
		return 1, nil
	case p.Value != "":
		tenant, err := r.Tenant(ctx, p.Value)
		if errors.Is(err, ErrNotFound) || err == nil && !tenant.Active {
			return 0, ConflictError("that tenant is not active")
		}
		p.Detail = fmt.Sprintf("for tenant “%s”", p.Value)
		return 1, err
	}
	if lanes, err = r.ActiveTenants(ctx); err == nil && lanes == 0 {
		return 0, ConflictError("the job runs per tenant, and no tenant is active")
	}
	p.Detail = fmt.Sprintf("for every active tenant (%d)", lanes)
	return lanes, err
}

func (p *Proposal) forRun(ctx context.Context, r Reader) error {
	lanes, err := p.forLanes(ctx, r)
	if err != nil {
		return err
	}
	waiting, err := r.RunsWaiting(ctx, p.Job, p.Value)
	switch {
	case err != nil:
		return err
	case waiting >= lanes:
		return ConflictError("a run has already been asked for, and has not ended")
	}
	p.Question = fmt.Sprintf("Run “%s” now?", p.Job.Name)
	if p.Detail != "" {
		p.Question = fmt.Sprintf("Run “%s” now, %s?", p.Job.Name, p.Detail)
	}
	p.Consequence = "A replica runs the job once, under a key of its own and with the present time as its tick, even while it is paused. " +
		"This is in addition to its ticks, so its writes happen again, and so does any effect with a new key. A failure is not retried."
	if p.Job.Schedule != "" {
		p.Consequence += " To make up for a tick that did not run, use the job's calendar instead."
	}
	if waiting > 0 {
		p.Consequence += fmt.Sprintf(" It leaves out %s whose earlier run has not ended.", Plural(waiting, "tenant"))
	}
	return nil
}

func (p *Proposal) forTicks(ctx context.Context, r Reader) (err error) {
	job, now := p.Job, r.Scope().Now
	if p.Ticks, err = job.pastTicks(p.First, p.Last, now); err != nil {
		return err
	}
	lanes, err := p.forLanes(ctx, r)
	if err != nil {
		return err
	}
	if lanes*len(p.Ticks) > MaxRequests && len(p.Ticks) > 1 {
		return input.Error(fmt.Sprintf("%d ticks for %d tenants are more than %d runs; choose a shorter range", len(p.Ticks), lanes, MaxRequests))
	}
	first, last := p.Ticks[0].In(job.Zone), p.Ticks[len(p.Ticks)-1].In(job.Zone)
	// What is confirmed is this range, however many ticks fall due meanwhile.
	p.First, p.Last = first.Format(time.RFC3339), last.Format(time.RFC3339)
	p.Seen += job.Schedule + job.TimeZone

	what := "the tick of " + Stamp(first)
	if len(p.Ticks) > 1 {
		what = fmt.Sprintf("the %d ticks from %s to %s", len(p.Ticks), Stamp(first), Stamp(last))
	}
	if p.Detail != "" {
		what += ", " + p.Detail
	}
	p.Question, p.Detail = fmt.Sprintf("Run “%s”: %s?", job.Name, what), what
	p.Consequence = "Replicas run each with its own time as the tick, oldest first, with the job's retries, and even during a pause. " +
		"A tick commits at most once: one that has committed or is queued is left out, and one that was given up resumes from its checkpoint."
	tenants := []string{p.Value}
	if job.PerTenant && p.Value == "" {
		if lanes*len(p.Ticks) > calendarReads {
			p.warn("These are too many to look up. Any from before the job, its schedule or a tenant was added run too, though they were never due.")
			return nil
		}
		if tenants, err = r.TenantsToShow(ctx, job, first, last, lanes); err != nil {
			return err
		}
	}
	ticks, err := r.Ticks(ctx, job, tenants, p.Ticks)
	if err != nil {
		return err
	}
	return p.countRunnable(ticks, now)
}

func (p *Proposal) countRunnable(ticks []Tick, now time.Time) error {
	var runnable, neverDue int
	for _, tick := range ticks {
		if tick.Runnable(now) {
			runnable++
		}
		if tick.State(now) == TickNeverRun {
			neverDue++
		}
	}
	if runnable == 0 {
		return ErrAllQueued
	}
	if len(ticks) > len(p.Ticks) {
		p.Consequence += fmt.Sprintf(" As of now, %d of the tenants' %d ticks will run.", runnable, len(ticks))
	} else if len(ticks) > 1 {
		p.Consequence += fmt.Sprintf(" As of now, %d of the %d will run.", runnable, len(ticks))
	}
	if neverDue > 0 {
		p.warn(fmt.Sprintf("This includes %s from before the job, its schedule or the tenant was added. Check that nothing else did that work.", Plural(neverDue, "tick")))
	}
	return nil
}

func (j Job) pastTicks(from, to string, now time.Time) ([]time.Time, error) {
	if j.Ticks == nil {
		return nil, ConflictError("the job has no schedule that this console can read, so it has no ticks to run")
	}
	first, _, err := ParseTime(from, j.Zone)
	if err != nil {
		return nil, err
	}
	_, last, err := ParseTime(to, j.Zone)
	switch {
	case err != nil:
		return nil, err
	case first.After(last):
		return nil, input.Error("the range ends before it begins")
	case first.After(now):
		return nil, input.Error("that is in the future; only past ticks can be run")
	case last.After(now):
		last = now
	}
	ticks := ticksBetween(j.Ticks, first, last, MaxRange+1)
	switch {
	case len(ticks) == 0:
		return nil, input.Error(fmt.Sprintf("the schedule has no past tick from %s to %s", Stamp(first.In(j.Zone)), Stamp(last.In(j.Zone))))
	case len(ticks) > MaxRange:
		return nil, input.Error(fmt.Sprintf("one change runs at most %d ticks; end the range at %s", MaxRange, Stamp(ticks[MaxRange-1].In(j.Zone))))
	}
	return ticks, nil
}

// ParseTime reads a date or a time, in zone unless it names an offset. It returns the first and the last second that it stands for.
func ParseTime(text string, zone *time.Location) (first, last time.Time, err error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		t, err := time.ParseInLocation(layout, text, zone)
		switch {
		case err != nil || t.Year() < 1970 || t.Year() > 2200:
		case layout == time.DateOnly:
			day, _ := time.Parse(layout, text)
			first, last = Day.around(time.Date(day.Year(), day.Month(), day.Day(), 12, 0, 0, 0, zone))
			return first, last.Add(-time.Second), nil
		default:
			return t, t, nil
		}
	}
	return first, last, input.Error(fmt.Sprintf("“%.40s” is not a time from 1970 to 2200; write it as 2026-07-01 or 2026-07-01T02:00", text))
}

func (p *Proposal) forGivingUp(ctx context.Context, r Reader) error {
	lane, err := r.Started(ctx, p.Job, p.Value, p.Key)
	if errors.Is(err, ErrNotFound) {
		return ConflictError("it is no longer waiting: it has committed, or has been given up")
	}
	if err != nil {
		return err
	}
	p.Detail = KeyName(lane.Key, *lane.Tick) + forTenant(lane.Tenant)
	p.Question = fmt.Sprintf("Give up %s of “%s”?", p.Detail, p.Job.Name)
	p.Consequence = "It is stored as given up, and is not tried again. What waits behind it goes on."
	if engine.IsTickKey(lane.Key) {
		p.Consequence += " It can be run again from the calendar, and then resumes from its checkpoint."
	}
	if lane.Batches > 0 {
		p.warn(fmt.Sprintf("It is half done: %d of its batches committed, and those writes stay.", lane.Batches))
	}
	if lane.Owner != "" {
		p.warn("An execution has it now. That is not interrupted, but can no longer commit.")
	}
	return nil
}
