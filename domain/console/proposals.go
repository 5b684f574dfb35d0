package console

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jobsafety/jobsafety/domain/input"
)

// maxName bounds the bytes of a tenant's or a region's name.
const maxName = 200

func (p *Proposal) forJob(ctx context.Context, r Reader) error {
	job, err := r.Job(ctx, p.Subject)
	if err != nil {
		return err
	}
	p.Seen = fmt.Sprint(job.Paused, job.PerTenant)
	switch {
	case p.Action == RunNow:
		return p.forRun(ctx, r, job)
	case p.Action == Pause && job.Paused:
		return ConflictError("the job is already paused")
	case p.Action == Pause:
		p.Question = fmt.Sprintf("Pause “%s”?", job.Name)
		p.Consequence = "No replica starts a tick of this job until it is resumed. An execution that has begun goes on, " +
			"its effects are still delivered, and the job can still be run on demand."
	case !job.Paused:
		return ConflictError("the job is not paused")
	default:
		p.Question = fmt.Sprintf("Resume “%s”?", job.Name)
		p.Consequence = "Replicas start its ticks again. Those that fell due during the pause count as missed: " +
			"by default the latest of them runs at once."
	}
	return nil
}

func (p *Proposal) forRun(ctx context.Context, r Reader, job Job) error {
	p.Question = fmt.Sprintf("Run “%s” now?", job.Name)
	p.Consequence = "A replica runs the job once, under a key of its own, even while it is paused. This is in addition to " +
		"its ticks, so its writes happen again. An effect whose key was enqueued before is not sent again."
	if job.Unattended(r.Scope().Now) {
		p.Warning = "No replica has reported this job lately. The run waits until one does."
	}
	switch {
	case p.Value == "" && job.LaneCount == 0:
		return ConflictError("the job runs per tenant, and no tenant is active")
	case p.Value == "" && job.PerTenant:
		p.Detail = fmt.Sprintf("for every active tenant (%d)", job.LaneCount)
		p.Seen += p.Detail
	case p.Value != "" && !job.PerTenant:
		return input.Error("this job does not run per tenant")
	default:
		lanes, err := r.Lanes(ctx, job.Name, p.Value)
		switch {
		case err != nil:
			return err
		case len(lanes.Items) == 0 || lanes.Items[0].Tenant != p.Value:
			return ConflictError("that tenant is not active")
		case lanes.Items[0].RequestedAt != nil:
			return ConflictError("a run has already been asked for, and has not ended")
		case p.Value != "":
			p.Detail = fmt.Sprintf("for tenant “%s”", p.Value)
		}
	}
	if p.Detail != "" {
		p.Question = fmt.Sprintf("Run “%s” now, %s?", job.Name, p.Detail)
	}
	return nil
}

func (p *Proposal) forEffect(ctx context.Context, r Reader) error {
	detail, err := r.Effect(ctx, p.Subject)
	if err != nil {
		return err
	}
	e, now := detail.Effect, r.Scope().Now
	if obstacle := e.Obstacle(p.Action, now); obstacle != "" {
		return ConflictError(obstacle)
	}
	p.Effect, p.Seen = e, fmt.Sprintf("%s %d %s", e.State, e.Attempts, e.Directive)
	p.Detail = fmt.Sprintf("“%s” at %s, which was %s", e.Key, e.Provider, e.State)

	switch p.Action {
	case LookUp:
		p.Question = fmt.Sprintf("Look “%s” up again?", e.Key)
		p.Consequence = "A replica asks the provider what became of it, and sends nothing. A definite answer closes the effect."
	case MarkApplied:
		p.Question = fmt.Sprintf("Mark “%s” as applied?", e.Key)
		p.Consequence = "A replica confirms the effect and runs its receipt callback, without calling the provider. This is final."
		p.Warning = "Check with the provider first. If it was not applied, it never will be."
	case Abandon:
		p.Question = fmt.Sprintf("Abandon “%s”?", e.Key)
		p.Consequence = "The effect is closed, and no receipt callback runs. Its key stays taken, so a rerun does not send it either. This is final."
		if e.FirstSentAt != nil {
			p.Warning = "The provider may have applied it. Abandoning it undoes nothing there."
		}
	default:
		p.forResend(e, now)
	}
	if detail.Blocks > 0 && (p.Action == MarkApplied || p.Action == Abandon) {
		p.Consequence += " It stops holding up the effects behind it."
	}
	if e.BlockedBy != "" && p.Action != Abandon {
		p.Consequence += " Nothing happens until the older effect with its ordering key is closed."
	}
	return nil
}

func (p *Proposal) forResend(e Effect, now time.Time) {
	p.Question = fmt.Sprintf("Resend “%s”?", e.Key)
	p.Consequence = "A replica sends it once more, under the same operation id."
	switch risk := e.DuplicateRisk(now); {
	case risk != "":
		p.Warning = "This could apply the effect twice: an earlier attempt may have been applied, and " + risk + "."
		p.Detail += "; warned that it could duplicate"
		p.Seen += " warned" // a page from before the window's end did not warn, so it cannot confirm
	case e.FirstSentAt == nil:
		p.Consequence += " No earlier attempt was applied, so this cannot duplicate it."
	default:
		p.Consequence += " The provider recognises that id until " + e.WindowEnd().UTC().Format(time.DateTime) +
			" UTC. Until then a resend cannot duplicate it. If no replica gets to it in time, it is not sent."
	}
}

func (p *Proposal) forTenant(ctx context.Context, r Reader) (err error) {
	p.Tenant, err = r.Tenant(ctx, p.Subject)
	if errors.Is(err, ErrNotFound) && p.Action == AddTenant {
		p.Tenant, err = Tenant{Name: p.Subject}, checkName("tenant", p.Subject)
	}
	p.Seen, p.Detail = strconv.FormatInt(p.Tenant.Revision, 10), fmt.Sprintf("revision %d", p.Tenant.Revision+1)
	switch {
	case err != nil:
		return err
	case p.Action == AddTenant && p.Tenant.Active:
		return ConflictError("the tenant is already active")
	case p.Action == AddTenant:
		p.Question = fmt.Sprintf("Add tenant “%s”?", p.Subject)
		p.Consequence = "Every job that runs per tenant begins to run for it. An execution from an earlier membership stays refused."
	case !p.Tenant.Active:
		return ConflictError("the tenant has already been removed")
	default:
		p.Question = fmt.Sprintf("Remove tenant “%s”?", p.Subject)
		p.Consequence = "No job starts for it, and its running executions are refused with STALE_MEMBERSHIP. " +
			"Effects that are already in the outbox are still delivered. It can be added again."
	}
	return nil
}

func (p *Proposal) forMarkers(ctx context.Context, r Reader) (err error) {
	if p.Markers, err = r.Markers(ctx); err != nil {
		return err
	}
	m := p.Markers
	p.Seen = fmt.Sprint(m.Epoch, m.RegionEpoch, m.MinWriter, m.CheckpointSchema)
	switch p.Action {
	case AdvanceEpoch:
		p.Subject, p.Detail = "namespace epoch", fmt.Sprintf("from %d to %d", m.Epoch, m.Epoch+1)
		p.Question = "Advance the namespace epoch " + p.Detail + "?"
		p.Consequence = "Every execution that is running in this namespace is refused at its commit, with STALE_NAMESPACE. " +
			"Executions that start later are not affected, and no fence is reset."
		p.Warning = "Work that has not committed is lost, and has to run again."
	case MoveHome:
		if p.Value == m.HomeRegion && p.Value != "" {
			return ConflictError("that region is already the write home")
		}
		p.Subject, p.Detail = "write home", fmt.Sprintf("to “%s”", p.Value)
		if m.HomeRegion != "" {
			p.Detail = fmt.Sprintf("from “%s” %s", m.HomeRegion, p.Detail)
		}
		p.Question = "Move the write home " + p.Detail + "?"
		p.Consequence = "Replicas that name another region are refused with WRONG_REGION, even in mid-run. Replicas that name no region are not checked."
		p.Warning = "Check the spelling. If no replica names exactly this region, none of those that name one can commit."
		return checkName("region", p.Value)
	default:
		return p.forRollout(m)
	}
	return nil
}

func (p *Proposal) forRollout(m Markers) error {
	version, err := strconv.ParseInt(p.Value, 10, 32)
	if err != nil {
		return input.Error("a version is a whole number below 2,147,483,648")
	}
	p.Version = int(version)
	current := m.CheckpointSchema
	p.Subject, p.Warning = "checkpoint schema", "A rollout marker never goes down again."
	p.Consequence = fmt.Sprintf("Writers of versions %d to %d may commit. An older writer cannot resume from a newer one's checkpoint.", m.MinWriter, version)
	if p.Action == RaiseMinWriter {
		current, p.Subject = m.MinWriter, "minimum writer"
		p.Consequence = fmt.Sprintf("Writers below version %d are refused with INCOMPATIBLE_VERSION, even in mid-run.", version)
		p.Warning += " Make sure that replicas of this version are running."
	}
	switch {
	case p.Version <= current:
		return ConflictError(fmt.Sprintf("the %s is %d, and can only go up", p.Subject, current))
	case p.Action == RaiseMinWriter && p.Version > m.CheckpointSchema:
		return ConflictError(fmt.Sprintf("the minimum writer may not pass the checkpoint schema, which is %d; raise that first", m.CheckpointSchema))
	}
	p.Detail = fmt.Sprintf("from %d to %d", current, version)
	p.Question = fmt.Sprintf("Raise the %s %s?", p.Subject, p.Detail)
	return nil
}

// checkName refuses what would look like another name on a page.
func checkName(kind, name string) error {
	if name == "" || len(name) > maxName || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return input.Error(fmt.Sprintf("a %s's name has 1 to %d bytes, with no control character and no space at either end", kind, maxName))
	}
	return nil
}
