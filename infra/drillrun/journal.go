package drillrun

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

// journal is what the drill has seen and been told. Its methods need the run's lock.
type journal struct {
	phase    drill.Phase
	began    time.Time
	evidence drill.Evidence
	report   *drill.Report
	err      error

	log, byHand []drill.Event
	watched     map[string]bool // the attempts that a person's faults caught
	shown       []drill.Counter
	committedTo map[int]bool
	vacancies   []*vacancy // those that wait for a successor
	serverDown  bool
}

// vacancy is a takeover in the making.
type vacancy struct {
	drill.Takeover
	catch
	since  time.Time
	byHand bool
}

func newJournal() journal {
	return journal{phase: drill.Starting, evidence: drill.Evidence{Faults: drill.Tally{}}, committedTo: map[int]bool{}, watched: map[string]bool{}}
}

func (j *journal) advance(phase drill.Phase) {
	if j.phase == drill.Running {
		j.evidence.Elapsed = time.Since(j.began)
	}
	if j.phase = phase; phase == drill.Running {
		j.began = time.Now()
	}
}

func (j *journal) end(report *drill.Report, err error) {
	j.phase, j.report, j.err = drill.Ended, report, err
	j.evidence.Acknowledged, j.evidence.Denied = nil, nil // a server keeps its last drill, and these are long
}

// note adds to the log. What a person's own fault led to is also kept apart, where the plan's faults cannot push it out.
func (j *journal) note(tone drill.Tone, byHand bool, format string, args ...any) {
	event := drill.Event{Number: 1, Tone: tone, Text: fmt.Sprintf(format, args...)}
	if !j.began.IsZero() {
		event.At = time.Since(j.began)
	}
	if len(j.log) > 0 {
		event.Number += j.log[len(j.log)-1].Number
	}
	j.log = append(j.log[max(0, len(j.log)+1-drill.MaxEvents):], event)
	if byHand {
		j.byHand = append(j.byHand[max(0, len(j.byHand)+1-drill.MaxEvents):], event)
	}
}

// fired counts a fault.
func (j *journal) fired(fault drill.Fault, format string, args ...any) {
	j.evidence.Faults[fault.Kind]++
	j.note(drill.Inflicted, fault.ByHand, format, args...)
}

// hear takes a worker's word on how an attempt ended.
func (j *journal) hear(w *worker, from *workerProcess, report wire.Report) {
	watched := j.watched[report.Attempt]
	switch report.News {
	case wire.Committed:
		w.Commits++
		j.evidence.Acknowledged, j.committedTo[report.Counter] = append(j.evidence.Acknowledged, report.Attempt), true
		j.succeed(w, from, report)
		if watched {
			j.note(drill.Recovered, true, "Worker %d's commit to counter %d has landed.", w.Number, report.Counter)
		}
		return
	case wire.Refused:
		w.StaleRejected++
		j.evidence.StaleRejected++
		j.note(drill.Refused, watched, "PostgreSQL refused worker %d's commit to counter %d: token %d is stale.", w.Number, report.Counter, report.Token)
	case wire.CutOff:
		j.evidence.StaleCutOff++
		j.note(drill.Refused, watched, "Worker %d's transaction on counter %d had been ended, and token %d is stale.", w.Number, report.Counter, report.Token)
	case wire.Excluded:
		j.evidence.AuthorityRejected++
		j.note(drill.Refused, watched, "PostgreSQL refused worker %d's commit to counter %d: its tenant or version had lost its authority.", w.Number, report.Counter)
	case wire.Failed:
		if watched {
			j.note(drill.Refused, true, "Worker %d's commit to counter %d has failed.", w.Number, report.Counter)
		}
	default:
		return
	}
	j.evidence.Denied = append(j.evidence.Denied, report.Attempt)
}

// vacate starts the clock of a takeover.
func (j *journal) vacate(fault drill.Fault, c catch) {
	takeover := drill.Takeover{Kind: fault.Kind, Counter: c.attempt.Counter, Disturbed: j.serverDown}
	j.vacancies = append(j.vacancies, &vacancy{takeover, c, time.Now(), fault.ByHand})
	if fault.ByHand {
		j.watched[c.attempt.Attempt] = true
	}
}

// succeed stops the clocks that a commit ends. A predecessor's word may arrive late, but it had read an older version.
func (j *journal) succeed(w *worker, from *workerProcess, commit wire.Report) {
	j.vacancies = slices.DeleteFunc(j.vacancies, func(v *vacancy) bool {
		if commit.Counter != v.Counter || from == v.holder || commit.Read < v.attempt.Read {
			return false
		}
		v.Took = time.Since(v.since)
		j.evidence.Takeovers = append(j.evidence.Takeovers, v.Takeover)
		j.note(drill.Recovered, v.byHand, "Worker %d took over counter %d after %.2f s.", w.Number, v.Counter, v.Took.Seconds())
		return true
	})
}

func (j *journal) thawed(w *worker, byHand bool) {
	for _, v := range j.vacancies {
		v.ThawedFirst = v.ThawedFirst || v.holder == w.process
	}
	j.note(drill.Recovered, byHand, "Worker %d was thawed.", w.Number)
}

func (j *journal) disturb(down bool) {
	j.serverDown = down
	for _, v := range j.vacancies {
		v.Disturbed = true
	}
}

func (j *journal) observe(counters []drill.Counter) {
	for i, before := range j.shown {
		if lost := counters[i].Lost() - before.Lost(); lost > 0 {
			j.note(drill.Harmed, false, "A stale write set counter %d back by %d.", before.Number, lost)
		}
	}
	j.shown = counters
}

func (j *journal) summary() drill.Status {
	status := drill.Status{
		Phase: j.phase, Elapsed: j.evidence.Elapsed, StaleRejected: j.evidence.StaleRejected, Faults: maps.Clone(j.evidence.Faults),
		Counters: j.shown, Log: slices.Clone(j.log), ByHand: slices.Clone(j.byHand), Report: j.report, Err: j.err,
	}
	if j.phase == drill.Running {
		status.Elapsed = time.Since(j.began)
	}
	return status
}

// testimony is the part of the evidence that no server holds.
func (j *journal) testimony() drill.Evidence {
	evidence := j.evidence
	for _, v := range j.vacancies {
		evidence.Takeovers = append(evidence.Takeovers, v.Takeover)
	}
	return evidence
}
