package backend

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/health"
)

const (
	// probeLimit is how long a server may stay silent before it counts as down.
	probeLimit = 1500 * time.Millisecond
	// healthAge is how long an answer is reused, so that many pages cost one probe.
	healthAge = 250 * time.Millisecond
)

type prober struct {
	pool *pgxpool.Pool

	mu     sync.Mutex // held during a probe, so that callers share its answer
	report health.Report
	ended  time.Time
}

// Health reports on both servers, from a probe that ended moments ago.
func (b *Backend) Health(ctx context.Context) health.Report {
	return b.HealthSince(ctx, time.Now().Add(-healthAge))
}

// HealthSince is Health from a probe that ended after a given time.
func (b *Backend) HealthSince(ctx context.Context, since time.Time) health.Report {
	p := &b.prober
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended.After(since) {
		return p.report
	}
	// The answer is shared, so one caller's hanging up must not spoil it.
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), probeLimit)
	defer done()

	report := health.Report{{Name: "PostgreSQL"}, {Name: "Redis"}}
	var probes sync.WaitGroup
	probes.Go(func() { report[0].Version = b.postgresVersion(ctx) })
	probes.Go(func() { report[1].Version, report[1].Refusal = b.redisVersion(ctx) })
	probes.Wait()
	p.report, p.ended = report, time.Now()
	return report
}

// redisVersion keeps only the code of a refusal, because any visitor may see it.
func (b *Backend) redisVersion(ctx context.Context) (version, refusal string) {
	version, err := b.redis.Version(ctx)
	if reply, ok := errors.AsType[redis.Error](err); ok {
		refusal, _, _ = strings.Cut(reply.Error(), " ")
	}
	return version, refusal
}

func (b *Backend) postgresVersion(ctx context.Context) string {
	for range 2 { // the kept connection may date from before a restart
		var version string
		if b.prober.pool.QueryRow(ctx, `SHOW server_version`).Scan(&version) == nil {
			number, _, _ := strings.Cut(version, " ")
			return number
		}
		b.prober.pool.Reset()
	}
	return ""
}
