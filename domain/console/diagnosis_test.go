package console

import (
	"strings"
	"testing"
	"time"
)

func TestATickThatBeganLateIsNotCalledSlow(t *testing.T) {
	due := time.Date(2026, 7, 1, 2, 0, 0, 0, time.UTC)
	now := due.Add(time.Hour)
	for began, want := range map[time.Time]string{due: "usually takes this long", now.Add(-time.Second): "catching up"} {
		lane := Lane{Key: "tick", Owner: "a", Oldest: &due, Lease: Lease{Known: true, Owner: "a", Claim: &Claim{Owner: "a", At: began}}}
		if d := lane.Diagnose(Job{}, now); !strings.Contains(d.Advice, want) {
			t.Errorf("begun at %s: %q, want %q", began, d.Advice, want)
		}
	}
}
