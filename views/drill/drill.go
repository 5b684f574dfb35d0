// Package drill renders the drill: its form, its live state and its verdict. It is not API.
package drill

import (
	"fmt"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/views/layout"
)

// The drill's addresses.
const (
	DrillPath       = "/unsafe/drill"
	DrillStopPath   = DrillPath + "/stop"
	DrillWorkerPath = DrillPath + "/worker"
)

// Who inflicts a drill's faults, as its form says it.
const (
	FaultsSeeded = "seeded"
	FaultsByHand = "by-hand"
)

// Page starts a drill, shows it live, and gives its verdict.
func Page(status drill.Status) layout.Page {
	return layout.Page{Title: "Drill", Section: layout.DrillSection, Wide: true, Body: drillFrame(status)}
}

// nextDrill is what the form offers: the last drill's choices, or the defaults.
func nextDrill(status drill.Status) drill.Options {
	if status.Phase == "" {
		return drill.Options{Mode: gate.Safe, Workers: drill.DefaultWorkers, Duration: 3 * drill.DefaultDuration}
	}
	return status.Options
}

// drillPoll goes on between drills, since another tab may start one.
func drillPoll(status drill.Status) string {
	if status.Active() {
		return "every 400ms"
	}
	return "every 2s"
}

func drillCommand(o drill.Options) string {
	command := fmt.Sprintf("jobsafety drill --workers %d --duration %s --seed %d", o.Workers, drill.DurationText(o.Duration), o.Seed)
	if o.Mode == gate.Unsafe {
		command += " --mode unsafe --profile lab-unsafe --unsafe-enabled"
	}
	return command
}

func modeClass(mode gate.Mode) string {
	if mode == gate.Unsafe {
		return "bad"
	}
	return "good"
}

var drillVerdicts = map[invariant.Verdict]struct{ class, mark string }{
	invariant.Held: {"good", "✓"}, invariant.Violated: {"bad", "✕"}, drill.Inconclusive: {"warning", "?"},
}

// predicament is the fault that a worker is under, in words.
func predicament(w drill.Worker) string {
	switch {
	case w.Asked != "" && w.Asked != drill.Thaw && w.State == drill.Working:
		return fmt.Sprintf("About to %s it, once it holds a lease…", w.Asked)
	case w.Fault == "":
		return ""
	case w.Holding != 0:
		return fmt.Sprintf("%s, holding counter %d", w.Fault.Describe().Label, w.Holding)
	}
	return w.Fault.Describe().Label
}

// The histogram's drawing, in its own units.
const (
	binWidth   = 32
	binsTop    = 18
	binsBottom = 130
)

func binHeight(bin drill.Bin, bins []drill.Bin) int {
	most := 1
	for _, other := range bins {
		most = max(most, other.N)
	}
	return (bin.N*(binsBottom-binsTop) + most - 1) / most
}
