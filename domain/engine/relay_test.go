package engine_test

import (
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	backoff := engine.Backoff{First: time.Second, Limit: 5 * time.Second}
	for attempt, seconds := range map[int]int{1: 1, 2: 2, 3: 4, 4: 5, 1000: 5} {
		if got := backoff.After(attempt); got != time.Duration(seconds)*time.Second {
			t.Errorf("after attempt %d: got %s, want %ds", attempt, got, seconds)
		}
	}
}
