package handlers_test

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// claims are what the reading pages say beside a link to a scenario, and what that scenario must then show on each side.
var claims = []struct{ page, says, scenario, safe, unsafe string }{
	{"/", "My job ran twice", "DUPLICATE_TICK", "ALREADY_DONE", "Once per tick"},
	{"/", "An old result overwrote a new one", "LEASE_OVERRUN", "STALE_FENCE", "No stale write"},
	{"/", "A customer was charged twice", "NON_FENCEABLE_EFFECT", "look up", "Effect once"},
	{"/", "A run went missing", "DUAL_WRITE", "CONFIRMED", "Effect once"},

	{"/problem", "the lease has no way to refuse", "LEASE_OVERRUN", "STALE_FENCE", "41 accepted"},
	{"/problem", "each get their own lock", "CROSS_JOB_COLLISION", "FENCE_CONTENDED", "No stale write"},
	{"/problem", "a blind retry makes it act again", "NON_FENCEABLE_EFFECT", "look up", "Effect once"},
	{"/problem", "A way to stop a former holder", "REDIS_DECIDES_COMMIT", "STALE_FENCE", "No stale write"},
	{"/problem", "Proof that the quiet worker is dead", "LEASE_OVERRUN", "41 refused", "41 accepted"},
	{"/problem", "stopping that takes a claim", "STALE_READ", "STALE_FENCE", "No stale write"},
	{"/problem", "a provider that ignores the id", "BLIND_PROVIDER", "MANUAL_REVIEW", "Effect once"},
	{"/problem", "Knowledge of what the provider did", "NON_FENCEABLE_EFFECT", "UNKNOWN", "UNKNOWN"},

	{"/design", "comparing owners is a coin toss", "OWNER_TOKEN_AS_FENCE", "STALE_FENCE", "VIOLATED"},
	{"/design", "between the answer and the write", "REDIS_DECIDES_COMMIT", "STALE_FENCE", "No stale write"},
	{"/design", "it now applies two", "NON_FENCEABLE_EFFECT", "look up", "Effect once"},
	{"/design", "only the current claimant can commit", "STALE_READ", "STALE_FENCE", "No stale write"},

	{"/architecture", "does not keep them from running it in turn", "DUPLICATE_TICK", "both leases", "Once per tick"},
	{"/architecture", "different jobs take turns", "CROSS_JOB_COLLISION", "FENCE_CONTENDED", "No stale write"},
	{"/architecture", "Issues the next fencing token", "OWNER_TOKEN_AS_FENCE", "token 42", "VIOLATED"},
	{"/architecture", "Records the claim before the job reads", "STALE_READ", "claim 42, read", "No stale write"},
	{"/architecture", "as they are at the commit", "DYNAMIC_TENANT", "STALE_MEMBERSHIP", "Current authority"},
	{"/architecture", "refuses the whole transaction", "LEASE_OVERRUN", "41 refused", "No stale write"},
	{"/architecture", "it cannot commit again", "DUPLICATE_TICK", "ALREADY_DONE", "Once per tick"},
	{"/architecture", "the outbox in one transaction", "DUAL_WRITE", "CONFIRMED", "Effect once"},
	{"/architecture", "Calls the provider after the commit", "EFFECT_IN_WORK", "CONFIRMED", "Effect once"},
	{"/architecture", "Looks up an unknown outcome", "NON_FENCEABLE_EFFECT", "look up", "Effect once"},
	{"/architecture", "Hands an effect to a person", "BLIND_PROVIDER", "MANUAL_REVIEW", "Effect once"},

	{"/boundaries", "the whole transaction is undone", "LEASE_OVERRUN", "41 refused", "No stale write"},
	{"/boundaries", "whose view of them is out of date", "DYNAMIC_TENANT", "STALE_MEMBERSHIP", "Current authority"},
	{"/boundaries", "whose view of them is out of date", "REGION_PARTITION", "WRONG_REGION", "Current authority"},
	{"/boundaries", "whose view of them is out of date", "MIXED_VERSION_ROLLOUT", "INCOMPATIBLE_VERSION", "Current authority"},
	{"/boundaries", "and stores the receipt", "NON_FENCEABLE_EFFECT", "CONFIRMED", "Effect once"},
	{"/boundaries", "a person has to check it", "BLIND_PROVIDER", "MANUAL_REVIEW", "Effect once"},
	{"/boundaries", "lifts the counter above the highest token", "COUNTER_LOSS", "STALE_NAMESPACE", "No lock-out"},
	{"/boundaries", "until you raise the minimum writer", "MIXED_VERSION_ROLLOUT", "INCOMPATIBLE_VERSION", "Current authority"},
	{"/boundaries", "lands no matter who makes it", "EFFECT_IN_WORK", "STALE_FENCE", "Effect once"},
	{"/boundaries", "a refused one may start over", "STALE_READ", "STALE_FENCE", "No stale write"},
}

func TestEachClaimOfTheReadingPagesIsShownByItsRun(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	shown := map[string]reply{}
	for _, s := range must(scenario.BuiltIn())(t) {
		shown[s.Name] = v.get("/unsafe/flow/" + s.Name + "?step=" + strconv.Itoa(len(s.Moves))).expect(http.StatusOK)
	}
	for _, page := range []string{"/", "/problem", "/design", "/architecture", "/boundaries"} {
		for _, link := range v.get(page).find("a.run-it").EachIter() {
			name := strings.TrimPrefix(link.AttrOr("href", ""), "/unsafe/flow/")
			beside := strings.Join(strings.Fields(link.Closest("li, .point, .stack").Text()), " ")
			listed := false
			for _, c := range claims {
				if c.page == page && c.scenario == name && strings.Contains(beside, c.says) {
					listed = true
					shown[name].expectText("#safe", c.safe, "✓ HELD").expectText("#unsafe, #unsafe-evidence .violation", c.unsafe)
				}
			}
			if !listed {
				t.Errorf("%s offers %s for a claim that this test does not list: %s", page, name, beside)
			}
		}
	}

	for _, entry := range v.get("/glossary").find(".glossary > div:has(a.run-it)").EachIter() {
		if code := entry.Find("dt").Text(); code == strings.ToUpper(code) { // a reason code
			shown[strings.TrimPrefix(entry.Find("a.run-it").AttrOr("href", ""), "/unsafe/flow/")].expectText("#safe", code)
		}
	}

	expired := must(url.Parse(v.get("/boundaries").attribute(`a[href*="moves="]`, "href")))(t)
	run := v.get(expired.String()).expectText("#safe", "expires", "41 accepted", "held").expectText("h1", "Free play")
	if strings.Contains(run.text(".stepper-head"), "takes over") {
		t.Error("a run in which B never moves is headed by the script's story")
	}
}
