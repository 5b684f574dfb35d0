package sandbox

import (
	"context"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/traffic"
)

// pausedStore parks an actor before its claim and its commit, and records the answers.
type pausedStore struct {
	*actor
	real *postgres.Store
}

func (p pausedStore) Claim(_ context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	point := scenario.Leased
	if p.raised {
		point = scenario.Raised
	}
	if err := p.pause(point); err != nil {
		return engine.Claim{}, err
	}
	if err := p.compare(lab.ClaimEvent, e, e.ClaimChecks(), checks); err != nil {
		return engine.Claim{}, err
	}
	claim, err := p.real.Claim(p.life, e, checks)
	return claim, p.record(lab.Event{Kind: lab.ClaimEvent, Token: e.Token, Epoch: claim.Epoch}, err)
}

func (p pausedStore) Commit(_ context.Context, c engine.Commit, checks []engine.Check, write func(*postgres.Tx) error) error {
	if err := p.pause(scenario.Read); err != nil {
		return err
	}
	if err := p.compare(lab.CommitEvent, c.Execution, c.CommitChecks(), checks); err != nil {
		return err
	}
	err := p.real.Commit(p.life, c, checks, write)
	p.landed = err == nil
	event := p.commit
	event.Kind, event.Token = lab.CommitEvent, c.Token
	if p.landed && p.world.dropsCommitReply { // the engine gets what a broken connection would give it
		p.world.dropsCommitReply, event.Missed, err = false, true, engine.ErrStoreUnavailable
		traffic.Annotate(p.life, "withheld from the worker")
	}
	return p.record(event, err)
}

// compare has PostgreSQL evaluate all checks, also those that a naive variant left out.
// Nothing else moves in the world, so the transaction that follows meets the same values.
func (p pausedStore) compare(during lab.EventKind, e engine.Execution, all, enforced []engine.Check) error {
	if p.world.Brief {
		return nil
	}
	comparisons, err := p.real.Compare(traffic.With(p.life, nil), e, all)
	if err != nil {
		return p.check(err)
	}
	for _, c := range comparisons {
		p.world.evidence.Comparisons = append(p.world.evidence.Comparisons, lab.Comparison{
			During: during, Check: c.Check, Values: c.Values, Holds: c.Holds, Enforced: slices.Contains(enforced, c.Check),
		})
		if !c.Holds {
			for _, differs := range p.skipped[c.Check] {
				differs()
			}
		}
	}
	return nil
}

func (p pausedStore) Floor(_ context.Context, resource string) (engine.Token, error) {
	floor, err := p.real.Floor(p.life, resource)
	if err == nil {
		traffic.Annotate(p.life, scenario.TokenText(floor))
		p.memory += " floor " + scenario.TokenText(floor)
	}
	return floor, p.check(err)
}

func (p pausedStore) Settle(_ context.Context, e engine.Execution) (engine.Settlement, error) {
	if err := p.life.Err(); err != nil {
		return engine.Settlement{}, err
	}
	settled, err := p.real.Settle(p.life, e)
	return settled, p.record(lab.Event{Kind: lab.SettleEvent, Missed: settled.Batches == 0}, err)
}

func (p pausedStore) Record(_ context.Context, e engine.Execution) error {
	if err := p.life.Err(); err != nil {
		return err
	}
	return p.check(p.real.Record(p.life, e))
}
