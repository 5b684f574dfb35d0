package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// TroubledJobs is how many jobs the first page explains.
const TroubledJobs = 20

// Overview is what someone on call needs to know.
type Overview struct {
	OverdueTicks int // up to CountLimit
	Backlog      Backlog
	Fleet        Fleet
	Findings     []Finding // the urgent ones first
	More         bool      // more jobs may be in trouble
}

// Finding is one thing that is late, stuck or lost.
type Finding struct {
	ID     string // stays the same while the finding does
	Urgent bool   // work is held up now
	What   string
	Job    string // its name, if the finding is about one
	Diagnosis
}

// ReadOverview finds what needs attention in the whole namespace.
func ReadOverview(ctx context.Context, r Reader) (o Overview, err error) {
	now := r.Scope().Now
	if o.Backlog, err = r.Backlog(ctx); err != nil {
		return o, err
	}
	if o.Fleet, err = r.Fleet(ctx); err != nil {
		return o, err
	}
	jobs, err := r.JobsInTrouble(ctx)
	if err != nil {
		return o, err
	}
	twins, err := r.Twins(ctx)
	if err != nil {
		return o, err
	}
	providers, err := r.Providers(ctx)
	if err != nil {
		return o, err
	}
	o.More, o.Findings = jobs.Next != "", o.Fleet.findings(now)
	for _, job := range jobs.Items {
		o.Findings, o.OverdueTicks = append(o.Findings, job.Findings(now)...), o.OverdueTicks+job.Overdue
	}
	if o.More {
		if o.OverdueTicks, err = r.OverdueTicks(ctx); err != nil {
			return o, err
		}
	}
	o.Findings = append(o.Findings, o.Backlog.findings()...)
	for _, provider := range providers {
		o.Findings = append(o.Findings, provider.Findings(now)...)
	}
	for _, pair := range twins {
		o.Findings = append(o.Findings, pair.finding())
	}
	rank := map[bool]int{false: 1}
	slices.SortStableFunc(o.Findings, func(a, b Finding) int { return cmp.Compare(rank[a.Urgent], rank[b.Urgent]) })
	return o, nil
}

func (f Fleet) findings(now time.Time) (findings []Finding) {
	if standing := slices.IndexFunc(f.Replicas, func(r Replica) bool { return r.Alive }); f.Running() == 0 && standing >= 0 {
		r := f.Replicas[standing]
		findings = append(findings, Finding{ID: "standing by", Urgent: true, What: "Every replica is standing by", Diagnosis: Diagnosis{
			Why:    fmt.Sprintf("No job can run. %s stands by because %s.", r.Name, r.StandsBy(f.Markers)),
			Advice: "Change the write home or the rollout markers, or deploy a version that they allow.", See: Link{To: ToAuthority},
		}})
	} else if f.Running() == 0 && len(f.Replicas) > 0 {
		findings = append(findings, Finding{ID: "no replica", Urgent: true, What: "No replica is running", Diagnosis: Diagnosis{
			Why: "No tick starts, and no effect is delivered.", Advice: "Start the service.", See: Link{To: ToReplicas},
		}})
	}
	if silent := f.Silent(now); len(silent) > 0 {
		var names []string
		for _, r := range silent[:min(len(silent), 5)] {
			names = append(names, fmt.Sprintf("%s (%s)", r.Name, Relative(r.SeenAt, now)))
		}
		findings = append(findings, Finding{ID: "silent", What: Plural(len(silent), "replica") + " went silent", Diagnosis: Diagnosis{
			Why:    "Last heartbeat: " + strings.Join(names, ", ") + ".",
			Advice: "Find out whether each died, froze or lost PostgreSQL. Any other replica with the same jobs takes them over.", See: Link{To: ToReplicas},
		}})
	}
	return findings
}

func (b Backlog) findings() []Finding {
	if b.InReview == 0 {
		return nil
	}
	return []Finding{{ID: "review", Urgent: true, What: CountedPlural(b.InReview, "effect") + " in manual review", Diagnosis: Diagnosis{
		Why:    "The engine cannot settle them safely by itself, and later effects with the same ordering key wait.",
		Advice: "Look each one up, or find it in the provider's own records. Then mark it applied, resend it or abandon it.", See: Link{To: ToReview},
	}}}
}

func (t Twins) finding() Finding {
	f := Finding{ID: "twins " + t.Newer, Urgent: t.BothRun, Job: t.Newer, What: fmt.Sprintf("%s looks like %s under a new name", t.Newer, t.Older)}
	f.Why = "They have the same schedule and resource, and no release has both. Without FormerName they are two jobs: " +
		"a tick can commit once under each name, and the new one knows nothing of the old one's keys."
	if t.BothRun {
		f.Why += " Both are running now."
	}
	f.Advice = fmt.Sprintf("If it is a renaming, pause %s. Next time, set FormerName in the release that renames the job.", t.Older)
	f.Changes = []Request{{Action: Pause, Subject: t.Older}}
	return f
}

// Findings lists what is wrong with the job. Of its lanes and of its requests, only the worst is explained.
func (j Job) Findings(now time.Time) (findings []Finding) {
	for _, lanes := range [][]Lane{j.Lanes, j.Requests} {
		for _, lane := range lanes {
			if d := lane.Diagnose(j, now); d.Trouble || lane.Late(j, now) {
				findings = append(findings, Finding{"lane " + j.ID + lane.Request, !j.Paused || lane.Request != "", j.lateness(lane, now), j.Name, d})
				break
			}
		}
	}
	if lost := j.Losses; lost.GaveUp > 0 || lost.Missed > 0 && j.CatchUp > 0 { // a job that skips missed ticks has asked for that
		findings = append(findings, Finding{ID: "lost " + j.ID, Job: j.Name, What: j.Name + " lost ticks: " + lost.String(), Diagnosis: Diagnosis{
			Why:    fmt.Sprintf("They do not run by themselves. The latest is that of %s%s.", Stamp(lost.Latest.UTC()), forTenant(lost.Tenant)),
			Advice: "If their work is still needed, run them from the calendar.", See: Link{To: ToCalendar, Subject: j.Name, At: *lost.Latest},
		}})
	}
	if e := j.Failed; e != nil {
		findings = append(findings, Finding{ID: "failed " + j.ID, Job: j.Name, What: j.Name + forTenant(e.Tenant) + ": a run on demand failed", Diagnosis: Diagnosis{
			Why: fmt.Sprintf("It began %s under the key %s, and is not retried.", Relative(e.StartedAt, now), e.Key), Error: e.Detail,
			Advice: "Fix the cause of the error, and ask for the run again.", See: Link{To: ToExecution, Subject: e.Owner},
		}})
	}
	return findings
}

func (j Job) lateness(l Lane, now time.Time) string {
	what := j.Name + forTenant(l.Tenant) + ": " + KeyName(cmp.Or(l.Key, engine.TickKey(*l.Oldest)), *l.Oldest)
	switch {
	case l.Request != "":
		what += " was asked for, and has not finished"
	case l.Late(j, now):
		what += " is " + Roughly(now.Sub(*l.Oldest)) + " late"
	default:
		what += " has not finished"
	}
	if l.Request == "" && j.Overdue > 1 {
		what += fmt.Sprintf(" (%s tenants are late)", Counted(j.Overdue))
	}
	return what
}

func (l Losses) String() string {
	var parts []string
	if l.Missed > 0 {
		parts = append(parts, fmt.Sprintf("%d missed", l.Missed))
	}
	if l.GaveUp > 0 {
		parts = append(parts, fmt.Sprintf("%d given up", l.GaveUp))
	}
	if l.More && parts != nil {
		return "at least " + strings.Join(parts, ", ")
	}
	return strings.Join(parts, ", ")
}

func forTenant(tenant string) string {
	if tenant == "" {
		return ""
	}
	return " for “" + tenant + "”"
}
