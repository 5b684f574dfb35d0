package simulation_test

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/infra/internal/simulation"
	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first life; each further life has the next")
	lives     = flag.Uint64("lives", 2, "how many lives to run, at least")
	days      = flag.Int("days", 25, "the days of faults in each life")
	tries     = flag.Int("shorten", 20, "how many reruns may be spent on shortening a life that failed")
	logs      = flag.Bool("logs", false, "print the events and the replicas' logs as they happen")
)

// spareLives are added while a kind of event has not occurred. A fault that is drawn may meet no call.
const spareLives = 4

func TestMain(m *testing.M) {
	logging.Disable() // go-redis reports each connection that a fault refuses
	os.Exit(servertest.Main(m))
}

func TestAServiceKeepsItsGuaranteesThroughItsLife(t *testing.T) {
	var log io.Writer
	if *logs {
		log = os.Stdout
	}
	servers, occurred, lasted := simulation.StartServers(t), map[string]int{}, time.Duration(0)
	lacking := func() []string {
		return slices.DeleteFunc(simulation.Required(), func(what string) bool { return occurred[what] > 0 })
	}
	var lived uint64
	for ; lived < *lives || lived < *lives+spareLives && len(lacking()) > 0; lived++ {
		plan := simulation.Draw(*firstSeed+lived, *days)
		result := servers.Live(t, plan, log)
		if len(result.Violations) > 0 {
			t.Fatal(explain(t, servers, plan, result))
		}
		for what, n := range result.Occurred {
			occurred[what] += n
		}
		lasted += result.Lasted
	}
	t.Logf("%d lives, %d simulated days", lived, lasted/(24*time.Hour))
	for _, what := range slices.Sorted(maps.Keys(occurred)) {
		t.Logf("%7d  %s", occurred[what], what)
	}
	for _, what := range lacking() {
		t.Errorf("this never occurred, so the run says nothing about it: %s", what)
	}
}

// explain shortens a life that failed to the events that it needs to break the same rule.
func explain(t *testing.T, servers simulation.Servers, plan simulation.Plan, result simulation.Result) string {
	rule := result.Violations[0].Rule
	short := simulation.Shorten(plan, *tries, func(shorter simulation.Plan) bool {
		again := servers.Live(t, shorter, nil)
		fails := slices.ContainsFunc(again.Violations, func(v model.Violation) bool { return v.Rule == rule })
		if fails {
			result = again
		}
		return fails
	})
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d failed; repeat it with -seed %[1]d -lives 1 -days %d -logs\n", plan.Seed, *days)
	shown := map[model.Rule]int{}
	for _, v := range result.Violations {
		if shown[v.Rule]++; shown[v.Rule] <= 3 {
			fmt.Fprintln(&text, "broken:", v)
		}
	}
	fmt.Fprintf(&text, "with %d of its %d events:\n%s", len(short.Events), len(plan.Events), strings.Join(result.Diary, "\n"))
	return text.String()
}
