package narrate

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Fact is one stored value, named so that steps and sides can be compared.
type Fact struct {
	Layer lab.Layer
	Name  string
	Value string
}

const (
	summaryFact = "summary"
	fenceFact   = "last accepted fence"
	appliedFact = "applied by the provider"
)

// IsHeadline reports whether the fact is worth showing even when it has not changed.
func (f Fact) IsHeadline() bool {
	return strings.HasPrefix(f.Name, summaryFact) || strings.HasPrefix(f.Name, fenceFact) || f.Name == appliedFact
}

// Change is a fact before and after the latest step.
type Change struct {
	Fact
	Before string
}

// Changed reports whether the step altered the fact.
func (c Change) Changed() bool { return c.Before != c.Value }

// Changes lists the stored state after the latest step beside that before it.
func Changes(r lab.Run) []Change {
	before := Facts(r.Until(max(0, len(r.Steps)-2)))
	var changes []Change
	for _, fact := range Facts(r) {
		changes = append(changes, Change{fact, ValueOf(before, fact.Name)})
	}
	return changes
}

// ValueOf finds a fact by name.
func ValueOf(facts []Fact, name string) string {
	return cmp.Or(find(facts, func(f Fact) bool { return f.Name == name }).Value, scenario.None)
}

// Facts spells out the latest snapshot.
func Facts(r lab.Run) []Fact {
	f := factList{run: r, now: r.Last().After}
	f.business()
	f.workers()
	f.effects()
	f.authority()
	f.redis()
	return f.facts
}

type factList struct {
	run   lab.Run
	now   lab.Snapshot
	facts []Fact
}

func (f *factList) add(layer lab.Layer, name, format string, args ...any) {
	f.facts = append(f.facts, Fact{layer, name, cmp.Or(fmt.Sprintf(format, args...), scenario.None)})
}

// of names a resource, unless it is the scenario's main one.
func (f *factList) of(resource string) string {
	if resource == f.run.Scenario.Resource {
		return ""
	}
	return " of " + resource
}

func (f *factList) holder(owner engine.Owner, token engine.Token) string {
	switch {
	case owner == "" && token == 0:
		return scenario.None
	case owner == "":
		return fmt.Sprintf("revoked, token %d", token)
	case token == 0:
		return fmt.Sprintf("%s (%s)", f.run.WorkerOf(owner), owner)
	}
	return fmt.Sprintf("%s (%s), token %d", f.run.WorkerOf(owner), owner, token)
}

func (f *factList) business() {
	for _, s := range f.now.Summaries {
		if !f.run.Scenario.CountsEffects() {
			f.add(lab.Database, summaryFact+f.of(s.Resource), "%d", s.Value)
		}
	}
	for _, row := range fenceRows(f.run) {
		f.add(lab.Database, fenceFact+f.of(row.Resource), "%s", scenario.TokenText(row.Fence))
		f.add(lab.Database, "claim"+f.of(row.Resource), "%s", f.holder(row.ClaimedOwner, row.ClaimedToken))
	}
}

func (f *factList) workers() {
	for _, name := range f.run.WorkerNames() {
		if state, reason := f.run.State(name); reason == "" {
			f.add(lab.Database, "execution of "+name, "%s", state)
		} else {
			f.add(lab.Database, "execution of "+name, "%s: %s", state, string(reason))
		}
	}
	f.add(lab.Database, "checkpoints", "%d", len(f.now.Checkpoints))
}

func (f *factList) effects() {
	if !f.run.Scenario.HasEffects() {
		return
	}
	for _, e := range f.now.Effects {
		f.add(lab.External, "outbox "+e.Key, "%s, attempts %d", e.State, e.Attempts)
		f.add(lab.External, "receipt "+e.Key, "%s", e.Receipt)
	}
	f.add(lab.External, appliedFact, "%d", len(f.now.Ledger))
}

func (f *factList) authority() {
	a := f.now.Authority
	f.add(lab.Database, scenario.Tenant, "%s, revision %d", either(!a.Active, "active", "removed"), a.Revision)
	f.add(lab.Database, "write home", "%s, epoch %d", a.Home, a.RegionEpoch)
	f.add(lab.Database, "rollout", "writer ≥ %d, schema %d", a.MinWriter, a.CheckpointSchema)
	f.add(lab.Database, "namespace epoch", "%d", a.Epoch)
}

func (f *factList) redis() {
	for _, key := range f.now.Keys {
		where := ""
		if key.Region != f.run.Scenario.Home {
			where = " in " + key.Region
		}
		if key.Kind == "" {
			f.add(lab.Coordination, "counter"+f.of(key.Name)+where, "%s", scenario.TokenText(key.Token))
		} else {
			f.add(lab.Coordination, string(key.Kind)+" lease"+f.of(key.Name)+where, "%s", f.holder(key.Owner, key.Token))
		}
	}
}
