package narrate

import (
	"cmp"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// Report is a run as JSON. Programs depend on these names.
type Report struct {
	Scenario        string                `json:"scenario"`
	Mode            gate.Mode             `json:"mode"`
	Without         []scenario.Safeguard  `json:"without"`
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
	Layer    lab.Layer    `json:"layer"`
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
	return DiffReport{ReportOf(d.Safe), ReportOf(d.Unsafe), orNull(d.DivergesAt())}
}

// ReportOf describes the run so far.
func ReportOf(r lab.Run) Report {
	judgement := r.Judge()
	report := Report{
		Scenario: r.Scenario.Name, Mode: r.Mode(), Without: append([]scenario.Safeguard{}, r.Without...),
		FirstToken: r.FirstToken, Finished: r.Finished(),
		ExpectedSummary: judgement.Expected, FinalSummary: r.Summary(),
		Resource:   ResourceReport{r.Scenario.Resource, r.Summary(), orNull(r.Fence())},
		Executions: []ExecutionReport{}, Timeline: timeline(r),
		Verdict: judgement.Verdict, Violations: judgement.Violations,
	}
	for _, row := range r.Last().After.Executions {
		report.Executions = append(report.Executions,
			ExecutionReport{r.WorkerOf(row.Owner), row.Job, row.Resource, orNull(row.Token), row.State, orNull(row.Reason)})
	}
	return report
}

func timeline(r lab.Run) []StepReport {
	timeline := []StepReport{}
	worker := r.Scenario.Workers[0].Name
	for _, step := range r.Steps[1:] {
		if _, ok := r.Scenario.Worker(step.Move.Actor); ok {
			worker = step.Move.Actor
		}
		state, _ := r.Until(step.Number).State(worker)
		decisive := lastMessage(r, step.Number)
		code := string(cmp.Or(decisive.Kind, "NO_OP"))
		if decisive.Tone == trace.Refused {
			code += "_REFUSED"
		}
		timeline = append(timeline, StepReport{
			step.Number, code, state, LayerOf(r, step.Number), step.Move.Text() + ": " + Story(r, step.Number), step.Move.String(),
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
