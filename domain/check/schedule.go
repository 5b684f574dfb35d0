package check

import "slices"

// Fault is what goes wrong in a schedule.
type Fault string

// The faults.
const (
	// Repeat runs the same tick again afterwards.
	Repeat Fault = "repeat"
	// Overlap holds A before the step while B runs. No time passes.
	Overlap Fault = "overlap"
	// Freeze holds A before the step while time jumps and B runs.
	Freeze Fault = "freeze"
	// Crash lets the step execute, and kills A before the reply.
	Crash Fault = "crash"
	// LostReply lets the step execute, and cuts its connection.
	LostReply Fault = "lost-reply"
	// Disconnect holds A before the step while its PostgreSQL sessions end and B runs.
	Disconnect Fault = "disconnect"
	// RedisLoss holds A before the step while Redis is flushed and B runs.
	RedisLoss Fault = "redis-loss"
)

// Faults lists them in the order in which they are tried.
func Faults() []Fault {
	return []Fault{Repeat, Overlap, Freeze, Crash, LostReply, Disconnect, RedisLoss}
}

// Holds reports whether A waits before the step while B runs.
func (f Fault) Holds() bool { return f != Repeat && f != Crash && f != LostReply }

// Jumps reports whether time passes before B runs.
func (f Fault) Jumps() bool { return f == Freeze || f == Crash || f == LostReply }

// interrupts reports whether the fault may keep A from finishing.
func (f Fault) interrupts() bool { return f == Crash || f == LostReply || f == Disconnect }

// Mode says which ticks the two workers have. Neither mode covers the other.
type Mode string

// The modes.
const (
	Same      Mode = "same"
	Different Mode = "different"
)

// Modes lists both.
func Modes() []Mode { return []Mode{Same, Different} }

// Case is one fault in one mode. A check reports at most one finding for each.
type Case struct {
	Fault Fault
	Mode  Mode
}

// Schedule is one fault at one step of worker A.
type Schedule struct {
	Case
	Step Request // as a clean run sent it
	// SpareHeld makes Disconnect leave the session that carries the step.
	SpareHeld bool
	// HoldB, if set, is the write before which B waits while A finishes.
	HoldB *Request
}

// sharedSteps are the steps of the first run that every run has. Of a loop they are the first
// two rounds and the last.
func sharedSteps(runs ...[]Request) []Request {
	count := map[StepID]int{}
	for _, run := range runs {
		for _, r := range run {
			count[r.ID]++
		}
	}
	shared := slices.DeleteFunc(slices.Clone(runs[0]), func(r Request) bool { return count[r.ID] < len(runs) })

	// A COMMIT is not a loop for occurring often. A round repeats the step before it as well.
	type pair struct{ before, name string }
	pairs, total, seen := make([]pair, len(shared)), map[pair]int{}, map[pair]int{}
	for i, r := range shared {
		if pairs[i].name = r.ID.Name; i > 0 {
			pairs[i].before = shared[i-1].ID.Name
		}
		total[pairs[i]]++
	}
	var steps []Request
	for i, r := range shared {
		if seen[pairs[i]]++; seen[pairs[i]] <= 2 || seen[pairs[i]] == total[pairs[i]] {
			steps = append(steps, r)
		}
	}
	return steps
}

// schedules puts the case's fault at each step at which it can do something.
func schedules(c Case, steps []Request) (all []Schedule) {
	usedRedis := false
	for _, step := range steps {
		s := Schedule{Case: c, Step: step}
		switch {
		case c.Fault == Repeat, c.Fault == RedisLoss && !usedRedis, c.Fault == Disconnect && step.Sessions == 0:
		case c.Fault == Disconnect && step.Server == Postgres && step.Sessions > 1:
			all = append(all, s, Schedule{Case: c, Step: step, SpareHeld: true})
		default:
			all = append(all, s)
		}
		usedRedis = usedRedis || step.Server == Redis
	}
	return all
}

// withBHeld extends a schedule with each write that B made while A was held. Before its first step
// B has seen nothing, so holding it there would only run the two in turn.
func withBHeld(s Schedule, ofB []Request) (all []Schedule) {
	for i, step := range sharedSteps(ofB) {
		if step.Writes && i > 0 {
			s.HoldB = &step
			all = append(all, s)
		}
	}
	return all
}
