package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
)

// Both read 0, and their commits arrive in token order, so the fence alone would accept both.
func TestClaimShutsOutAnOlderReader(t *testing.T) {
	w := et.New(t)
	a, b := w.Claim("monday", 41), w.Claim("tuesday", 42)
	et.WantError(t, w.Commit(a, w.SetTotal(10)), engine.StaleFence)
	et.Must(t, w.Commit(b, w.SetTotal(20)))
}

func TestClaimNeedsATokenAboveTheClaimedOne(t *testing.T) {
	w := et.New(t)
	holder := w.Claim("monday", 42)
	for _, token := range []engine.Token{41, 42} {
		_, err := w.TryClaim(et.Execution("tuesday", token))
		et.WantError(t, err, engine.StaleFence)
	}
	et.Must(t, w.Commit(holder, et.Nothing))
}

func TestClaimReadsWhatItWaitedFor(t *testing.T) {
	w := et.New(t)
	finish := w.StallCommit(batch(w.Claim("monday", 41), "row 100"), w.SetTotal(10))

	var claim engine.Claim
	successor := et.Execution("monday", 42)
	claimed := w.Blocked(func() (err error) {
		claim, err = w.Store.Claim(t.Context(), successor, successor.ClaimChecks())
		return err
	})
	et.Must(t, finish())
	et.Must(t, claimed())
	et.Want(t, "checkpoint", string(claim.Checkpoint), "row 100")
	et.Want(t, "total", w.Total(), 10)
}

func TestClaimSeesAKeyThatCommittedWhileItWaited(t *testing.T) {
	w := et.New(t).WithPool(func(c *pgxpool.Config) {
		c.ConnConfig.RuntimeParams["default_transaction_isolation"] = "repeatable read" // must not matter
	})
	finish := w.StallCommit(et.Final(w.Claim("monday", 41)), et.Nothing)
	claimed := w.Blocked(func() error {
		_, err := w.TryClaim(et.Execution("monday", 42))
		return err
	})
	et.Must(t, finish())
	et.WantError(t, claimed(), engine.AlreadyDone)
}

func TestClaimRefusesACheckpointOfANewerWriter(t *testing.T) {
	w := et.New(t)
	et.Must(t, w.Operator.RaiseCheckpointSchema(t.Context(), 2))
	v2 := w.Claim("monday", 41)
	v2.Version = 2
	et.Must(t, w.Store.Commit(t.Context(), batch(v2, "new format"), v2.CommitChecks(), et.Nothing))

	_, err := w.TryClaim(et.Execution("monday", 42))
	et.WantError(t, err, engine.IncompatibleVersion)
	w.Claim("tuesday", 43)
}
