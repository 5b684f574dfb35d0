package console

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/jobsafety/jobsafety/domain/input"
)

// maxName bounds the bytes of a tenant's or a region's name.
const maxName = 200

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

func (p *Proposal) forMarkers(ctx context.Context, r Reader) error {
	fleet, err := r.Fleet(ctx)
	if err != nil {
		return err
	}
	m := fleet.Markers
	p.Markers = m
	p.Seen = fmt.Sprint(m.Epoch, m.RegionEpoch, m.MinWriter, m.CheckpointSchema)
	switch p.Action {
	case AdvanceEpoch:
		p.Subject, p.Detail = "namespace epoch", fmt.Sprintf("from %d to %d", m.Epoch, m.Epoch+1)
		p.Question = "Advance the namespace epoch " + p.Detail + "?"
		p.Consequence = "Every execution that is running in this namespace is refused at its commit, with STALE_NAMESPACE. " +
			"Executions that start later are not affected, and no fence is reset."
		p.Warning = "Work that has not committed is lost, and has to run again."
	case MoveHome:
		p.Subject, p.Detail = "write home", fmt.Sprintf("to “%s”", p.Value)
		if p.Value == m.HomeRegion && p.Value != "" {
			return ConflictError("that region is already the write home")
		}
		if m.HomeRegion != "" {
			p.Detail = fmt.Sprintf("from “%s” %s", m.HomeRegion, p.Detail)
		}
		p.Question = "Move the write home " + p.Detail + "?"
		p.Consequence = "Replicas that name another region are refused with WRONG_REGION, even in mid-run. Replicas that name no region are not checked."
		m.HomeRegion = p.Value
		p.forFleet(fleet, m, "region", func(r Replica) bool { return r.Region == "" })
		return checkName("region", p.Value)
	default:
		return p.forRollout(fleet)
	}
	return nil
}

func (p *Proposal) forRollout(fleet Fleet) error {
	m := fleet.Markers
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
		p.Consequence = fmt.Sprintf("Replicas whose Version is below %d are refused with INCOMPATIBLE_VERSION, even in mid-run. "+
			"Replicas without a Version are never refused.", version)
		m.MinWriter = p.Version
	} else {
		m.CheckpointSchema = p.Version
	}
	switch {
	case p.Version <= current:
		return ConflictError(fmt.Sprintf("the %s is %d, and can only go up", p.Subject, current))
	case p.Action == RaiseMinWriter && p.Version > m.CheckpointSchema:
		return ConflictError(fmt.Sprintf("the minimum writer may not pass the checkpoint schema, which is %d; raise that first", m.CheckpointSchema))
	}
	p.Detail = fmt.Sprintf("from %d to %d", current, version)
	p.Question = fmt.Sprintf("Raise the %s %s?", p.Subject, p.Detail)
	p.forFleet(fleet, m, "Version", func(r Replica) bool { return p.Action == RaiseMinWriter && r.Version == 0 })
	return nil
}

// forFleet says what new markers would do to the replicas that are running. Some lack the setting that is checked.
func (p *Proposal) forFleet(fleet Fleet, after Markers, setting string, lacks func(Replica) bool) {
	fleet.Markers = after
	running, standingBy := fleet.Running(), fleet.StandingBy()
	p.Consequence += fmt.Sprintf(" Of the replicas that are up now, %d would run jobs and %d would stand by.", running, standingBy)
	if running == 0 && standingBy > 0 {
		p.warn("No replica would be left to run a job.")
	}
	if unchecked := fleet.count(func(r Replica) bool { return r.Alive && lacks(r) }); unchecked > 0 {
		p.warn(fmt.Sprintf("This does not stop %s without a %s.", Plural(unchecked, "replica"), setting))
	}
}

// checkName refuses what would look like another name on a page.
func checkName(kind, name string) error {
	if name == "" || len(name) > maxName || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return input.Error(fmt.Sprintf("a %s's name has 1 to %d bytes, with no control character and no space at either end", kind, maxName))
	}
	return nil
}
