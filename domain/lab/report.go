package lab

import (
	"cmp"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// Report is a run as JSON. Programs depend on these names.
type Report struct {
	Scenario        string                `json:"scenario"`
	Mode            Mode                  `json:"mode"`
	Without         []Safeguard           `json:"without"`
	FirstToken      engine.Token          `json:"firstToken"`
	Finished        bool                  `json:"finished"`
	ExpectedSummary int64                 `json:"expectedSummary"`
	FinalSummary    int64                 `json:"finalSummary"`
	Resource        ResourceReport        `json:"resource"`
	Executions      []ExecutionReport     `json:"executions"`
	Timeline        []StepReport          `json:"timeline"`
	Verdict         invariant.Verdict     `json:"verdict"`
	Violations      []invariant.Violation `json:"violations"`
}

// ResourceReport is the scenario's resource at the end.
type ResourceReport struct {
	ConflictKey       string        `json:"conflictKey"`
	SummaryValue      int64         `json:"summaryValue"`
	LastAcceptedFence *engine.Token `json:"lastAcceptedFence"`
}

// ExecutionReport is a stored execution.
type ExecutionReport struct {
	Worker       string         `json:"worker"`
	JobName      string         `json:"jobName"`
	ConflictKey  string         `json:"conflictKey"`
	FencingToken *engine.Token  `json:"fencingToken"`
	State        engine.State   `json:"state"`
	Rejection    *engine.Reason `json:"rejection"`
}

// StepReport is a step. State is that of the worker that moved last.
type StepReport struct {
	Sequence int          `json:"sequence"`
	Code     string       `json:"code"`
	State    engine.State `json:"state"`
	Layer    Layer        `json:"layer"`
	Detail   string       `json:"detail"`
	Move     string       `json:"move"`
}

// DiffReport is a diff as JSON.
type DiffReport struct {
	Safe       Report `json:"safe"`
	Unsafe     Report `json:"unsafe"`
	DivergesAt *int   `json:"divergesAt"`
}

// Report describes both runs.
func (d Diff) Report() DiffReport {
	return DiffReport{d.Safe.Report(), d.Unsafe.Report(), orNull(d.DivergesAt())}
}

// Report describes the run so far.
func (r Run) Report() Report {
	judgement := r.Judge()
	report := Report{
		Scenario: r.Scenario.Name, Mode: r.Mode(), Without: append([]Safeguard{}, r.Without...),
		FirstToken: r.FirstToken, Finished: r.Finished(),
		ExpectedSummary: judgement.Expected, FinalSummary: r.Summary(),
		Resource:   ResourceReport{r.Scenario.Resource, r.Summary(), orNull(r.Fence())},
		Executions: []ExecutionReport{}, Timeline: r.timeline(),
		Verdict: judgement.Verdict, Violations: judgement.Violations,
	}
	for _, row := range r.Last().After.Executions {
		report.Executions = append(report.Executions,
			ExecutionReport{r.WorkerOf(row.Owner), row.Job, row.Resource, orNull(row.Token), row.State, orNull(row.Reason)})
	}
	return report
}

func (r Run) timeline() []StepReport {
	timeline := []StepReport{}
	worker := r.Scenario.Workers[0].Name
	for _, step := range r.Steps[1:] {
		if _, ok := r.Scenario.Worker(step.Move.Actor); ok {
			worker = step.Move.Actor
		}
		state, _ := r.Until(step.Number).State(worker)
		decisive := r.Decisive(step.Number)
		code := string(cmp.Or(decisive.Kind, "NO_OP"))
		if decisive.Tone == Refused {
			code += "_REFUSED"
		}
		timeline = append(timeline, StepReport{
			step.Number, code, state, r.Layer(step.Number), step.Move.Text() + ": " + r.Story(step.Number), step.Move.String(),
		})
	}
	return timeline
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// ExplorationReport is an exploration as JSON.
type ExplorationReport struct {
	Scenario       string                `json:"scenario"`
	Without        []Safeguard           `json:"without"`
	Bounds         Bounds                `json:"bounds"`
	Schedules      int                   `json:"schedules"`
	Violating      int                   `json:"violating"`
	Complete       bool                  `json:"complete"`
	Seconds        float64               `json:"seconds"`
	Counterexample *CounterexampleReport `json:"counterexample"`
}

// CounterexampleReport is the shortest violating schedule, and a scenario file that plays it.
type CounterexampleReport struct {
	Invariant invariant.Name `json:"invariant"`
	Moves     []string       `json:"moves"`
	File      string         `json:"file"`
}

// Report describes the search so far.
func (e Exploration) Report() ExplorationReport {
	report := ExplorationReport{
		Scenario: e.Spec.Scenario.Name, Without: append([]Safeguard{}, e.Spec.Without...), Bounds: e.Bounds,
		Schedules: e.Schedules, Violating: e.Violating, Complete: e.Complete, Seconds: float64(e.Elapsed.Milliseconds()) / 1000,
	}
	if c := e.Counterexample; c != nil {
		report.Counterexample = &CounterexampleReport{c.Invariant, strings.Split(JoinMoves(c.Spec.Moves), ","), c.Spec.AsScenario().Format()}
	}
	return report
}

// Conclusion says what the search has shown. One that was cut short never calls a scenario safe.
func (e Exploration) Conclusion() string {
	switch {
	case e.Running:
		return "Searching"
	case e.Violating > 0:
		return either(e.Complete, "Violated, and the search is incomplete", "Violated")
	case e.Complete:
		return "No violation within these bounds"
	}
	return "Incomplete: no violation so far, which proves nothing"
}
