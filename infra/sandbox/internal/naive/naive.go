// Package naive holds the UNSAFE variants: the code that people write in place
// of each safeguard. Every one wraps the engine's ports, so the engine has no
// switch that weakens it.
package naive

import (
	"context"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Store is the port that the lab's jobs commit through.
type Store = engine.Store[*postgres.Tx]

// Finish is how a job with an effect ends: it has a write to commit, and the effect to bring about.
type Finish func(ctx context.Context, run *engine.Run[*postgres.Tx], write func(*postgres.Tx) error, effect engine.Effect) error

// Ports is what one actor hands to the engine.
type Ports struct {
	Request  engine.Request
	Retrying bool // an earlier execution of the request seemed not to commit
	Leases   engine.Leases
	Store    Store
	Provider engine.Provider
	Finish   Finish
	LeaseTTL time.Duration
	Nonce    func() string // seeded, so that a replay draws the same values

	// Differs tells the lab whenever a variant does something that the real code would not have done.
	Differs func(scenario.Safeguard, Variant)
	// Skipped has the same reports for the checks that are left out. The lab makes them when it finds such a check false.
	Skipped map[engine.Check][]func()
	differs func() // Differs for the variant that is being applied
}

// Variant replaces one safeguard.
type Variant func(*Ports)

var variants = map[scenario.Safeguard]Variant{
	scenario.ResourceKey:       lockByJobName,
	scenario.Fence:             trustTheLease,
	scenario.Membership:        trustTheTenantList,
	scenario.Region:            trustTheLocalElection,
	scenario.Version:           trustAnyVersion,
	scenario.OperationID:       retryAsNewRequest,
	scenario.OrderedToken:      compareOwners,
	scenario.DatabaseDecides:   askRedisThenWrite,
	scenario.Claim:             fenceWithoutClaim,
	scenario.Healing:           trustTheCounter,
	scenario.ManualReview:      resendWhenInDoubt,
	scenario.EffectAfterCommit: chargeWhileWorking,
	scenario.OncePerTick:       forgetFinishedTicks,
	scenario.Settlement:        retryAsNewRun,
	scenario.Outbox:            chargeAfterCommit,
}

// Without swaps each of the safeguards for its naive variant, unless another variant overrides that.
func (p Ports) Without(safeguards []scenario.Safeguard) Ports {
	p.Skipped = map[engine.Check][]func(){}
	for _, safeguard := range safeguards {
		if safeguard.OverriddenBy(safeguards) != "" {
			continue
		}
		p.differs = func() { p.Differs(safeguard, variants[safeguard]) }
		variants[safeguard](&p)
	}
	return p
}
