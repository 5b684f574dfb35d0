package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxRetries bounds the retries of a tick whose worker failed.
const maxRetries = 2

// play is one schedule, run and judged.
type play struct {
	Attempt
	judgement
	// cutShort is a run that the rig had to kill, if there was one.
	cutShort *Exit
	events   []Event
}

// play runs a schedule from the starting state, lets the job recover, and judges the result.
func (c *checker) play(ctx context.Context, s Schedule, start Start) (p play, err error) {
	if err := c.rig.Reset(ctx, start); err != nil {
		return p, err
	}
	if p.Attempt, err = c.rig.Inflict(ctx, s); err != nil || !p.Reached {
		return p, err
	}
	p.note(p.A)
	p.note(p.B)
	interrupted := s.Fault.interrupts() || p.A.Failed() || p.B.Failed()
	if s.Fault == Repeat { // a second run may well fail, and more of them would prove nothing
		p.judgement, err = c.judgeNow(ctx, s.Mode, interrupted)
	} else {
		err = c.recoverFrom(ctx, s, &p, interrupted)
	}
	p.events = c.rig.Events()
	return p, err
}

func (p *play) note(e Exit) {
	if e.cutShort() {
		p.cutShort = &e
	}
}

// recoverFrom does what a scheduler would: it retries each tick whose last worker failed. Only if
// the result is then not right does it offer every tick again, since a worker that was turned away
// by a lock exits as if all were well. Offering always could repair a stale write, and hide it.
func (c *checker) recoverFrom(ctx context.Context, s Schedule, p *play, interrupted bool) (err error) {
	for _, tick := range p.failedTicks(s.Fault) {
		for range maxRetries {
			exit, err := c.runAgain(ctx, tick, p)
			if err != nil {
				return err
			}
			if !exit.Failed() || exit.cutShort() {
				break
			}
		}
	}
	if p.judgement, err = c.judgeNow(ctx, s.Mode, interrupted); err != nil {
		return err
	}
	first := p.judgement
	// B's tick comes first, since B is the one that is usually turned away.
	for _, tick := range slices.Backward(s.Mode.distinct(c.file.Ticks)) {
		if p.grade == right {
			break
		}
		if _, err := c.runAgain(ctx, tick, p); err != nil {
			return err
		}
		next, err := c.judgeNow(ctx, s.Mode, interrupted)
		if err != nil {
			return err
		}
		if next.grade <= p.grade {
			p.judgement = next
		}
	}
	if first.grade == wrong && p.grade == right && c.leftDamage(s.Mode, p.Attempt, first.got) {
		p.grade, p.doubt = unsure, fmt.Sprintf("Both workers wrote and succeeded, yet the result in %s was wrong until a tick ran again, "+
			"which a scheduler would not do. If it must be right between ticks, read and write in one transaction that begins with SELECT pg_advisory_xact_lock(1).",
			strings.Join(sourcesOf(first.got.differing(first.expected)), ", "))
	}
	return nil
}

// leftDamage tells a wrong result that both workers made from one in which a worker was only turned away.
func (c *checker) leftDamage(mode Mode, a Attempt, got result) bool {
	standard := c.standards[mode]
	if a.A.Failed() || a.B.Failed() {
		return false
	}
	if standard.surplus(got) != nil {
		return true
	}
	lacksATick := slices.ContainsFunc(standard.partial, got.equal)
	wroteAll := func(e Exit) bool {
		writes := writesOf(e)
		return writes != nil && slices.ContainsFunc(c.wholeRuns, func(whole []write) bool { return slices.Equal(whole, writes) }) &&
			(!lacksATick || !slices.ContainsFunc(writes, func(w write) bool { return w.opaque }))
	}
	return wroteAll(a.A) && wroteAll(a.B)
}

// write is a request that may change the result, and how many rows PostgreSQL said that it changed.
type write struct {
	name, reply string
	opaque      bool // a function or a CTE, whose reply does not show whether a guard turned it away
}

var plainWrite = regexp.MustCompile(`^(?:insert|update|delete|truncate|commit)\b`)

func writesOf(e Exit) (writes []write) {
	for _, r := range e.Requests {
		switch {
		case !r.Writes || r.Server == Redis:
		case r.Server == Provider:
			writes = append(writes, write{name: r.ID.Name})
		case plainWrite.MatchString(r.ID.Name):
			writes = append(writes, write{name: r.ID.Name, reply: r.Reply})
		default:
			writes = append(writes, write{name: r.ID.Name, opaque: true})
		}
	}
	return writes
}

// failedTicks lists the ticks whose last worker failed.
func (a Attempt) failedTicks(fault Fault) (ticks []string) {
	for _, e := range []Exit{a.A, a.B} {
		if e.Failed() {
			ticks = append(ticks, e.Tick)
		}
	}
	if a.A.Tick == a.B.Tick && !fault.Holds() && !a.B.Failed() { // B came after A, and was its retry
		return nil
	}
	return slices.Compact(ticks)
}

func (c *checker) runAgain(ctx context.Context, tick string, p *play) (Exit, error) {
	if err := c.rig.Jump(ctx); err != nil {
		return Exit{}, err
	}
	exit, err := c.rig.Run(ctx, Retry, tick)
	p.note(exit)
	return exit, err
}

func (c *checker) judgeNow(ctx context.Context, mode Mode, interrupted bool) (judgement, error) {
	seen, err := c.rig.Observe(ctx)
	if err != nil {
		return judgement{}, err
	}
	rows := rowsOf(seen)
	if mode == Same && c.masks.forgetStampedDates(rows) {
		c.setStandards()
	}
	return c.standards[mode].judge(c.masks.apply(mode, rows), interrupted), nil
}
