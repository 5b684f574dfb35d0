package simulation_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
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
		"AND keep_until < now()", "AND finished_at < now() - make_interval(secs => @keep_keys)", model.KeysKept,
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
			file, err := filepath.Abs(filepath.Join("../../..", r.file))
			check(t, err)
			source, err := os.ReadFile(file)
			check(t, err)
			if n := strings.Count(string(source), r.with); n != 1 {
				t.Fatalf("%s has %q %d times; say here how to take the remedy out now", r.file, r.with, n)
			}
			if *withoutRemedies {
				expectFailure(t, r.breaks, file, strings.Replace(string(source), r.with, r.without, 1))
			}
		})
	}
}

// expectFailure runs the simulation with source in place of a file, which stays as it is.
func expectFailure(t *testing.T, rule model.Rule, file, source string) {
	patched, overlay := filepath.Join(t.TempDir(), "patched.go"), filepath.Join(t.TempDir(), "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {file: patched}})
	check(t, err)
	check(t, os.WriteFile(patched, []byte(source), 0o600))
	check(t, os.WriteFile(overlay, replace, 0o600))

	output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-timeout", "0", "-run", "ThroughItsLife", ".",
		"-lives", "20", "-shorten", "0").CombinedOutput()
	found := regexp.MustCompile(`(?s)(seed \d+) failed.*?(broken: ` + regexp.QuoteMeta(string(rule)) + `[^\n]*)`).FindSubmatch(output)
	if found == nil {
		t.Fatalf("no life broke the rule that %s (%v):\n%.3000s", rule, err, output)
	}
	t.Logf("%s: %s", found[1], found[2])
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
