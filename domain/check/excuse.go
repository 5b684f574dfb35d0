package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// excuse looks for a cause of a wrong result that lies in the check: a lease that no jump has
// ended, or a question that the stand-in provider cannot answer. The rig must be as p left it.
func (c *checker) excuse(ctx context.Context, s Schedule, p play) (string, error) {
	const remedy = "If that is a lease, set lease to the time that it takes to run out, or expire to SQL that ends it. " +
		"If nothing ever clears it, one failure stops the job for good."
	if s.Fault == Repeat {
		if err := c.ruleOutBacklog(ctx, p); err != nil {
			return "", err
		}
	} else if c.tookMoreRows(s.Mode, p.got) {
		return "After a fault the job went on to rows that it otherwise leaves for a later tick, as one does that takes a batch at a time. " +
			"Give it no more starting rows than one run takes.", nil
	}
	switch surplus := c.standards[s.Mode].surplus(p.got); {
	case slices.Equal(surplus, []string{ledger}) && asksProvider(p.events):
		return "A call to the provider was doubled, but the job looks its calls up first, and the stand-in provider answers every lookup with an empty list. " +
			"Send an Idempotency-Key, which it honours.", nil
	case slices.Equal(surplus, []string{ledger}) && p.expected.hasKeyInCall():
		return "A call to the provider was doubled, but it seems to carry its idempotency key in its body, where the stand-in provider does not look. " +
			"Send it as the Idempotency-Key header too.", nil
	case surplus != nil || s.Fault == Repeat:
		return "", nil
	}
	if key := c.leases.abandonedKey(p.events[len(p.events)-1].Stored); key != "" {
		return fmt.Sprintf("A retry was turned away by the Redis key %s, which holds a time and has no TTL. %s", key, remedy), nil
	}
	tables := c.leases.abandonedTables(s.Fault, p.events, c.options.Now())
	if tables == nil {
		return "", nil
	}
	// The rows are the cause if the job does more once they are gone.
	if err := c.rig.Restore(ctx, tables); err != nil {
		return "", err
	}
	before, err := c.judgeNow(ctx, s.Mode, true)
	if err != nil {
		return "", err
	}
	for _, tick := range s.Mode.distinct(c.file.Ticks) {
		if _, err := c.runAgain(ctx, tick, &p); err != nil {
			return "", err
		}
	}
	if after, err := c.judgeNow(ctx, s.Mode, true); err != nil || after.got.equal(before.got) {
		return "", err
	}
	return fmt.Sprintf("A retry was turned away by a row that an unfinished worker left in %s. %s", strings.Join(tables, ", "), remedy), nil
}
