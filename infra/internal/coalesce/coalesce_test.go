package coalesce_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobsafety/jobsafety/infra/internal/coalesce"
)

// doubler answers twice its input after a millisecond. It leaves 3 to be called alone, and hangs on 0.
type doubler struct {
	coalesce.Group[int, int]
	mu    sync.Mutex
	trips []int // the number of calls in each
}

func newDoubler() *doubler {
	d := &doubler{}
	d.One = func(ctx context.Context, n int) (int, error) { return 2 * n, d.trip(ctx, n) }
	d.Many = func(ctx context.Context, ns []int) (results []coalesce.Result[int]) {
		err := d.trip(ctx, ns...)
		for _, n := range ns {
			results = append(results, coalesce.Result[int]{Value: 2 * n, Err: err, Alone: n == 3})
		}
		return results
	}
	return d
}

func (d *doubler) trip(ctx context.Context, ns ...int) error {
	d.mu.Lock()
	d.trips = append(d.trips, len(ns))
	d.mu.Unlock()
	answer := time.After(time.Millisecond)
	if slices.Contains(ns, 0) {
		answer = nil
	}
	select {
	case <-answer:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestCallsShareARoundTripOnlyWhenOneIsUnderWay(t *testing.T) {
	for name, c := range map[string]struct {
		calls, trips []int
		took         time.Duration
	}{
		"one":             {[]int{1}, []int{1}, time.Millisecond},
		"four":            {[]int{1, 2, 4, 5}, []int{1, 3}, 2 * time.Millisecond},
		"one is left out": {[]int{1, 2, 3}, []int{1, 2, 1}, 3 * time.Millisecond},
		"too many":        {slices.Repeat([]int{1}, 3+coalesce.MaxCalls), []int{1, coalesce.MaxCalls, 2}, 3 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			d, began := newDoubler(), time.Now()
			var callers sync.WaitGroup
			for _, n := range c.calls {
				callers.Go(func() {
					if got, err := d.Do(t.Context(), n); got != 2*n || err != nil {
						t.Errorf("%s: twice %d is %d, %v", name, n, got, err)
					}
				})
				synctest.Wait()
			}
			callers.Wait()
			if !slices.Equal(d.trips, c.trips) || time.Since(began) != c.took {
				t.Errorf("%s: round trips of %v in %s, want %v in %s", name, d.trips, time.Since(began), c.trips, c.took)
			}
		})
	}
}

func TestACallThatHangsOrLeavesHarmsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := newDoubler(), time.Now()
		leaving, done := context.WithTimeout(t.Context(), coalesce.Patience+time.Microsecond)
		defer done()
		for _, n := range []int{0, 1} {
			go func() {
				if _, err := d.Do(leaving, n); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("call %d returned %v", n, err)
				}
			}()
			synctest.Wait()
		}
		if got, err := d.Do(t.Context(), 2); got != 4 || err != nil || time.Since(began) != coalesce.Patience+time.Millisecond {
			t.Errorf("got %d, %v after %s", got, err, time.Since(began))
		}
	})
}

// synctest fails a test that leaves a goroutine behind.
func TestASharedRoundTripEndsWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		var callers sync.WaitGroup
		for i := range 3 {
			callers.Go(func() {
				ctx, done := context.WithTimeout(t.Context(), time.Duration(1+i)*time.Second)
				defer done()
				_, _ = d.Do(ctx, 0)
			})
			synctest.Wait()
		}
		callers.Wait()
		synctest.Wait()
		if !slices.Equal(d.trips, []int{1, 2}) {
			t.Errorf("round trips of %v", d.trips)
		}
	})
}
