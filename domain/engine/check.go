package engine

// Check is one condition that PostgreSQL evaluates inside a claim or a commit.
type Check string

// The checks. A store evaluates exactly those that it is handed.
const (
	CheckFence      Check = "fence"      // (token, batch) is above the last accepted
	CheckNewest     Check = "newest"     // the token is above the claimed one
	CheckClaimant   Check = "claimant"   // token and owner are the claimed ones
	CheckOnce       Check = "once"       // the key has not committed
	CheckMembership Check = "membership" // the tenant is active, at the same revision
	CheckRegion     Check = "region"     // the region is the write home, at the same epoch
	CheckVersion    Check = "version"    // the rollout markers allow the writer
	CheckCheckpoint Check = "checkpoint" // the writer can read the checkpoint that it resumes
	CheckEpoch      Check = "epoch"      // the namespace epoch is the one read at the claim
	CheckDeclared   Check = "declared"   // no release has declared another resource for the job since the claim
)

// ClaimChecks lists what a claim for r must pass.
func (r Request) ClaimChecks() []Check {
	checks := append([]Check{CheckNewest, CheckOnce}, r.authorityChecks()...)
	if r.Version != 0 {
		checks = append(checks, CheckCheckpoint)
	}
	return checks
}

// CommitChecks lists what a commit for r must pass.
func (r Request) CommitChecks() []Check {
	checks := append([]Check{CheckFence, CheckClaimant, CheckOnce, CheckEpoch}, r.authorityChecks()...)
	if r.Declared != "" {
		checks = append(checks, CheckDeclared)
	}
	return checks
}

func (a Authority) authorityChecks() []Check {
	var checks []Check
	if a.Tenant != "" {
		checks = append(checks, CheckMembership)
	}
	if a.Region != "" {
		checks = append(checks, CheckRegion)
	}
	if a.Version != 0 {
		checks = append(checks, CheckVersion)
	}
	return checks
}
