package naive

import (
	"context"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// trustTheLease writes because it once won the lease. Tokens are stored, and never compared.
func trustTheLease(p *Ports) {
	p.skip(engine.CheckNewest, engine.CheckClaimant, engine.CheckFence)
}

// fenceWithoutClaim keeps the textbook rule alone: incoming > last accepted.
func fenceWithoutClaim(p *Ports) {
	p.skip(engine.CheckNewest, engine.CheckClaimant)
}

// trustTheTenantList believes what was true when the job was triggered.
func trustTheTenantList(p *Ports) {
	p.skip(engine.CheckMembership)
}

// trustTheLocalElection takes any region's leader for the only one.
func trustTheLocalElection(p *Ports) {
	p.skip(engine.CheckRegion)
}

// trustAnyVersion assumes that a deployment stops every old worker at once.
func trustAnyVersion(p *Ports) {
	p.skip(engine.CheckVersion, engine.CheckCheckpoint)
}

// forgetFinishedTicks assumes that a tick is over once its lease is released.
func forgetFinishedTicks(p *Ports) {
	p.skip(engine.CheckOnce)
}

// skip leaves checks out of every claim and commit.
func (p *Ports) skip(checks ...engine.Check) {
	p.Store = fewerChecks{p.Store, checks}
	for _, check := range checks {
		p.Skipped[check] = append(p.Skipped[check], p.differs)
	}
}

type fewerChecks struct {
	Store
	skipped []engine.Check
}

func (s fewerChecks) Claim(ctx context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	return s.Store.Claim(ctx, e, s.keep(checks))
}

func (s fewerChecks) Commit(ctx context.Context, c engine.Commit, checks []engine.Check, write func(*postgres.Tx) error) error {
	return s.Store.Commit(ctx, c, s.keep(checks), write)
}

func (s fewerChecks) keep(checks []engine.Check) []engine.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c engine.Check) bool { return slices.Contains(s.skipped, c) })
}
