package model_test

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
)

const day = 24 * time.Hour

var (
	start    = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	midnight = model.Schedule{Hours: []int{0}, Zone: time.UTC}
	account  = model.Account{Host: "pay.test", Service: "billing", Window: 9 * day}
)

func release(s model.Schedule) *model.Release {
	return &model.Release{Jobs: map[string]model.Definition{"close": {Schedule: s}}, Accounts: map[string]model.Account{"pay": account}}
}

// sound has three nightly ticks. Each commits, and has an effect that is applied once.
func sound() model.History {
	h := model.History{
		Start: start, Calm: start.Add(2 * day), End: start.Add(3 * day), Policies: map[string]model.Policy{"close": {CatchUp: 1, Parts: 1}},
		Replicas: []model.ReplicaChange{{At: start, Replica: "a", Release: release(midnight)}},
		Balances: map[string]int{"ledger": 3}, Effects: map[string]model.EffectState{}, Receipts: map[string]int{},
	}
	for tick := start.Add(day / 2); tick.Before(h.End); tick = tick.Add(day) {
		u, at := model.Unit{Lane: model.Lane{Job: "close"}, Key: model.TickKey(tick)}, tick.Add(time.Second)
		h.Records = append(h.Records, model.Record{Unit: u, Tick: tick, Outcome: model.Committed, Finished: at})
		h.Landings = append(h.Landings, model.Landing{
			Unit: u, Tick: tick, At: at, Account: "ledger", Service: "billing", Version: 1, Keep: 9 * day,
			Promise: model.Promise{Effect: u.Key, Provider: "pay", Callback: true},
		})
		h.Deliveries = append(h.Deliveries, model.Delivery{Effect: u.Key, At: at, Account: account, Applied: true})
		h.Effects[u.Key], h.Receipts[u.Key] = model.EffectState{State: model.Confirmed, At: at}, 1
	}
	return h
}

// undo takes back the first tick's commit, and gives its record another outcome.
func undo(h *model.History, outcome string, after time.Duration) {
	h.Landings, h.Deliveries, h.Balances["ledger"] = h.Landings[1:], h.Deliveries[1:], 2
	h.Records[0].Outcome, h.Records[0].Finished = outcome, h.Records[0].Tick.Add(after)
}

func TestEachBreachIsFoundAndNothingElse(t *testing.T) {
	t.Parallel()
	noon := release(model.Schedule{Hours: []int{12}, Zone: time.UTC})
	fail := func(h *model.History, times int) {
		h.Failures = slices.Repeat([]model.Failure{{Unit: h.Records[0].Unit}}, times)
	}
	for name, c := range map[string]struct {
		spoil  func(h *model.History)
		breaks model.Rule
	}{
		"nothing":                     {func(*model.History) {}, ""},
		"a tick without a record":     {func(h *model.History) { undo(h, "", 0); h.Records = h.Records[1:] }, model.OneOutcome},
		"a tick with two outcomes":    {func(h *model.History) { h.Records = append(h.Records, h.Records[0]) }, model.OneOutcome},
		"a commit without its row":    {func(h *model.History) { undo(h, model.Committed, 0) }, model.TrueOutcome},
		"missed once the next is due": {func(h *model.History) { undo(h, model.Missed, day) }, ""},
		"missed before that":          {func(h *model.History) { undo(h, model.Missed, time.Hour) }, model.NoLoss},
		"given up in good time":       {func(h *model.History) { fail(h, 5); undo(h, model.GaveUp, day) }, ""},
		"given up too soon":           {func(h *model.History) { fail(h, 5); undo(h, model.GaveUp, time.Hour) }, model.NoLoss},
		"given up with tries left":    {func(h *model.History) { fail(h, 4); undo(h, model.GaveUp, day) }, model.NoLoss},
		"a lost update":               {func(h *model.History) { h.Balances["ledger"]-- }, model.NoLostUpdate},
		"a key pruned early":          {func(h *model.History) { h.Records[0].Gone = h.End }, model.KeysKept},
		"a writer below the minimum":  {func(h *model.History) { h.Floors = []model.Floor{{At: h.Calm, Version: 2}} }, model.Permitted},
		"a tick in a pause":           {func(h *model.History) { h.Pauses = []model.Switch{{At: h.Calm, Name: "close", On: true}} }, model.Permitted},
		"an effect applied twice":     {func(h *model.History) { h.Deliveries = append(h.Deliveries, h.Deliveries[0]) }, model.EffectOnce},
		"an effect sent elsewhere":    {func(h *model.History) { h.Deliveries[0].Account.Service = "other" }, model.EffectOnce},
		"an effect without a commit":  {func(h *model.History) { h.Deliveries = append(h.Deliveries, model.Delivery{Effect: "x"}) }, model.NoOtherEffect},
		"a callback that never ran":   {func(h *model.History) { h.Receipts[h.Landings[0].Effect] = 0 }, model.OneReceipt},
		"an effect left open":         {func(h *model.History) { h.Effects[h.Landings[0].Effect] = model.EffectState{State: "PENDING"} }, model.Drains},
		"a tick that lands twice": {func(h *model.History) {
			h.Landings, h.Balances["ledger"] = append(h.Landings, h.Landings[0]), 4
			h.Landings[3].Promise = model.Promise{}
		}, model.OnceOnly},
		"review although a resend was safe": {func(h *model.History) {
			h.Deliveries[0].Unclear, h.Effects[h.Landings[0].Effect] = true, model.EffectState{State: model.InReview, At: h.End}
		}, model.FairReview},
		"the old schedule, after a deployment": {func(h *model.History) {
			h.Replicas = append(h.Replicas, model.ReplicaChange{At: h.Calm.Add(time.Minute), Replica: "b", Release: noon})
		}, model.OneOutcome},
		"the old schedule, after the new replica has died": {func(h *model.History) {
			h.Replicas = append(h.Replicas, model.ReplicaChange{At: h.Calm.Add(time.Minute), Replica: "b", Release: noon},
				model.ReplicaChange{At: h.Calm.Add(time.Hour), Replica: "b", Change: model.Died})
		}, ""},
	} {
		h := sound()
		c.spoil(&h)
		found := model.Judge(h).Violations
		if (len(found) > 0) != (c.breaks != "") || slices.ContainsFunc(found, func(v model.Violation) bool { return v.Rule != c.breaks }) {
			t.Errorf("%s: found %v, want %q", name, found, c.breaks)
		}
	}
}

func TestDaylightSavingMovesOrDropsNoDay(t *testing.T) {
	t.Parallel()
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	schedule := model.Schedule{Minute: 30, Hours: []int{2}, Zone: paris}
	for date, want := range map[string]string{"2026-03-28": "01:30", "2026-03-29": "01:00", "2026-10-25": "00:30"} {
		from, _ := time.Parse(time.DateOnly, date)
		ticks := slices.DeleteFunc(model.Times(from, from.Add(day/2)), func(t time.Time) bool { return !schedule.Has(t) })
		if len(ticks) != 1 || ticks[0].Format("15:04") != want {
			t.Errorf("02:30 in Paris on %s is %v, want %s in UTC", date, ticks, want)
		}
	}
}
