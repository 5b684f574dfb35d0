package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

func requestsOf(executions ...engine.Execution) (requests []postgres.ClaimRequest) {
	for _, e := range executions {
		requests = append(requests, postgres.ClaimRequest{Execution: e, Checks: e.ClaimChecks()})
	}
	return requests
}

// Each member has a job and a resource of its own, on which token 41 has committed the key "first".
func TestASharedClaimMakesOnlyWhatASingleClaimWouldAndTouchesNoOtherMember(t *testing.T) {
	t.Parallel()
	w := et.New(t)
	const ordinary = "ordinary"
	changes := map[string]func(*engine.Execution){
		ordinary:          func(*engine.Execution) {},
		"stale token":     func(e *engine.Execution) { e.Token = 41 },
		"done":            func(e *engine.Execution) { e.Key = "first" },
		"removed tenant":  func(e *engine.Execution) { e.Revision++ },
		"another region":  func(e *engine.Execution) { e.Region = "away" },
		"too new":         func(e *engine.Execution) { e.Version++ },
		"undeclared":      func(e *engine.Execution) { e.Declared = "another" },
		"a new resource":  func(e *engine.Execution) { e.Resource = "new" },
		"entry has moved": func(e *engine.Execution) { e.Turn = &engine.Turn{Entry: engine.Entry{Stamp: strings.Repeat("0", 32)}} },
		"a tick waits": func(e *engine.Execution) {
			w.Exec(`INSERT INTO jobsafety.tick_queue (namespace, job, tenant, request, due_at, waiting_for, waiting_since)
VALUES ($1, 'waiter', '', '', 'infinity', $2, '-infinity')`, e.Resource)
		},
		"a takeover": func(e *engine.Execution) {
			_, err := w.TryClaim(*e)
			et.Must(t, err)
			e.Owner, e.Token = engine.RandomOwner(), 43
		},
		"a locked row": func(e *engine.Execution) {
			_, err := w.Begin().Exec(t.Context(), `SELECT FROM jobsafety.resources WHERE namespace = $1 AND conflict_key = $2 FOR UPDATE`, w.Store.Namespace, e.Resource)
			et.Must(t, err)
		},
	}
	var members []engine.Execution
	for name, change := range changes {
		e := et.Execution("first", 41)
		e.Job, e.Resource, e.Declared = name, name, name
		first := postgres.DeclaringStore{Store: w.Store, Release: postgres.ReleaseOf(daily(true, name))}
		claim, err := first.Claim(t.Context(), e, e.ClaimChecks())
		et.Must(t, err)
		e.Start = claim.Start
		et.Must(t, w.Commit(e, et.Nothing))

		e.Key, e.Token, e.Owner, e.Start = "second", 42, engine.RandomOwner(), engine.Start{}
		change(&e)
		members = append(members, e)
	}

	for i, result := range postgres.NewSharingStore(postgres.DeclaringStore{Store: w.Store}).ClaimTogether(t.Context(), requestsOf(members...)) {
		e := members[i]
		et.Must(t, result.Err)
		et.Want(t, e.Job+" is left to claim alone", result.Alone, e.Job != ordinary)
		holds := et.Value[bool](w, `SELECT EXISTS (SELECT FROM jobsafety.resources WHERE namespace = $1 AND claimed_owner = $2)`, e.Owner)
		et.Want(t, e.Job+" holds its resource", holds, e.Job == ordinary)
		if e.Start = result.Value.Start; !result.Alone {
			et.Want(t, "the tick of a new key", e.Tick, e.StartedAt)
			et.Must(t, w.Commit(e, et.Nothing))
		}
	}
}

func TestTicksThatAreClaimedAndFinishedTogetherMoveTheirSchedulesOn(t *testing.T) {
	t.Parallel()
	w := et.New(t)
	r := join(t, w, daily(false, numbered(12)...)...)
	store := postgres.NewSharingStore(postgres.DeclaringStore{Store: w.Store, Release: r.Replica.Release})
	tick := dueTicks(t, w, r)
	for range 12 { // so that the resources exist
		tick()
	}
	w.Exec(`UPDATE jobsafety.tick_queue SET carried = '{2020-01-02Z}', due_at = now() WHERE namespace = $1`)

	var members []engine.Execution
	entries := r.take(t, 12)
	for _, entry := range entries {
		e := turnOf(entry)
		e.Token++
		members = append(members, e)
	}
	for i, result := range store.ClaimTogether(t.Context(), requestsOf(members...)) {
		et.Want(t, "the outcome", fmt.Sprint(result.Err, result.Alone), "<nil> false")
		members[i].Start, entries[i].Key = result.Value.Start, members[i].Key
		et.Must(t, w.Commit(members[i], et.Nothing))
	}
	const entriesWhere = `SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1 AND carried = '{}' AND `
	et.Want(t, "begun", et.Value[int](w, entriesWhere+`key = 'tick:2020-01-02T00:00:00Z' AND owner IS NOT NULL`), 12)

	finished := make(chan error)
	for _, entry := range entries {
		go func() { finished <- r.Finish(t.Context(), entry) }()
	}
	for range entries {
		et.WantError(t, <-finished, nil)
	}
	et.Want(t, "finished", et.Value[int](w, entriesWhere+`key IS NULL AND owner IS NULL AND due_at = next_tick`), 12)
}
