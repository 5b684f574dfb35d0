package simulation_test

import (
	"flag"
	"regexp"
	"testing"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
	"github.com/jobsafety/jobsafety/infra/servertest/mutation"
)

var withoutRemedies = flag.Bool("without-remedies", false, "build the engine without each remedy in turn, and expect the simulation to fail")

// A remedy is taken out by one replacement in one file of the engine.
type remedy struct {
	name          string
	file          string
	with, without string
	breaks        model.Rule
}

var remedies = []remedy{
	{
		"a tenant's ticks count from its activation", "infra/internal/postgres/planner.go",
		"earlier(l.wantedFrom, now)", "now", model.OneOutcome,
	},
	{
		"a failing tick is retried until the next is due", "domain/engine/retry.go",
		"v.GiveUp || left <= 0", "true", model.NoLoss,
	},
	{
		"a key lasts as long as its writer was told", "infra/internal/postgres/prune.go",
		"AND keep_until < @trusted::timestamptz", "AND finished_at < @trusted::timestamptz - make_interval(secs => @keep_keys)", model.KeysKept,
	},
	{
		"a savepoint undoes Enqueue", "infra/internal/postgres/jobtx/savepoints.go",
		"tx.effects = slices.Delete(tx.effects, point.effects, len(tx.effects))", "", model.NoOtherEffect,
	},
	{
		"what held at the first send decides a resend", "domain/engine/relay.go",
		"!attempt.Elsewhere && attempt.Age >= 0 && attempt.Age+r.ClaimTTL < min(then.DeduplicatesFor, now.DeduplicatesFor)",
		"attempt.Age+r.ClaimTTL < now.DeduplicatesFor", model.EffectOnce,
	},
	{
		"an effect remembers that a callback must run", "infra/internal/postgres/enqueue.go",
		"route.OnReceipt, route.OnDeclined", "false, false", model.OneReceipt,
	},
	{
		"a renamed resource excludes its former name", "infra/internal/postgres/declare.go",
		"SET resource = NULL, revision = revision + 1", "SET resource = NULL", model.NoLostUpdate,
	},
	{
		"a replica that was away keeps its rank", "infra/internal/postgres/replica.go",
		"h.rank = rank", "_ = rank", model.OneOutcome,
	},
}

// Without the flag it only checks that each replacement still applies.
func TestTheSimulationFindsEachRemedyMissing(t *testing.T) {
	for _, r := range remedies {
		t.Run(r.name, func(t *testing.T) {
			removal := mutation.Mutation{File: r.file, Old: r.with, New: r.without}
			if removal.Check(t); !*withoutRemedies {
				return
			}
			output := removal.GoTest(t, "-timeout", "0", "-run", "ThroughItsLife", "./infra/internal/simulation", "-lives", "20", "-shorten", "0")
			found := regexp.MustCompile(`(?s)(seed \d+) failed.*?(broken: ` + regexp.QuoteMeta(string(r.breaks)) + `[^\n]*)`).FindStringSubmatch(output)
			if found == nil {
				t.Fatalf("no life broke the rule that %s:\n%.3000s", r.breaks, output)
			}
			t.Logf("%s: %s", found[1], found[2])
		})
	}
}
