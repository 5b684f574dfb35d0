package lab

import (
	"context"
	"strings"
)

// Worlds opens isolated worlds on real servers.
type Worlds interface {
	Open(ctx context.Context, spec Spec) (World, error)
}

// World is one run's workers, rows, keys and provider. It is not for concurrent
// use, and after an error it is only fit to be closed.
type World interface {
	// Play executes a move, and returns when its actor is parked or has ended.
	Play(ctx context.Context, move Move) (Trace, error)
	// Snapshot reads what the servers hold.
	Snapshot(ctx context.Context) (Snapshot, error)
	// Close ends the workers and removes everything that the world stored.
	Close(ctx context.Context)
}

// Server is the health of PostgreSQL or Redis.
type Server struct {
	Name    string
	Version string // empty while it is down
}

// Up reports whether the server answered.
func (s Server) Up() bool { return s.Version != "" }

// Health is the state of both servers.
type Health []Server

// Err is a DownError if any server is down.
func (h Health) Err() error {
	var down DownError
	for _, s := range h {
		if !s.Up() {
			down = append(down, s.Name)
		}
	}
	if down == nil {
		return nil
	}
	return down
}

// DownError names the servers that do not answer.
type DownError []string

func (e DownError) Error() string {
	if len(e) > 1 {
		return strings.Join(e, " and ") + " are not answering"
	}
	return e[0] + " is not answering"
}
