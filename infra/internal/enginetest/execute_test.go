package enginetest_test

import (
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
)

func TestExecuteCommitsAndReleasesItsLeases(t *testing.T) {
	w := et.New(t)
	for i, key := range []string{"monday", "tuesday"} {
		e, err := w.Execute(key, w.Add(10))
		et.Must(t, err)
		et.Want(t, "state", e.State, engine.Committed)
		et.Want(t, "token", e.Token, engine.Token(i+1))
	}
	et.Want(t, "total", w.Total(), 20)
}
