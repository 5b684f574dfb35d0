package frozen

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// atOnce keeps the trials within PostgreSQL's 100 connections.
const atOnce = 7

func TestMain(m *testing.M) {
	if order := os.Getenv(orderVariable); order != "" {
		os.Exit(workerMain(order))
	}
	os.Exit(servertest.Main(m))
}

func TestFrozenHolder(t *testing.T) {
	page, err := os.ReadFile("../../../docs/library/comparison.md")
	if err != nil {
		t.Fatal(err)
	}
	// Trials mostly wait, and t.Parallel would run only one for each core.
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	rows := make([]string, len(trials))
	for i, trial := range trials {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(fmt.Sprintf("%s/%d", trial.contender.name, i), func(t *testing.T) {
				got, holderSaw := play(t, i)
				rows[i] = row(trial, got, holderSaw)
				if got != trial.want {
					t.Errorf("got %+v, want %+v", got, trial.want)
				}
				if !strings.Contains(section(string(page), trial.contender.name), rows[i]) {
					t.Errorf("docs/library/comparison.md lacks the row\n%s", rows[i])
				}
			})
		})
	}
	running.Wait()
	t.Log(tables(rows))
}

// play runs a trial, and returns its outcome and how the holder's frozen attempt ended.
func play(t *testing.T, index int) (got outcome, holderSaw string) {
	trial := trials[index]
	world := newWorld(t, index)

	holder := start(t, world.order(holderLease, trial.frozen, taskA))
	holder.awaitPause()
	holder.freeze()
	if overdue := trial.contender.overdue; overdue != nil {
		servertest.Eventually(t, "the job to be overdue", func() bool { return overdue(t, world.pool) })
	}

	var successor *process
	blocked := false
	switch trial.successor {
	case readA:
		successor = start(t, world.order(successorLease, afterRead, taskA, taskB))
		successor.awaitPause()
	case onlyB:
		successor = start(t, world.order(successorLease, "", taskB))
		successor.awaitDone()
	case doBoth:
		successor = start(t, world.order(successorLease, "", taskA, taskB))
		// A lock that PostgreSQL is going to take away is worth waiting for.
		limited := trial.guards.has(idleLimit) || trial.contender.limitsTransactions
		servertest.Eventually(t, "the successor to finish or block", func() bool {
			blocked = !limited && world.blocked()
			return blocked || successor.done()
		})
	}

	holder.thaw()
	holderSaw = holder.awaitAttempt()
	if trial.successor == readA {
		if settled := trial.contender.settled; settled != nil {
			servertest.Eventually(t, "the holder's attempt to be recorded", func() bool { return settled(t, world.pool) })
		}
		successor.proceed()
	}
	holder.awaitDone()
	successor.awaitDone()

	got = world.judge()
	got.blocked = blocked
	return got, holderSaw
}
