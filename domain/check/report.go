package check

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/jobsafety/jobsafety/domain/trace"
)

// Bounds says what HELD does not cover. It goes with every verdict.
const Bounds = "two workers, one fault in a run, and no race inside a statement"

// Report is the result of a check. Its texts quote the job, so they may hold anything.
type Report struct {
	Verdict   trace.Result
	Schedules int
	Duration  time.Duration
	// Reasons are the doubts. Without a finding, any one makes the verdict INCONCLUSIVE.
	Reasons  []string
	Findings []Finding

	Steps int
	Ticks [2]string
	Masks []string // what was not compared
	// Silences counts the schedules in which only a silence showed that a worker was waiting.
	Silences int
	Outcomes []Outcome
	// Clean is a run of both ticks without faults. It has no steps if there was none.
	Clean trace.Trace
}

// Outcome is the result of one case.
type Outcome struct {
	Case
	Result    trace.Result
	Schedules int
	Doubt     string     // if INCONCLUSIVE
	Finding   *Finding   // if VIOLATED
	Recording *Recording // of the finding or, with [Options.EveryCase], of a schedule that held
}

// Finding is a fault that makes the job's result wrong.
type Finding struct {
	Fault    Fault  `json:"fault"`
	Ticks    Mode   `json:"ticks"`
	Step     string `json:"step"`
	Expected string `json:"expected"`
	Got      string `json:"got"`
	Advice   string `json:"advice"`
	// Story says in a sentence what was done to the workers.
	Story string `json:"story"`
	// Design is the well-known design that follows the advice.
	Design    DesignID  `json:"-"`
	Recording Recording `json:"-"`
}

// Recording is a run with a fault, beside the same ticks without one.
type Recording struct {
	Clean, Faulty trace.Trace
	Divergence    int // the step at which the fault fires
}

// MarshalJSON writes what --json prints. No list is null.
func (r Report) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Verdict   trace.Result `json:"verdict"`
		Schedules int          `json:"schedules"`
		Seconds   float64      `json:"seconds"`
		Reasons   []string     `json:"reasons"`
		Findings  []Finding    `json:"findings"`
		Masks     []string     `json:"masks"`
		Silences  int          `json:"silences"`
		Bounds    string       `json:"bounds"`
	}{
		r.Verdict, r.Schedules, math.Round(r.Duration.Seconds()*10) / 10,
		append([]string{}, r.Reasons...), append([]Finding{}, r.Findings...), append([]string{}, r.Masks...), r.Silences, Bounds,
	})
}

// Summary says in a sentence what the verdict rests on.
func (r Report) Summary() string {
	work := fmt.Sprintf("%s at %s, in %.1f s.", count(r.Schedules, "schedule"), count(r.Steps, "step"), r.Duration.Seconds())
	switch {
	case r.Verdict == trace.Held:
		return "the result was right after each of " + work
	case r.Findings != nil && r.Findings[0].Fault == Repeat:
		return "running a tick again changes the result. The other faults are tried once that is fixed."
	case r.Findings != nil:
		return count(len(r.Findings), "finding") + " from " + work
	case r.Schedules == 0:
		return "no fault was tried."
	}
	return "no finding, but doubts remain after " + work
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Title is such as "freeze, same tick".
func (c Case) Title() string {
	if c.Mode == Same {
		return string(c.Fault) + ", same tick"
	}
	return string(c.Fault) + ", different ticks"
}

// Case is the finding's fault and mode.
func (f Finding) Case() Case { return Case{f.Fault, f.Ticks} }

// Meaning says what a fault does, in a sentence without a subject step.
func (f Fault) Meaning() string {
	return map[Fault]string{
		Repeat:     "The same tick runs again afterwards.",
		Overlap:    "A is held before a request while B runs. No time passes.",
		Freeze:     "A is held before a request until its leases have run out. B runs, and A resumes.",
		Crash:      "A request executes, and A is killed before the reply. Time passes, and B runs.",
		LostReply:  "A request executes, and its connection is cut before the reply. A runs to its end, time passes, and B runs.",
		Disconnect: "A is held before a request, and its PostgreSQL sessions end. B runs, and A resumes.",
		RedisLoss:  "A is held before a request, and Redis loses its data. B runs, and A resumes.",
	}[f]
}

// brief names a schedule within a sentence.
func (s Schedule) brief() string {
	if s.Fault == Repeat {
		return "the fault repeat"
	}
	return fmt.Sprintf("%s, at %s", s.Title(), oneLine(s.Step.Text, 100))
}

// story says what a schedule does to the workers. "The request" is its step.
func (s Schedule) story() string {
	rest := "B runs, and A resumes."
	if s.HoldB != nil {
		rest = fmt.Sprintf("B runs until it is about to send %s. A finishes, and then B does.", oneLine(s.HoldB.Text, 100))
	}
	switch s.Fault {
	case Repeat:
		return "A runs the tick to its end, and then B runs it again."
	case Overlap:
		return "A is slow to send the request. " + rest
	case Freeze:
		return "A pauses before the request, for longer than its leases last. " + rest
	case Crash:
		return "The request executes, and A is killed before the reply. Time passes, and B runs."
	case LostReply:
		return "The request executes, but its connection is cut before the reply. A runs to its end, time passes, and B runs."
	case Disconnect:
		if s.SpareHeld {
			return "Before the request, A loses its other PostgreSQL sessions. " + rest
		}
		return "Before the request, A loses its PostgreSQL sessions. " + rest
	default:
		return "Before the request, Redis loses its data. " + rest
	}
}

func (c *checker) finding(s Schedule, p play) Finding {
	lines := p.got.differing(p.expected)
	if c.file.Observe == nil && !p.got.calls().equal(p.expected.calls()) {
		lines = p.got.calls().differing(p.expected.calls())
	}
	advice := c.advise(s, p)
	f := Finding{
		Fault: s.Fault, Ticks: s.Mode, Step: s.Step.Text, Story: s.story(),
		Expected: p.expected.describe(lines), Got: p.got.describe(lines), Advice: advice.text, Design: advice.design,
	}
	if at := faultedRequest(s.Fault, p.events); at != "" {
		f.Step = at // with the values of the recording
	}
	f.Step = oneLine(f.Step, 300)
	f.Recording = c.recording(s, p, &f)
	return f
}

// faultedRequest is the request at which the fault fired or, for a repeat, the first that changed something again.
func faultedRequest(fault Fault, events []Event) string {
	for i, e := range events {
		if e.Kind == Held || e.Kind == ReplyLost || fault == Repeat && e.Worker == B && e.Kind == Sent && e.Request.Writes &&
			e.Request.Server != Redis && (changesData(events[i-1].Stored, e.Stored) || sqlWrite.MatchString(e.Request.ID.Name)) {
			return e.Request.Text
		}
	}
	return ""
}
