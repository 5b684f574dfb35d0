package consolestore

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/health"
)

const (
	probeLimit = 1500 * time.Millisecond
	// probeAge is how long an answer is reused, so that many pages take one connection from the service.
	probeAge = time.Second
)

// prober says whether PostgreSQL, and then Redis, answers.
type prober interface {
	Health(ctx context.Context) health.Report
	HealthSince(ctx context.Context, since time.Time) health.Report
}

// clientProber asks through a service's own clients, and so opens nothing that would have to be closed.
type clientProber struct {
	pool  *pgxpool.Pool
	redis redis.UniversalClient

	mu     sync.Mutex // held during a probe, so that callers share its answer
	report health.Report
	ended  time.Time
}

func (p *clientProber) Health(ctx context.Context) health.Report {
	return p.HealthSince(ctx, time.Now().Add(-probeAge))
}

func (p *clientProber) HealthSince(ctx context.Context, since time.Time) health.Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended.After(since) {
		return p.report
	}
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), probeLimit) // the answer is shared
	defer done()

	report := health.Report{{Name: "PostgreSQL"}, {Name: "Redis"}}
	var probes sync.WaitGroup
	probes.Go(func() { report[0].Version = p.postgresVersion(ctx) })
	probes.Go(func() {
		if p.redis.Ping(ctx).Err() == nil {
			report[1].Version = "connected" // its user need not be allowed INFO
		}
	})
	probes.Wait()
	p.report, p.ended = report, time.Now()
	return report
}

func (p *clientProber) postgresVersion(ctx context.Context) string {
	for range p.pool.Stat().IdleConns() + 1 { // each may date from before a restart
		var version string
		if p.pool.QueryRow(ctx, `SHOW server_version`).Scan(&version) == nil {
			number, _, _ := strings.Cut(version, " ")
			return number
		}
	}
	if stat := p.pool.Stat(); stat.AcquiredConns() == stat.MaxConns() {
		return "busy" // the service has every connection, which does not make the server dead
	}
	return ""
}
