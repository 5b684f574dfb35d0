package narrate

import (
	"fmt"
	"slices"

	"github.com/jobsafety/jobsafety/domain/lab"
)

// Diff is one script in both modes, played to the same step.
type Diff struct{ Safe, Unsafe lab.Run }

// DivergesAt is the first step after which the summary or a worker's state differs, or 0.
func (d Diff) DivergesAt() int {
	for step := range d.Safe.Steps {
		if d.difference(step) != "" {
			return step
		}
	}
	return 0
}

func (d Diff) difference(step int) string {
	safe, unsafe := d.Safe.Until(step), d.Unsafe.Until(step)
	if safe.Summary() != unsafe.Summary() {
		return fmt.Sprintf("The stored result is now %d under SAFE and %d under UNSAFE.", safe.Summary(), unsafe.Summary())
	}
	for _, name := range safe.WorkerNames() {
		safeState, _ := safe.State(name)
		if unsafeState, _ := unsafe.State(name); safeState != unsafeState {
			return fmt.Sprintf("%s is now %s under SAFE and %s under UNSAFE.", name, safeState, unsafeState)
		}
	}
	return ""
}

// Divergence explains the step at which the sides part.
type Divergence struct {
	Step         int
	Safe, Unsafe string           // what each side did
	Unheeded     []lab.Comparison // what was false under UNSAFE, and went unchecked
	Result       string
}

// Divergence returns nil while the sides agree.
func (d Diff) Divergence() *Divergence {
	step := d.DivergesAt()
	if step == 0 {
		return nil
	}
	unheeded := slices.DeleteFunc(slices.Clone(d.Unsafe.Steps[step].Comparisons), func(c lab.Comparison) bool {
		return c.Holds || c.Enforced
	})
	return &Divergence{step, Story(d.Safe, step), Story(d.Unsafe, step), unheeded, d.difference(step)}
}
