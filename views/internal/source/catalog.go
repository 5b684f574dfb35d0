package source

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// The directories that excerpts come from.
const (
	engine     = "domain/engine"
	invariant  = "domain/invariant"
	labDir     = "domain/lab"
	handlers   = "handlers"
	enginetest = "infra/internal/enginetest"
	postgres   = "infra/internal/postgres"
	redislease = "infra/internal/redislease"
	webhook    = "infra/internal/webhook"
	sandbox    = "infra/sandbox"
	naive      = "infra/sandbox/internal/naive"
	provider   = "infra/sandbox/internal/provider"
)

// Part is an excerpt on the source page.
type Part struct {
	Ref
	Note string
}

func part(dir, symbol, note string) Part { return Part{Ref{dir, symbol}, note} }

// Component is one job of the system. Its first part is the one to read first.
type Component struct {
	ID, Title string
	Layer     lab.Layer
	Summary   string
	Kotlin    string // its counterpart in the bluetape4k lab
	Parts     []Part
}

// Components are in the order in which an execution meets them.
var Components = []Component{
	{"coordinator", "The coordinator", lab.Coordination,
		"Takes the leader lease, then the resource lease, claims, runs the job and lets go in reverse order.",
		"coordination/JobRunCoordinator.kt", []Part{
			part(engine, "Coordinator.execute", "One attempt, from start to end"),
			part(engine, "keeper.acquire", "Takes both leases, and starts renewing them"),
			part(engine, "Coordinator.claim", "The step before any read"),
			part(engine, "Coordinator.heal", "When the counter has fallen behind"),
			part(engine, "keeper.renew", "Keeps a lease alive, or cancels the job"),
			part(engine, "keeper.release", "Last taken, first freed"),
		}},
	{"leases", "Leases and tokens", lab.Coordination,
		"One Lua script grants the lease and counts up, so every holder has a token, and its successor a higher one.",
		"coordination/redis/RedisJobFencingLeaseAdapter.kt", []Part{
			part(redislease, "lua/acquire.lua", "The resource lease and its token"),
			part(redislease, "Leases.Take", "Its caller"),
			part(redislease, "lua/lead.lua", "The whole election"),
			part(redislease, "Leases.Acquire", "Both leases, in order"),
			part(redislease, "lua/renew.lua", "Extends a lease, if it is still the caller's"),
			part(redislease, "lua/release.lua", "Frees the leases that are still the caller's"),
			part(redislease, "lua/raise.lua", "Lifts the counter above PostgreSQL's floor"),
		}},
	{"authority", "The authority recheck", lab.Database,
		"Tenant, region, version and namespace epoch are read again inside the transaction. Each check is one SQL condition.",
		"execution/FencedJobExecutionService.kt", []Part{
			part(postgres, "rules[CheckMembership]", "The tenant is still a member"),
			part(postgres, "rules[CheckRegion]", "The worker's region is the write home"),
			part(postgres, "rules[CheckVersion]", "The worker's version may write"),
			part(postgres, "rules[CheckCheckpoint]", "The worker can read the checkpoint"),
			part(postgres, "rules[CheckEpoch]", "The namespace epoch has not moved since the claim"),
			part(engine, "Request.CommitChecks", "Which of them a commit must pass"),
			part(postgres, "requireSQL", "Turns a condition into a statement that raises"),
			part(postgres, "Authority.SetTenant", "One way in which an operator changes the answer"),
			part(postgres, "Authority.change", "Runs every such change"),
		}},
	{"commit", "The fenced commit", lab.Database,
		"The job's statements, the conditional update, the checkpoint, the execution and the outbox share one transaction.",
		"persistence/JobSafetyRepositories.kt", []Part{
			part(postgres, "Store.commit", "The whole transaction"),
			part(postgres, "fenceSQL", "Compares the token, and moves the fence"),
			part(postgres, "rules[CheckFence]", "The token is above the last accepted one"),
			part(postgres, "rules[CheckClaimant]", "The claim is still this worker's"),
			part(postgres, "rules[CheckOnce]", "The tick has not committed"),
			part(postgres, "committedSQL", "Marks the tick done, and records the execution"),
			part(postgres, "enqueueSQL", "Fills the outbox"),
			part(engine, "Run.settle", "After a COMMIT without a reply"),
			part(postgres, "Store.Claim", "The short transaction before the read"),
			part(postgres, "claimSQL", "Stores token and owner"),
			part(postgres, "rules[CheckNewest]", "The token is above the claimed one"),
		}},
	{"relay", "The outbox relay", lab.External,
		"Talks to the provider with no transaction open. An unclear answer is stored as unknown, and settled on a later attempt.",
		"effect/OutboxEffectWorker.kt", []Part{
			part(engine, "Relay.deliver", "Asks about an effect that is in doubt"),
			part(engine, "Relay.unfound", "Sends, or asks a person"),
			part(engine, "send", "What each reply means"),
			part(engine, "Effect.ID", "The operation id"),
			part(webhook, "Provider.Send", "The HTTP request"),
			part(postgres, "Outbox.Exchange", "Stores outcomes and reserves effects, in one transaction"),
			part(postgres, "reserveEffectsSQL", "Reserves the next due effect"),
			part(postgres, "finishEffectsSQL", "Stores a final outcome and its receipt"),
		}},
	{"lab", "The lab", lab.API,
		"Plays one script on the real engine in either mode, with the same result each time, and judges only what the servers recorded.",
		"scenario/JobSafetyScenarioService.kt", []Part{
			part(labDir, "Run.PlayNext", "One move, then a look at the servers"),
			part(sandbox, "actor.summarize", "The job that every scenario runs"),
			part(sandbox, "moveKinds", "When each move is possible, and what plays it"),
			part(sandbox, "actor.enqueueInCommit", "How the job asks for an effect"),
			part(sandbox, "world.freeze", "How a worker freezes"),
			part(sandbox, "world.dropCommitReply", "How the reply to a COMMIT is lost"),
			part(sandbox, "world.dropReply", "How the provider's reply is lost"),
			part(sandbox, "world.checkProgress", "How progress is checked"),
			part(sandbox, "world.crash", "How a worker dies"),
			part(sandbox, "world.expireLeases", "How a lease runs out"),
			part(sandbox, "world.loseRedis", "How Redis forgets"),
			part(sandbox, "world.expireEffects", "How a backoff passes"),
			part(provider, "Account.apply", "The provider, and its lost reply"),
			part(labDir, "Run.Judge", "The verdict"),
			part(invariant, "noStaleWrite", "One of the invariants"),
		}},
	{"naive", "The naive code", lab.API,
		"What the UNSAFE side runs in place of each safeguard. It wraps the engine from outside. Its calls to differs() are bookkeeping: they tell the lab when the naive code changed the outcome.",
		"scenario/JobSafetyScenarioService.kt", naiveParts()},
}

// naiveParts lists the naive side of Pairs, each symbol once.
func naiveParts() (all []Part) {
	for _, safeguard := range scenario.Safeguards() {
		for _, ref := range Pairs[safeguard].Naive {
			if !slices.ContainsFunc(all, func(p Part) bool { return p.Ref == ref }) {
				all = append(all, Part{ref, "In place of " + string(safeguard) + ": " + safeguard.Describe().Naive})
			}
		}
	}
	return all
}

// Proof is a test, and what it establishes.
type Proof struct {
	Ref
	Shows  string
	Kotlin string
}

// Proofs are the tests that carry the argument.
var Proofs = []Proof{
	{Ref{sandbox, "TestLeaseOverrunKeepsTheNewerResult"}, "The write under 41 is refused, and what 42 wrote stays.", "LeaseOverrunScenarioTest"},
	{Ref{postgres, "TestFenceAloneRefusesAnOlderTokenAndARepeatedBatch"}, "The token comparison alone, with every other check off, turns an older token away.", "FencedMutationPostgresIntegrationTest"},
	{Ref{postgres, "TestCommitIsAllOrNothing"}, "Data, checkpoint, execution and outbox land together or not at all.", "JobSafetyEndToEndIntegrationTest"},
	{Ref{enginetest, "TestUnknownOutcomeIsSettledByLookup"}, "A lost reply leads to a lookup under the same id, and no duplicate.", "NonFenceableEffectScenarioTest"},
	{Ref{handlers, "TestUnsafeNeedsProfileAndFlag"}, "The UNSAFE routes exist only with both the profile and the flag.", "UnsafeJobSafetyControllerConditionTest"},
}

// Pair is a safeguard's code, and the code that the lab puts in its place.
type Pair struct{ Safe, Naive []Ref }

// Pairs has an entry for each safeguard.
var Pairs = map[scenario.Safeguard]Pair{
	scenario.ResourceKey:       {in(engine, "Coordinator.resourceLease", "Request"), in(naive, "lockByJobName")},
	scenario.Fence:             {in(postgres, "fenceSQL", "rules[CheckFence]", "rules[CheckNewest]", "rules[CheckClaimant]"), in(naive, "trustTheLease", "Ports.skip")},
	scenario.Membership:        {in(postgres, "rules[CheckMembership]"), in(naive, "trustTheTenantList", "Ports.skip")},
	scenario.Region:            {in(postgres, "rules[CheckRegion]"), in(naive, "trustTheLocalElection", "Ports.skip")},
	scenario.Version:           {in(postgres, "rules[CheckVersion]", "rules[CheckCheckpoint]"), in(naive, "trustAnyVersion", "Ports.skip")},
	scenario.OperationID:       {in(engine, "Effect.ID", "Relay.deliver"), in(naive, "retryAsNewRequest", "newIDEachTime.Guarantees", "newIDEachTime.Send")},
	scenario.OrderedToken:      {in(redislease, "lua/acquire.lua"), in(naive, "compareOwners", "ownerAsToken.Acquire")},
	scenario.DatabaseDecides:   {in(postgres, "Store.commit"), in(naive, "askRedisThenWrite", "checkedInRedis.Commit")},
	scenario.Claim:             {in(postgres, "claimSQL", "rules[CheckNewest]", "rules[CheckClaimant]"), in(naive, "fenceWithoutClaim", "Ports.skip")},
	scenario.Healing:           {in(engine, "Coordinator.heal"), in(naive, "trustTheCounter", "neverRaised.Raise")},
	scenario.ManualReview:      {in(engine, "Relay.unfound", "Relay.repeatable"), in(naive, "resendWhenInDoubt", "assumedIdempotent.Guarantees")},
	scenario.EffectAfterCommit: {in(sandbox, "actor.enqueueInCommit"), in(naive, "chargeWhileWorking")},
	scenario.OncePerTick:       {in(postgres, "committedSQL", "rules[CheckOnce]"), in(naive, "forgetFinishedTicks", "Ports.skip")},
	scenario.Settlement:        {in(engine, "Run.settle"), in(naive, "retryAsNewRun", "neverAsks.Settle")},
	scenario.Outbox:            {in(sandbox, "actor.enqueueInCommit"), in(naive, "chargeAfterCommit")},
}

func in(dir string, symbols ...string) []Ref {
	refs := make([]Ref, len(symbols))
	for i, symbol := range symbols {
		refs[i] = Ref{dir, symbol}
	}
	return refs
}

// OfLayer is the code that stands for each layer on the architecture page.
var OfLayer = map[lab.Layer][]Ref{
	lab.API:          in("handlers/lab", "Routes.mayUnsafe", "Routes.RequireUnsafe"),
	lab.Coordination: in(redislease, "lua/acquire.lua"),
	lab.Database:     in(postgres, "Store.commit"),
	lab.External:     in(engine, "Relay.deliver"),
}
