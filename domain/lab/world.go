package lab

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Worlds opens isolated worlds on real servers.
type Worlds interface {
	Moves
	Open(ctx context.Context, spec scenario.Spec) (World, error)
}

// Moves knows what each kind of move needs.
type Moves interface {
	// Possible reports whether a move would change a world that is in the given state.
	Possible(now Snapshot, move scenario.Move) bool
}

// World is one run's workers, rows, keys and provider. It is not for concurrent
// use, and after an error it is only fit to be closed.
type World interface {
	Moves
	// Play executes a move, and returns when its actor is parked or has ended.
	Play(ctx context.Context, move scenario.Move) (Evidence, error)
	// Snapshot reads what the servers hold, and where the actors are.
	Snapshot(ctx context.Context) (Snapshot, error)
	// Close ends the workers and removes everything that the world stored.
	Close(ctx context.Context)
}
