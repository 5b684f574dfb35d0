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
	Note   string
	Events []lab.EventKind // a step with one of these links here
}

func part(dir, symbol, note string, events ...lab.EventKind) Part {
	return Part{Ref{dir, symbol}, note, events}
}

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
			part(engine, "Coordinator.Execute", "One attempt, from start to end"),
			part(engine, "keeper.acquire", "Takes both leases, and starts renewing them"),
			part(engine, "Coordinator.claim", "The step before any read"),
			part(engine, "Coordinator.heal", "When the counter has fallen behind"),
			part(engine, "keeper.renew", "Keeps a lease alive, or cancels the job", lab.CheckLeaseEvent),
			part(engine, "keeper.release", "Last taken, first freed", lab.ReleaseEvent),
		}},
	{"leases", "Leases and tokens", lab.Coordination,
		"One Lua script grants the lease and counts up, so every holder has a token, and its successor a higher one.",
		"coordination/redis/RedisJobFencingLeaseAdapter.kt", []Part{
			part(redislease, "lua/acquire.lua", "The resource lease and its token", lab.AcquireEvent),
			part(redislease, "Leases.Take", "Its caller"),
			part(redislease, "lua/lead.lua", "The whole election", lab.LeadEvent),
			part(redislease, "Leases.Acquire", "Both leases, in order"),
			part(redislease, "lua/raise.lua", "Lifts the counter above PostgreSQL's floor", lab.RaiseEvent),
		}},
	{"authority", "The authority recheck", lab.Database,
		"Tenant, region, version and namespace epoch are read again inside the transaction. Each check is one SQL condition.",
		"execution/FencedJobExecutionService.kt", []Part{
			part(postgres, "rules", "Every condition that can refuse a worker"),
			part(engine, "Request.CommitChecks", "Which of them a commit must pass"),
			part(postgres, "requireSQL", "Turns a condition into a statement that raises"),
			part(postgres, "Authority.SetTenant", "One way in which an operator changes the answer"),
			part(postgres, "Authority.change", "Runs every such change", lab.AuthorityEvent),
		}},
	{"commit", "The fenced commit", lab.Database,
		"The job's statements, the conditional update, the checkpoint, the execution and the outbox share one transaction.",
		"persistence/JobSafetyRepositories.kt", []Part{
			part(postgres, "Store.commit", "The whole transaction", lab.CommitEvent),
			part(postgres, "fenceSQL", "Moves the fence"),
			part(postgres, "checkedSQL", "Fills in its conditions"),
			part(postgres, "checkpointSQL", "Marks the tick done"),
			part(postgres, "committedSQL", "Records the execution"),
			part(postgres, "enqueueSQL", "Fills the outbox"),
			part(engine, "Run.settle", "After a COMMIT without a reply", lab.SettleEvent),
			part(postgres, "Store.Claim", "The short transaction before the read", lab.ClaimEvent),
			part(postgres, "claimSQL", "Stores token and owner"),
		}},
	{"relay", "The outbox relay", lab.External,
		"Talks to the provider with no transaction open. An unclear answer is stored as unknown, and settled on a later attempt.",
		"effect/OutboxEffectWorker.kt", []Part{
			part(engine, "Relay.deliver", "Send, look up, or ask a person", lab.LookUpEvent),
			part(engine, "send", "What each reply means", lab.SendEvent),
			part(engine, "Effect.ID", "The operation id"),
			part(webhook, "Provider.Send", "The HTTP request"),
			part(postgres, "claimEffectSQL", "Reserves the next due effect", lab.ClaimEffectEvent),
			part(postgres, "Store.CompleteEffect", "Stores the outcome and the receipt", lab.CompleteEffectEvent),
		}},
	{"lab", "The lab", lab.API,
		"Plays one script on the real engine in either mode, with the same result each time, and judges only what the servers recorded.",
		"scenario/JobSafetyScenarioService.kt", []Part{
			part(labDir, "Run.PlayNext", "One move, then a look at the servers"),
			part(sandbox, "world.play", "What each move does"),
			part(sandbox, "actor.summarize", "The job that every scenario runs", lab.ReadEvent),
			part(sandbox, "actor.pause", "How a worker freezes", lab.FreezeEvent),
			part(sandbox, "actor.crash", "How a worker dies", lab.CrashEvent),
			part(sandbox, "pausedStore.Commit", "How the reply to a COMMIT is lost", lab.DropCommitReplyEvent),
			part(sandbox, "world.expireLeases", "How a lease runs out", lab.ExpireEvent),
			part(sandbox, "world.loseRedis", "How Redis forgets", lab.LoseCounterEvent),
			part(sandbox, "world.expireEffects", "How a backoff passes", lab.ExpireEffectsEvent),
			part(provider, "Account.apply", "The provider, and its lost reply", lab.ApplyEvent, lab.DropReplyEvent),
			part(labDir, "Run.Judge", "The verdict"),
			part(invariant, "noStaleWrite", "One of the invariants"),
		}},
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
	{Ref{postgres, "TestCommitRefusesAStaleToken"}, "PostgreSQL alone turns an overtaken token away.", "FencedMutationPostgresIntegrationTest"},
	{Ref{postgres, "TestCommitIsAllOrNothing"}, "Data, checkpoint, execution and outbox land together or not at all.", "JobSafetyEndToEndIntegrationTest"},
	{Ref{enginetest, "TestUnknownOutcomeIsSettledByLookup"}, "A lost reply leads to a lookup under the same id, and no duplicate.", "NonFenceableEffectScenarioTest"},
	{Ref{handlers, "TestUnsafeNeedsProfileAndFlag"}, "The UNSAFE routes exist only with both keys turned.", "UnsafeJobSafetyControllerConditionTest"},
}

// Pair is a safeguard's code, and the code that the lab puts in its place.
type Pair struct{ Safe, Naive []Ref }

// Pairs has an entry for each safeguard.
var Pairs = map[scenario.Safeguard]Pair{
	scenario.ResourceKey:       {in(engine, "Coordinator.resourceLease", "Request"), in(naive, "lockByJobName")},
	scenario.Fence:             {in(postgres, "rules[CheckFence]", "rules[CheckNewest]", "rules[CheckClaimant]"), in(naive, "trustTheLease", "Ports.skip")},
	scenario.Membership:        {in(postgres, "rules[CheckMembership]"), in(naive, "trustTheTenantList", "Ports.skip")},
	scenario.Region:            {in(postgres, "rules[CheckRegion]"), in(naive, "trustTheLocalElection", "Ports.skip")},
	scenario.Version:           {in(postgres, "rules[CheckVersion]", "rules[CheckCheckpoint]"), in(naive, "trustAnyVersion", "Ports.skip")},
	scenario.OperationID:       {in(engine, "Effect.ID", "Relay.deliver"), in(naive, "retryAsNewRequest", "newIDEachTime.Guarantees", "newIDEachTime.Send")},
	scenario.OrderedToken:      {in(redislease, "lua/acquire.lua"), in(naive, "compareOwners", "ownerAsToken.Acquire")},
	scenario.DatabaseDecides:   {in(postgres, "Store.commit"), in(naive, "askRedisThenWrite", "checkedInRedis.Commit")},
	scenario.Claim:             {in(postgres, "claimSQL", "rules[CheckNewest]", "rules[CheckClaimant]"), in(naive, "fenceWithoutClaim", "Ports.skip")},
	scenario.Healing:           {in(engine, "Coordinator.heal"), in(naive, "trustTheCounter", "neverRaised.Raise")},
	scenario.ManualReview:      {in(engine, "Relay.deliver"), in(naive, "resendWhenInDoubt", "assumedIdempotent.Guarantees")},
	scenario.EffectAfterCommit: {in(sandbox, "actor.enqueueInCommit"), in(naive, "chargeWhileWorking")},
	scenario.OncePerTick:       {in(postgres, "checkpointSQL", "rules[CheckOnce]"), in(naive, "forgetFinishedTicks", "Ports.skip")},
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

// Behind lists the code that produced events, each part once, in the order in which it ran.
func Behind(events []lab.Event) []Ref {
	var refs []Ref
	for _, event := range events {
		for _, component := range Components {
			for _, p := range component.Parts {
				if slices.Contains(p.Events, event.Kind) && !slices.Contains(refs, p.Ref) {
					refs = append(refs, p.Ref)
				}
			}
		}
	}
	return refs
}
