package enginetest_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

var errJob = errors.New("the job's own error")

func mustNotRun(t *testing.T) et.Work {
	return func(context.Context, *et.Run) error {
		t.Error("the job ran")
		return nil
	}
}

func wantReleased(t *testing.T, w *et.World) {
	t.Helper()
	et.Want(t, "leases still held", w.Redis.Exists(t.Context(), w.LeaseKeys()...).Val(), 0)
}

func TestExecuteCommitsAndReleasesItsLeases(t *testing.T) {
	w := et.New(t)
	for i, key := range []string{"monday", "tuesday"} {
		e, err := w.Execute(key, w.Add(10))
		et.Must(t, err)
		et.Want(t, "state", e.State, engine.Committed)
		et.Want(t, "token", e.Token, engine.Token(i+1))
	}
	et.Want(t, "total", w.Total(), 20)
	wantReleased(t, w)
}

func TestTwoReplicasInTurnRunATickOnce(t *testing.T) {
	w := et.New(t)
	_, err := w.Execute("monday", func(context.Context, *et.Run) error { return nil }) // no commit of its own
	et.Must(t, err)

	e, err := w.Execute("monday", mustNotRun(t))
	et.WantError(t, err, engine.AlreadyDone)
	et.Want(t, "recorded", w.Recorded(e), "SKIPPED ALREADY_DONE")
}

func TestContendersAreSkipped(t *testing.T) {
	w := et.New(t)
	_, err := w.Execute("monday", func(ctx context.Context, _ *et.Run) error {
		replica, _ := w.Execute("tuesday", mustNotRun(t))
		et.Want(t, "same job", replica.Reason, engine.LeaderContended)

		request := et.Request("monday")
		request.Job = "backfill"
		other, _ := w.Coordinator().Execute(ctx, request, mustNotRun(t))
		et.Want(t, "same resource", other.Reason, engine.FenceContended)
		et.Want(t, "executions stored", et.Value[int](w, `SELECT count(*) FROM jobsafety.executions WHERE namespace = $1`), 1)
		return nil
	})
	et.Must(t, err)
}

func TestLostAuthorityIsRecorded(t *testing.T) {
	w := et.New(t)
	atCommit, _ := w.Execute("monday", func(ctx context.Context, run *et.Run) error {
		et.Must(t, w.Operator.SetTenant(ctx, et.Tenant, false))
		_ = w.Add(10)(ctx, run)
		return nil // a job cannot hide the refusal
	})
	atClaim, _ := w.Execute("monday", mustNotRun(t))
	et.Want(t, "at the commit", w.Recorded(atCommit), "REJECTED STALE_MEMBERSHIP")
	et.Want(t, "at the claim", w.Recorded(atClaim), "REJECTED STALE_MEMBERSHIP")
}

func TestSuccessorResumesFromTheLastBatch(t *testing.T) {
	w := et.New(t)
	count := func(failAt byte) et.Work {
		return func(ctx context.Context, run *et.Run) error {
			next := byte(1)
			if at := run.Checkpoint(); at != nil {
				next = at[0] + 1
			}
			for ; next <= 4; next++ {
				if next == failAt {
					return errJob
				}
				if err := run.CommitBatch(ctx, []byte{next}, w.SetTotal(w.Total()*10+int(next))); err != nil {
					return err
				}
			}
			return nil
		}
	}
	first, err := w.Execute("monday", count(3))
	et.WantError(t, err, errJob)
	et.Want(t, "batches", first.Batches, 2)

	_, err = w.Execute("monday", count(0))
	et.Must(t, err)
	et.Want(t, "total", w.Total(), 1234)
}

func TestFailingJobCommitsNothingAndCanBeRetried(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":                      func() error { return errJob },
		"panic":                      func() error { panic("boom") },
		"another execution's reason": func() error { return fmt.Errorf("%w: %w", errJob, engine.AlreadyDone) },
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t)
			before := func(context.Context, *et.Run) error { return fail() }
			inside := func(ctx context.Context, run *et.Run) error {
				return run.Commit(ctx, func(tx *postgres.Tx) error { return errors.Join(w.SetTotal(10)(tx), fail()) })
			}
			for _, work := range []et.Work{before, inside} {
				e, err := w.Execute("monday", work)
				et.Want(t, "recorded", w.Recorded(e), "FAILED DOMAIN_FAILURE")
				et.Want(t, "the error is the job's", errors.Is(err, errJob) || strings.Contains(e.Detail, "panic: boom"), true)
				et.Want(t, "the error says done", errors.Is(err, engine.AlreadyDone), false)
				et.Want(t, "stored", w.Stored(), et.Stored{})
				wantReleased(t, w)
			}
			_, err := w.Execute("monday", w.Add(10))
			et.Must(t, err)
		})
	}
}

func TestRunCanBeReadButNotCommittedInsideACommit(t *testing.T) {
	w := et.New(t)
	_, err := w.Execute("monday", func(ctx context.Context, run *et.Run) error {
		_ = run.Commit(ctx, func(tx *postgres.Tx) error {
			_ = run.Commit(ctx, w.SetTotal(99))
			return w.SetTotal(int(run.Execution().Token) + len(run.Checkpoint()))(tx)
		})
		return nil
	})
	et.WantError(t, err, engine.ErrCommitInProgress)
	et.Want(t, "total", w.Total(), 0)
}

func TestRacingWorkersLoseNoUpdate(t *testing.T) {
	w := et.New(t)
	const ticks = 25
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for tick := 0; tick < ticks; {
				e, err := w.Execute(strconv.Itoa(tick), func(ctx context.Context, run *et.Run) error {
					total := w.Total()
					if run.Execution().Token%3 == 0 {
						w.ExpireLeases()
					}
					return run.Commit(ctx, w.SetTotal(total+1))
				})
				if e.State == engine.Failed {
					t.Error(err)
					return
				}
				if err == nil || e.Reason == engine.AlreadyDone {
					tick++
				}
			}
		})
	}
	workers.Wait()
	et.Want(t, "total", w.Total(), ticks)
	et.Want(t, "commits", w.Stored().Committed, ticks)
}

// deadlineOfClaim notes how long the engine would wait for a claim.
type deadlineOfClaim struct {
	*postgres.Store
	left *time.Duration
}

func (s deadlineOfClaim) Claim(ctx context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	deadline, _ := ctx.Deadline()
	*s.left = time.Until(deadline)
	return s.Store.Claim(ctx, e, checks)
}

// The leases are renewed while the claim waits, so an endless wait would stop the job on every replica.
func TestAClaimHasADeadline(t *testing.T) {
	w := et.New(t)
	var left time.Duration
	coordinator := w.Coordinator()
	coordinator.Store = deadlineOfClaim{w.Store, &left}
	_, err := coordinator.Execute(t.Context(), et.Request("monday"), w.Add(1))
	et.Must(t, err)
	if left <= 0 || left > 30*time.Second {
		t.Errorf("the claim had %s", left)
	}
}
