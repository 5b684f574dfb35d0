package reading

import (
	"flag"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/infra/servertest/mutation"
	"github.com/jobsafety/jobsafety/views/internal/source"
)

var withoutSafeguards = flag.Bool("without-safeguards", false, "build the project without each safeguard in turn, and expect its proof to fail")

// A proof is a test behind something that a page says, and a change that would make that false.
type proof struct {
	says           string
	dir, test      string
	file, old, new string
}

const (
	storeDir, enginetestDir = "infra/internal/postgres", "infra/internal/enginetest"

	rulesFile, relayFile, gateFile = storeDir + "/rules.go", "domain/engine/relay.go", "domain/gate/gate.go"

	tokenComparison = "(@token, @batch) > (r.fence, r.fence_batch)"
	alwaysTrue      = "(" + tokenComparison + ") IS NOT NULL"
)

// These are the proofs of section 05, and those of the claims that no scenario shows.
var proofs = []proof{
	{
		"The write under 41 is refused", "infra/sandbox", "TestLeaseOverrunKeepsTheNewerResult",
		rulesFile, tokenComparison, alwaysTrue,
	},
	{
		"The token comparison alone", storeDir, "TestFenceAloneRefusesAnOlderTokenAndARepeatedBatch",
		rulesFile, tokenComparison, alwaysTrue,
	},
	{
		"refused transaction leaves nothing behind", storeDir, "TestCommitIsAllOrNothing",
		storeDir + "/commit.go", "b.enqueue(", `b.add("COMMIT"); b.enqueue(`,
	},
	{
		"A lost reply leads to a lookup", enginetestDir, "TestUnknownOutcomeIsSettledByLookup",
		relayFile, "(attempt.InDoubt || attempt.AskFirst) &&", "false &&",
	},
	{
		"without both a profile and a flag", "handlers", "TestUnsafeNeedsProfileAndFlag",
		gateFile, "!g.UnsafeEnabled", "false",
	},
	{
		"without both a profile and a flag", "handlers", "TestUnsafeNeedsProfileAndFlag",
		gateFile, "!slices.Contains(g.Profiles, ProfileLabUnsafe)", "false",
	},
	{
		"Signs the caller in", "handlers", "TestEveryRouteUnderEveryGateAndRole",
		"handlers/access.go", "role := a.roleOf(name, password);", "role := max(a.roleOf(name, password), layout.Viewer);",
	},
	{
		"each run a namespace of its own", "handlers", "TestVisitorsOfOneLinkHaveTheirOwnWorkers",
		"infra/sandbox/world.go", "rand.Text()[:12]", `rand.Text()[:0] + "shared"`,
	},
	{
		"assumes that it may have been sent", storeDir, "TestExpiredEffectClaimIsInDoubt",
		storeDir + "/outbox.go", "next.first_sent_at IS NOT NULL", "next.first_sent_at IS NOT NULL AND next.claimed_at IS NULL",
	},
	{
		"No late report can change that", storeDir, "TestSlowRelayCannotOverwriteALaterAttempt",
		storeDir + "/outbox_reports.go", "q.attempts = r.attempt AND coalesce(q.claimed_at, r.started_at) = r.started_at", "true",
	},
	{
		"while the provider would recognise the id", enginetestDir, "TestNothingIsResentAtTheEndOfTheWindow",
		relayFile, "attempt.Age+r.ClaimTTL <", "attempt.Age <",
	},
	{
		"A resend could duplicate it", enginetestDir, "TestRelayDecisions",
		relayFile, "case !r.repeatable(attempt):", "case false:",
	},
	{
		"print them for your own tool", "infra/internal/upgradetest", "TestThePrintedSQLUnderPsql",
		"migrations/script.sql.tmpl", "INSERT INTO {{$table}} (version, dirty) VALUES ({{.Version}}, false);", "",
	},
	{
		"a standby that lags can lose commits", "infra/internal/topologytest", "TestABatchDoesNotCommitOnTopOfOneThatAFailoverLost",
		storeDir + "/providers.go", "(epoch + abs(jobsafety.timeline() - timeline))", "epoch",
	},
}

func TestEveryProofOfTheSourcePageIsListed(t *testing.T) {
	for _, shown := range source.Proofs {
		if !slices.ContainsFunc(proofs, func(p proof) bool { return p.dir == shown.Dir && p.test == shown.Symbol }) {
			t.Errorf("no change is listed that would fail %s", shown.Ref)
		}
	}
}

// Without the flag it only checks that each claim, test and safeguard is still there.
func TestEachProofFailsWithoutItsSafeguard(t *testing.T) {
	site := siteUnder(t, gate.ProfileLab)
	prose := renderedDOM(t, templ.Join(Architecture(site).Body, SourceMapping(site).Body, Boundaries(site).Body)).Text()
	for _, p := range proofs {
		t.Run(p.says, func(t *testing.T) {
			if !strings.Contains(prose, p.says) {
				t.Error("no page says this")
			}
			if exec.CommandContext(t.Context(), "grep", "-rq", "--include=*_test.go", "^func "+p.test+"(", "../../"+p.dir).Run() != nil {
				t.Errorf("%s is gone from %s", p.test, p.dir)
			}
			removal := mutation.Mutation{File: p.file, Old: p.old, New: p.new}
			if removal.Check(t); !*withoutSafeguards {
				return
			}
			args := []string{"-count=1", "-failfast", "-run", "^" + p.test + "$", "./" + p.dir}
			unchanged := mutation.Mutation{File: p.file, Old: p.old, New: p.old}
			if output := unchanged.GoTest(t, args...); !strings.Contains("\n"+output, "\nok ") {
				t.Fatalf("%s fails with its safeguard too:\n%.3000s", p.test, output)
			}
			output := removal.GoTest(t, args...)
			_, failure, failed := strings.Cut(output, "--- FAIL: "+p.test)
			if !failed {
				t.Fatalf("%s did not fail:\n%.3000s", p.test, output)
			}
			t.Logf("%s%.400s", p.test, failure)
		})
	}
}
