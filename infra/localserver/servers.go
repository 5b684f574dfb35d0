package localserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// Options says which servers to start and where they keep their data.
type Options struct {
	// A URL that is given is used as it is, and that server is not started.
	// If it does not answer, Start fails: there is no falling back.
	DatabaseURL, RedisURL string
	// DataDir keeps the data between runs. Empty means a temporary directory
	// that Close removes.
	DataDir string
	// ForTests starts PostgreSQL from a prepared data directory, with fsync off. Its data
	// survives a crash of the server, but not of the machine. With a DataDir it has no effect.
	ForTests bool
	// Progress receives a line for each step that takes time. It may be nil.
	Progress io.Writer
}

// Servers is a PostgreSQL and a Redis that have both answered.
type Servers struct {
	DatabaseURL, RedisURL string
	// Postgres and Redis are nil when their URL was given.
	Postgres, Redis *Process

	space *workspace
}

// Start returns once both servers answer. The context bounds only the start:
// the servers run until Close, or until this process ends.
func Start(ctx context.Context, o Options) (*Servers, error) {
	if o.DatabaseURL != "" {
		if err := pingPostgres(ctx, o.DatabaseURL); err != nil {
			return nil, givenURLError(postgres, err)
		}
	}
	if o.RedisURL != "" {
		if err := pingRedis(ctx, o.RedisURL); err != nil {
			return nil, givenURLError(redis, err)
		}
	}
	s := &Servers{DatabaseURL: o.DatabaseURL, RedisURL: o.RedisURL}
	if s.DatabaseURL != "" && s.RedisURL != "" {
		return s, nil
	}
	if err := s.startMissing(ctx, o); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Servers) startMissing(ctx context.Context, o Options) (err error) {
	report := progress{o.Progress}
	if s.space, err = openWorkspace(ctx, o.DataDir); err != nil {
		return err
	}
	if s.DatabaseURL == "" {
		if s.Postgres, err = startPostgres(ctx, s.space, o.ForTests && s.space.temporary(), report); err != nil {
			return err
		}
		s.DatabaseURL = s.Postgres.url
	}
	if s.RedisURL == "" {
		if s.Redis, err = startRedis(ctx, s.space, report); err != nil {
			return err
		}
		s.RedisURL = s.Redis.url
	}
	return nil
}

// SocketDir creates a directory that only this user can enter, whose path is short enough
// for sockets. It goes when the private servers do, of which there must be one.
func (s *Servers) SocketDir() (string, error) { return os.MkdirTemp(s.space.temp, "") }

// Close stops the servers that Start started and removes their temporary
// files. Calling it again does nothing.
func (s *Servers) Close() error {
	if s.space == nil {
		return nil
	}
	var errs []error
	for _, p := range []*Process{s.Redis, s.Postgres} {
		if p != nil {
			errs = append(errs, p.close())
		}
	}
	return errors.Join(append(errs, s.space.close())...)
}

func givenURLError(of product, err error) error {
	return fmt.Errorf("cannot use the configured %s: %w; check %s, or leave it out to get a private local server",
		of.name, err, of.urlFlag)
}

// progress tells a waiting person what is taking the time.
type progress struct{ w io.Writer }

func (p progress) printf(format string, args ...any) {
	if p.w != nil {
		_, _ = fmt.Fprintf(p.w, format+"\n", args...)
	}
}
