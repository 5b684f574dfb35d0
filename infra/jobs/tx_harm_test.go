package jobs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// hostileError panics in every method that package errors or fmt may call.
type hostileError struct{}

func (hostileError) Error() string { panic(hostileError{}) }
func (hostileError) Unwrap() error { panic("Unwrap") }
func (hostileError) Is(error) bool { panic("Is") }
func (hostileError) As(any) bool   { panic("As") }

func TestNothingThatAJobReturnsEndsTheProcess(t *testing.T) {
	w := newWorld(t)
	for name, fail := range map[string]func() error{
		"a nil *PathError":       func() error { return (*fs.PathError)(nil) },
		"a nil *PgError":         func() error { return (*pgconn.PgError)(nil) },
		"a nil *ConnectError":    func() error { return (*pgconn.ConnectError)(nil) },
		"a wrapped nil":          func() error { return fmt.Errorf("read: %w", (*fs.PathError)(nil)) },
		"a permanent nil":        func() error { return jobs.Permanent((*fs.PathError)(nil)) },
		"panicking methods":      func() error { return hostileError{} },
		"a panic that panics":    func() error { panic(hostileError{}) },
		"Goexit":                 func() error { runtime.Goexit(); return nil },
		"NUL and broken UTF-8":   func() error { return errors.New("\x00\xff") },
		"another run's verdict":  func() error { return jobs.AlreadyDone },
		"another run's lost TTL": func() error { return jobs.ErrLeaseLost },
	} {
		for place, do := range map[string]work{
			"Work":  func(context.Context, *jobs.Run) error { return fail() },
			"write": committing(func(context.Context, jobs.Tx) error { return fail() }),
		} {
			result, err := w.trigger(name+place, do)
			et.Want(t, name+" from "+place, result.Reason, jobs.DomainFailure)
			et.WantError(t, err, jobs.DomainFailure)
			et.Want(t, "its text is there", err.Error() != "" && !errors.Is(err, fs.ErrClosed), true)
		}
	}
	w.want(`SELECT DISTINCT failures FROM jobsafety.ticks WHERE namespace = $1`, "1")
}

func TestAnErrorIsClippedAndLosesItsSecretsBeforeItIsStoredOrLogged(t *testing.T) {
	w := newWorld(t)
	failure := errors.New(`Get "https://ann:SECRET@rates.example/v1?api_key=SECRET": refused; postgres://app:SECRET@db/app ` + strings.Repeat("é", 1<<20))
	for place, do := range map[string]work{
		"Work":    func(context.Context, *jobs.Run) error { return failure },
		"write":   committing(func(context.Context, jobs.Tx) error { return failure }),
		"a panic": func(context.Context, *jobs.Run) error { panic(failure) },
		"after the commit": func(ctx context.Context, run *jobs.Run) error {
			return errors.Join(run.Commit(ctx, w.note(ctx, "done")), failure)
		},
		"PostgreSQL": committing(func(_ context.Context, tx jobs.Tx) error {
			return tx.ExecAtCommit(`SELECT $1::text::int`, failure.Error())
		}),
	} {
		var log bytes.Buffer
		config := only(jobs.Job{Work: do})
		config.Namespace, config.Logger = w.Store.Namespace, slog.New(slog.NewJSONHandler(&log, nil))
		client, err := jobs.New(w.pool, w.rdb, config)
		et.Must(t, err)
		_, err = client.Trigger(t.Context(), "job", place)
		et.Want(t, place+": the caller can still match it", errors.Is(err, failure), place != "a panic" && place != "PostgreSQL")

		stored := w.read(`SELECT detail FROM jobsafety.executions WHERE namespace = $1 AND trigger_key = 'trigger:` + place + `'`)
		for where, text := range map[string]string{"stored": stored, "logged": log.String(), "returned": err.Error()} {
			if strings.Contains(text, "SECRET") || !strings.Contains(text, "rates.example/v1?api_key=") || len(text) > 5000 {
				t.Errorf("from %s, %s as %d bytes: %.300s", place, where, len(text), text)
			}
		}
	}
}

// weighed measures the live heap whenever much is sent.
type weighed struct {
	net.Conn
	peak *uint64
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (c weighed) Write(request []byte) (int, error) {
	if len(request) > 1<<19 {
		*c.peak = max(*c.peak, liveHeap())
	}
	return c.Conn.Write(request)
}

// The collector lets the heap grow to twice what is live, so this keeps a process within three
// times the bodies. The test is not parallel, because it weighs the whole process.
func TestACommitKeepsLittleMoreThanOneCopyOfItsEffects(t *testing.T) {
	const count, size = 32, 1 << 20
	var peak uint64
	w := world{World: et.New(t), t: t, polls: &polls{}}
	w.rdb = w.Redis
	w = w.withPool(func(c *pgxpool.Config) {
		c.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return weighed{conn, &peak}, err
		}
	})
	body := make([]byte, size)
	config := only(jobs.Job{Work: committing(func(ctx context.Context, tx jobs.Tx) (err error) {
		for i := range count {
			err = errors.Join(err, tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: fmt.Sprint(i), Body: body}))
		}
		return err
	})})
	config.Providers = map[string]jobs.Provider{"billing": newReceiver(t).hook()}
	client, before := w.client(config), liveHeap()
	_, err := client.Trigger(t.Context(), "job", "k")
	et.Must(t, err)
	w.want(`SELECT count(*) FROM jobsafety.effects WHERE namespace = $1`, fmt.Sprint(count))
	if ratio := (float64(peak) - float64(before)) / (count * size); peak == 0 || ratio > 1.5 {
		t.Errorf("the live heap grew by %.2f times the bodies", ratio)
	}
}
