// Package naive holds the UNSAFE variants: the code that people write in place
// of each safeguard. Every one wraps the engine's ports, so the engine has no
// switch that weakens it.
package naive

import (
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Store is the port that the lab's jobs commit through.
type Store = engine.Store[*postgres.Tx]

// Ports is what one actor hands to the engine.
type Ports struct {
	Request  engine.Request
	Leases   engine.Leases
	Store    Store
	Provider engine.Provider
	LeaseTTL time.Duration
	Nonce    func() string // seeded, so that a replay draws the same values
}

var variants = map[lab.Safeguard]func(*Ports){
	lab.ResourceKey:     lockByJobName,
	lab.Fence:           trustTheLease,
	lab.Membership:      trustTheTenantList,
	lab.Region:          trustTheLocalElection,
	lab.Version:         trustAnyVersion,
	lab.OperationID:     retryAsNewRequest,
	lab.OrderedToken:    compareOwners,
	lab.DatabaseDecides: askRedisThenWrite,
	lab.Claim:           fenceWithoutClaim,
	lab.Healing:         trustTheCounter,
	lab.ManualReview:    resendWhenInDoubt,
}

// Without swaps each of the safeguards for its naive variant.
func (p Ports) Without(safeguards []lab.Safeguard) Ports {
	for _, safeguard := range safeguards {
		variants[safeguard](&p)
	}
	return p
}
