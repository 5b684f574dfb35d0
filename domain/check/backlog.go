package check

import (
	"context"
	"regexp"
	"slices"
)

// maxBatches bounds the further runs in which a job may show that its work runs out.
const maxBatches = 5

var (
	limitsRows   = regexp.MustCompile(` limit | fetch first `)
	skipsLocked  = regexp.MustCompile(` skip locked`)
	changesRows  = regexp.MustCompile(`\bupdate \S+ .*\bset |\bdelete from `)
	deletesBatch = regexp.MustCompile(`\bdelete from .* limit `)
	deletedSome  = regexp.MustCompile(`\bDELETE [1-9]`)
)

// ruleOutBacklog ends the check if a repeat may only have taken the next part of a backlog. Such a
// job has no right result for one tick, so every fault would seem to break it.
func (c *checker) ruleOutBacklog(ctx context.Context, p play) error {
	const doubt doubtError = "A second run of the tick changes the result, and seems to go on with a backlog that the first one left. " +
		"If so, give the job no more work than one run takes. If a tick should act only once, its work is applied twice."
	start, first := c.standards[Same].partial[0], c.standards[Same].right[0]
	leavesFirstBatch := !slices.ContainsFunc(first.differing(start), func(l line) bool { return p.got[l].count != first[l].count })
	purges := func(r Request) bool { return deletesBatch.MatchString(r.ID.Name) && deletedSome.MatchString(r.Reply) }
	switch {
	case p.got.calls().repeats(first), wipes(start, first, p.got):
		return nil
	case c.tookMoreRows(Same, p.got), slices.ContainsFunc(p.B.Requests, purges),
		leavesFirstBatch && c.hasStep(limitsRows) && c.hasStep(skipsLocked) && c.hasStep(changesRows):
		return doubt
	}
	// A backlog runs out. Work that is applied again does not.
	last := p.got
	for range maxBatches {
		exit, err := c.runAgain(ctx, c.file.Ticks[0], &p)
		if err != nil || exit.Failed() {
			return err
		}
		next, err := c.judgeNow(ctx, Same, false)
		if err != nil {
			return err
		}
		if next.got.equal(last) {
			return doubt
		}
		last = next.got
	}
	return nil
}

// wipes reports whether a repeat took a sum that the first run had raised back to its start, or to nothing.
func wipes(start, first, repeat result) bool {
	before, after := start.sums(), repeat.sums()
	for id, raised := range first.sums() {
		if raised > max(before[id], 0) && (after[id] == before[id] || after[id] == 0) {
			return true
		}
	}
	return false
}

// tookMoreRows reports whether a job that limits its rows changed starting rows that clean runs leave
// alone, beside others that they do change, and made no call twice.
func (c *checker) tookMoreRows(mode Mode, got result) bool {
	s := c.standards[mode]
	if !c.hasStep(limitsRows) || slices.ContainsFunc(s.right, got.calls().repeats) {
		return false
	}
	start, worked, further := s.partial[0], map[string]bool{}, map[string]bool{}
	for l, e := range start {
		kept := e.count
		for _, r := range s.right {
			kept = min(kept, r[l].count)
		}
		worked[l.source] = worked[l.source] || kept < e.count
		further[l.source] = further[l.source] || got[l].count < kept
		if worked[l.source] && further[l.source] {
			return true
		}
	}
	return false
}

func (c *checker) hasStep(name *regexp.Regexp) bool {
	return slices.ContainsFunc(c.steps, func(r Request) bool { return name.MatchString(r.ID.Name) })
}
