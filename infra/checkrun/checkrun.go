// Package checkrun is the rig of `jobsafety check`: it runs a job as two workers behind proxies,
// on private servers, and inflicts the faults. Package check decides what to run, and judges.
// It is not API.
package checkrun

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

// Job is a check file made ready to run.
type Job struct {
	File check.File
	// Schema is the text of the file's schema.
	Schema string
	// Command runs one tick. Setup may be nil.
	Command, Setup Program
}

// Servers are a PostgreSQL and a Redis that nothing else uses, since a check wipes both.
type Servers struct {
	local *localserver.Servers
	busy  sync.Mutex
}

// Options say how to start the servers.
type Options struct {
	// Progress receives a line for each step that takes time. It may be nil.
	Progress io.Writer
	// ForTests is as in [localserver.Options].
	ForTests bool
}

// Start starts servers. The caller must Close them.
func Start(ctx context.Context, options Options) (*Servers, error) {
	local, err := localserver.Start(ctx, localserver.Options{Progress: options.Progress, ForTests: options.ForTests})
	if err != nil {
		return nil, err
	}
	if err := tune(ctx, local.DatabaseURL); err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return &Servers{local: local}, nil
}

// Close stops the servers and removes their files.
func (s *Servers) Close() error { return s.local.Close() }

// Check checks a job. Checks on the same servers take turns.
func (s *Servers) Check(ctx context.Context, job Job, options check.Options) (check.Report, error) {
	s.busy.Lock()
	defer s.busy.Unlock()
	r, err := openRig(ctx, s.local, job)
	if err != nil {
		return check.Report{}, err
	}
	defer r.close(ctx)
	return check.Run(ctx, job.File, r, options)
}
