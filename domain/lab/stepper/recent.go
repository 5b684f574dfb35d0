package stepper

import (
	"context"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// RecentRun is a finished run: enough to list it, and to rebuild it.
type RecentRun struct {
	Scenario   string            `db:"scenario"`
	Mode       gate.Mode         `db:"mode"`
	Without    string            `db:"without_safeguards"` // a comma list
	FirstToken engine.Token      `db:"first_token"`
	Expected   int64             `db:"expected"`
	Final      int64             `db:"final"`
	Verdict    invariant.Verdict `db:"verdict"`
	FinishedAt time.Time         `db:"finished_at"`
}

// Archive keeps a bounded number of finished runs.
type Archive interface {
	Keep(ctx context.Context, run RecentRun) error
	// Recent lists up to limit runs in the given modes, newest first.
	Recent(ctx context.Context, limit int, modes ...gate.Mode) ([]RecentRun, error)
}

func recentRun(r lab.Run) RecentRun {
	judgement := r.Judge()
	return RecentRun{
		Scenario: r.Scenario.Name, Mode: r.Mode(), Without: scenario.JoinSafeguards(r.Without), FirstToken: r.FirstToken,
		Expected: judgement.Expected, Final: r.Summary(), Verdict: judgement.Verdict,
	}
}
