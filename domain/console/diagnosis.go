package console

import (
	"cmp"
	"fmt"
	"time"
)

// Diagnosis says why something has not happened yet, and what a person can do about it.
type Diagnosis struct {
	Label   string // a word or two, for a badge
	Trouble bool   // it is worth a look even before it is late
	Why     string
	Error   Private
	Advice  string
	See     Link
	Changes []Request
}

// Link is a page that says more.
type Link struct {
	To      Destination
	Subject string // a job, an owner or a provider
	Tenant  string
	At      time.Time
}

// Destination is a kind of page.
type Destination int

// The zero Destination is no page.
const (
	ToCalendar Destination = iota + 1
	ToExecution
	ToExecutions
	ToReplicas
	ToAuthority
	ToReview
	ToOpenEffects
	ToProviders
)

// Diagnose explains the lane's started tick, request or due tick. Its Label is "" if there is none.
func (l Lane) Diagnose(job Job, now time.Time) Diagnosis {
	if l.Key == "" && (l.Oldest == nil || l.Oldest.After(now)) {
		return Diagnosis{}
	}
	d := l.cause(job, now)
	if l.Batches > 0 {
		d.Why += fmt.Sprintf(" It is half done: %d of its batches committed.", l.Batches)
	}
	if l.Takeovers > 0 {
		d.Why += fmt.Sprintf(" Its worker has died or frozen %s.", Plural(l.Takeovers, "time"))
	}
	if d.Error.Empty() && l.Failures > 0 {
		d.Error = l.Error
	}
	if l.Key != "" && (d.Trouble || l.Late(job, now)) {
		d.Changes = append(d.Changes, Request{Action: GiveUp, Subject: job.Name, Value: l.Tenant, Key: l.Key})
	}
	return d
}

func (l Lane) cause(job Job, now time.Time) Diagnosis {
	claim, attempts := l.Lease.Claim, Link{To: ToExecutions, Subject: job.Name, Tenant: l.Tenant}
	mine := claim != nil && claim.Owner == l.Owner
	switch {
	case mine && !l.Lease.Lapsed() && (l.Lease.Known || job.Runners > 0):
		return l.running(job, *claim, now)
	case job.Paused && l.Request == "":
		return Diagnosis{
			Label: "Paused", Trouble: l.Key != "", Why: "The job is paused.", Advice: "Resume the job to finish this tick.",
			Changes: []Request{{Action: Resume, Subject: job.Name}},
		}
	case job.Runners == 0:
		return job.Unattended(now)
	case mine:
		return Diagnosis{
			Label: "Lease lost", Trouble: true, Why: fmt.Sprintf("Its worker on %s died or froze.", claim.replica()),
			Advice: "Nothing: another replica takes it over.", See: Link{To: ToReplicas},
		}
	case l.NewestVersion != 0 && l.CheckpointVersion > l.NewestVersion:
		return Diagnosis{
			Label: "Blocked", Trouble: true, See: Link{To: ToReplicas},
			Why:    fmt.Sprintf("Version %d wrote its checkpoint, and version %d cannot resume that.", l.CheckpointVersion, l.NewestVersion),
			Advice: fmt.Sprintf("Deploy version %d again, or give the tick up so that later ones can run.", l.CheckpointVersion),
		}
	case l.WaitsForResource && claim != nil:
		return Diagnosis{
			Label: "Waiting", See: Link{To: ToExecution, Subject: claim.Owner},
			Why:    fmt.Sprintf("It waits for “%s”, which %s claimed on %s %s.", l.Resource, claim.Job, claim.replica(), Relative(claim.At, now)),
			Advice: "Look at that execution. Jobs that share a resource take turns.",
		}
	case l.WaitsForResource:
		return Diagnosis{Label: "Waiting", Why: fmt.Sprintf("It waits for its turn at “%s”.", l.Resource), Advice: "Nothing: the longest waiting goes next."}
	case !l.WaitsBecause.Empty():
		return Diagnosis{
			Label: "Held up", Trouble: true, Error: l.WaitsBecause, See: attempts,
			Why:    "Its last execution met an outage or was refused, which costs no attempt." + l.nextTry(now),
			Advice: "Check that the replicas reach Redis and PostgreSQL. Its executions have the reason.",
		}
	case l.Failures > 0:
		return Diagnosis{
			Label: "Failing", Trouble: true, See: attempts, Why: l.failures(job) + l.nextTry(now),
			Advice: "Fix the cause of the error, and the next try finishes it. Give it up if it cannot succeed.",
		}
	case l.Takeovers > 1:
		return Diagnosis{
			Label: "Backing off", Trouble: true, See: attempts, Why: "It may be killing the process that runs it." + l.nextTry(now),
			Advice: "Look in the replicas' logs for a crash. Give it up if it is the cause.",
		}
	}
	return Diagnosis{
		Label: "Due", Why: "No replica has taken it yet.", See: Link{To: ToReplicas},
		Advice: "See what the replicas are running. If all their slots are busy, raise MaxJobs or add a replica.",
	}
}

// running tells a tick that takes long from one that began late.
func (l Lane) running(job Job, claim Claim, now time.Time) Diagnosis {
	d := Diagnosis{
		Label: "Running", Why: fmt.Sprintf("It began on %s %s.", claim.replica(), Relative(claim.At, now)),
		Advice: "Nothing, if it usually takes this long. Its Timeout ends it otherwise.", See: Link{To: ToExecution, Subject: claim.Owner},
	}
	if l.Request == "" && l.Failures+l.Takeovers == 0 && l.Late(job, claim.At) && now.Sub(claim.At) <= OverdueAfter {
		d.Why += " It was late by then, as after a pause, an outage or slow ticks before it."
		d.Advice = "Nothing, if the delay shrinks: the job is catching up. If it grows, make the job faster or its schedule sparser."
	}
	return d
}

func (l Lane) failures(job Job) string {
	if job.MaxAttempts > 0 {
		return fmt.Sprintf("It has failed %d of %d tries.", l.Failures, job.MaxAttempts)
	}
	return fmt.Sprintf("It has failed %s.", Plural(l.Failures, "time"))
}

func (l Lane) nextTry(now time.Time) string {
	if l.DueAt == nil || !l.DueAt.After(now) {
		return ""
	}
	return " The next try is " + Relative(*l.DueAt, now) + "."
}

func (c Claim) replica() string { return cmp.Or(c.Replica, "an unnamed replica") }

// Unattended explains a job without Runners.
func (j Job) Unattended(now time.Time) Diagnosis {
	if j.StandingBy > 0 {
		return Diagnosis{
			Label: "All standing by", Trouble: true, See: Link{To: ToReplicas},
			Why:    "Every replica that has this job is standing by.",
			Advice: "The replicas' page says why. Change the write home or the rollout markers, or deploy a version that they allow.",
		}
	}
	d := Diagnosis{
		Label: "No replica", Trouble: true, See: Link{To: ToReplicas},
		Why:    fmt.Sprintf("No running replica has this job. The last was heard from %s.", Relative(j.SeenAt, now)),
		Advice: "Start the service.",
	}
	if j.Schedule != "" && !j.Paused {
		d.Advice += " If the job was removed on purpose, pause it."
		d.Changes = []Request{{Action: Pause, Subject: j.Name}}
	}
	return d
}
