package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func TestExploreFindsAndSavesACounterexample(t *testing.T) {
	useSharedServers(t)
	jobsafety(t, "explore", "dynamic-tenant").expect(exitDone, "remove-tenant", "0 violating", "No violation within these bounds")

	file := filepath.Join(t.TempDir(), "found.yaml")
	found := jobsafety(t, unsafely("explore", "dynamic-tenant", "--without", "Membership", "--save", file, "--json")...).expect(exitViolated)
	var report struct {
		Schedules, Violating int
		Complete             bool
		Seconds              float64
		Counterexample       struct{ Moves []string }
	}
	check(t, json.Unmarshal([]byte(found.stdout), &report))
	if !report.Complete || report.Violating == 0 || report.Violating >= report.Schedules || len(report.Counterexample.Moves) != 2 {
		t.Errorf("the report is %s", found.stdout)
	}
	jobsafety(t, unsafely("run", file, "--mode", "unsafe")...).expect(exitViolated, "Current authority")
	jobsafety(t, "explore", file).expect(exitDone)
	jobsafety(t, "explore", file, "--save", file).expectFailure("exists")
}

func TestASearchCutShortIsNotASuccess(t *testing.T) {
	useSharedServers(t)
	jobsafety(t, "explore", "counter-loss", "--workers", "3", "--faults", "any", "--switches", "any", "--seconds", "1").
		expect(exitFailed, "Incomplete")
}

func TestExploreRefusesBeforeItStarts(t *testing.T) {
	jobsafety(t, "explore", "lease-overrun", "--without", "fence").expectFailure("--unsafe-enabled")
	jobsafety(t, "explore", "lease-overrun", "--without", "fence,luck").expectFailure(`"luck"`, "valid: resource-key")
	jobsafety(t, "explore", "lease-overrun", "--switches", "lots").expectFailure("--switches", "any")
	jobsafety(t, "explore", "lease-overrun", "--profile", "prod").expectFailure("prod turns the lab off")
}

func TestServeAddsAFolderOfScenarios(t *testing.T) {
	useSharedServers(t)
	dir := t.TempDir()
	write := func(name, text string) { check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("notes.txt", "not a scenario")
	write("._Last Week.YML", "\x00")
	jobsafety(t, "serve", "--listen", "0", "--scenarios", dir).expectFailure("no .yaml or .yml file")

	write("Last Week.YML", "safeguard: fence\nworkers: {A: {write: add 7}}\nmoves: [run A]")
	server := begin(t, "serve", "--listen", "0", "--scenarios", dir).ready()
	expectPhrases(t, "the run", server.expectStatus("POST /api/job-safety/scenarios/last-week/run", "", http.StatusOK), `"finalSummary": 7`)
	expectPhrases(t, "the gallery", server.expectStatus("GET /flow", "", http.StatusOK), "Your own scenarios", "/flow/LAST_WEEK")

	write("lease-overrun.yaml", "safeguard: fence\nworkers: {A: {}}\nmoves: [run A]")
	write("typo.yaml", "safeguard: fence\nworkers: {A: {}}\nmoves: [run B]")
	jobsafety(t, "serve", "--listen", "0", "--scenarios", dir).expectFailure("LEASE_OVERRUN already", "typo.yaml:3:")
}
