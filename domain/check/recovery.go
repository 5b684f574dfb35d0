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
	if first.grade == wrong && p.grade == right && c.wroteAll(p.A) && c.wroteAll(p.B) {
		p.grade, p.doubt = unsure, fmt.Sprintf("Both workers made all their writes and succeeded, yet the result in %s was wrong until a tick ran again, "+
			"which a scheduler would not do. If it must be right between ticks, read and write in one transaction that begins with SELECT pg_advisory_xact_lock(1).",
			strings.Join(sourcesOf(first.got.differing(first.expected)), ", "))
	}
	return nil
}

// write is a statement that changes data, and how many rows PostgreSQL said that it changed.
type write struct{ name, reply string }

// plainWrite is a statement whose reply shows whether a guard turned it away. That of a function or a CTE does not.
var plainWrite = regexp.MustCompile(`^(?:insert|update|delete|truncate|commit)\b`)

// plainWrites lists a run's writes to PostgreSQL, or is nil if one of them is not plain.
func plainWrites(e Exit) (writes []write) {
	for _, r := range e.Requests {
		if r.Server != Postgres || !r.Writes {
			continue
		}
		if !plainWrite.MatchString(r.ID.Name) {
			return nil
		}
		writes = append(writes, write{r.ID.Name, r.Reply})
	}
	return writes
}

// wroteAll reports whether a worker certainly did its tick, and was not turned away.
func (c *checker) wroteAll(e Exit) bool {
	writes := plainWrites(e)
	return !e.Failed() && writes != nil && slices.ContainsFunc(c.wholeRuns, func(whole []write) bool { return slices.Equal(whole, writes) })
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
	return c.standards[mode].judge(c.masks.apply(mode, rowsOf(seen)), interrupted), nil
}
