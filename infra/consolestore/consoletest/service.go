// Package consoletest runs a real service for the console to show. It is for this module's tests only.
package consoletest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// Texts that break a page, or a link, that does not escape them.
const (
	Ledger = "books/2026 ünï & <b>#?%2F"
	Tenant = "acme/eu <i>ß+"
	Markup = `<script>alert("x")</script><img src=x>`
)

// Service is a namespace with its replicas. Its own job "post" does what a test hands it,
// "invoice" runs per tenant, and "pulse" ticks every second.
type Service struct {
	Namespace string
	Client    *jobs.Client
	Pool      *pgxpool.Pool
	Redis     *redis.Client
	// Bank can be asked and Mail cannot. Only Cards deduplicates.
	Bank, Mail, Cards *Provider
	Pulses, Invoices  atomic.Int64
	Receipts          sync.Map // from an effect's key to its receipt

	t    testing.TB
	work sync.Map // from a run's key to its work
}

// Patient retries only when a test asks for it.
var Patient = jobs.Retry{MaxAttempts: 20, Backoff: time.Hour}

type work = func(context.Context, *jobs.Run) error

// Database is a new database on the shared PostgreSQL, with the shared Redis. It is much cheaper than private servers.
func Database(t testing.TB) *localserver.Servers {
	t.Helper()
	shared, name := servertest.Shared(t), "console_"+strings.ToLower(rand.Text()[:8])
	address, err := url.Parse(shared.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	exec := func(sql string) {
		ctx := context.WithoutCancel(t.Context()) // which has ended by the cleanup
		conn, err := pgx.Connect(ctx, shared.DatabaseURL)
		if err == nil {
			defer conn.Close(ctx)
			_, err = conn.Exec(ctx, sql)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	exec(`CREATE DATABASE ` + name)
	t.Cleanup(func() { exec(`DROP DATABASE ` + name + ` WITH (FORCE)`) })
	address.Path = "/" + name
	return &localserver.Servers{DatabaseURL: address.String(), RedisURL: shared.RedisURL}
}

// New migrates the servers, and picks a namespace. No replica runs yet.
func New(t testing.TB, servers *localserver.Servers) *Service {
	t.Helper()
	s := &Service{
		t: t, Namespace: "shop-" + strings.ToLower(rand.Text()[:6]), Mail: &Provider{},
		Bank:  &Provider{promises: jobs.Guarantees{CanLookUp: true}},
		Cards: &Provider{promises: jobs.Guarantees{DeduplicatesFor: 24 * time.Hour}},
	}
	options, err := redis.ParseURL(servers.RedisURL)
	s.check(err)
	s.Redis = redis.NewClient(options)
	s.Pool, err = pgxpool.New(t.Context(), servers.DatabaseURL)
	s.check(err)
	t.Cleanup(func() { _ = s.Redis.Close(); s.Pool.Close() })
	s.check(jobs.Migrate(t.Context(), s.Pool))
	return s
}

// Start is New with the replica "web-1", which has the Service's own jobs.
func Start(t testing.TB, servers *localserver.Servers) *Service {
	t.Helper()
	s := New(t, servers)
	s.Run(jobs.Config{Replica: "web-1"})
	return s
}

// Run starts a replica, and makes it the Service's Client. It takes the name, jobs, version, region, lease TTL,
// retries and OnReceipt from differences. It runs until stop is called or the test ends.
func (s *Service) Run(differences jobs.Config) (stop func()) {
	s.t.Helper()
	config := s.config()
	config.Replica, config.Version, config.Region = differences.Replica, differences.Version, differences.Region
	config.LeaseTTL = cmp.Or(differences.LeaseTTL, config.LeaseTTL)
	config.EffectRetry = cmp.Or(differences.EffectRetry, config.EffectRetry)
	if differences.Jobs != nil {
		config.Jobs = differences.Jobs
	}
	if differences.OnReceipt != nil {
		config.OnReceipt = differences.OnReceipt
	}
	client, err := jobs.New(s.Pool, s.Redis, config)
	s.check(err)
	s.Client = client

	ctx, cancel := context.WithCancel(s.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- client.Run(ctx) }()
	end := sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
			s.t.Errorf("the service ended with: %v", err)
		}
	})
	s.t.Cleanup(end)
	servertest.Eventually(s.t, "the replica to register", func() bool {
		return s.Count(`SELECT count(*) FROM jobsafety.replicas JOIN jobsafety.lineups USING (namespace)
 WHERE namespace = $1 AND name = $2 AND gone IS NULL AND strpos(releases, release) > 0
   AND NOT EXISTS (SELECT FROM jobsafety.jobs WHERE namespace = $1 AND unplanned_from IS NOT NULL)`, config.Replica) > 0
	})
	return func() {
		servertest.Eventually(s.t, "the replica's start to be over", func() bool {
			return s.Count(`SELECT count(*) FROM jobsafety.replicas WHERE namespace = $1 AND name = $2 AND beats > 1`, config.Replica) > 0
		})
		end()
	}
}

func (s *Service) config() jobs.Config {
	count := func(n *atomic.Int64) work {
		return func(context.Context, *jobs.Run) error { n.Add(1); return nil }
	}
	return jobs.Config{
		Namespace: s.Namespace, Logger: slog.New(slog.DiscardHandler), PollInterval: 50 * time.Millisecond,
		LeaseTTL:    time.Hour, // a lease ends only when a test says so
		EffectRetry: jobs.Retry{MaxAttempts: 2, Backoff: time.Millisecond},
		Providers:   map[string]jobs.Provider{"bank": s.Bank, "mail": s.Mail, "cards": s.Cards},
		OnReceipt: func(_ context.Context, _ jobs.Tx, receipt jobs.Receipt) error {
			s.Receipts.Store(receipt.Key, receipt.Text)
			return nil
		},
		Jobs: []jobs.Job{
			{Name: "pulse", Resource: "pulse", Cron: "@every 1s", Work: count(&s.Pulses)},
			{Name: "invoice", Resource: "invoices", Cron: "0 2 29 2 *", TimeZone: "Europe/Paris", PerTenant: true, Work: count(&s.Invoices)},
			{Name: "post", Resource: Ledger, Work: func(ctx context.Context, run *jobs.Run) error {
				handed, _ := s.work.Load(run.Key)
				if do, ok := handed.(work); ok && do != nil {
					return do(ctx, run)
				}
				return nil
			}},
		},
	}
}

func (s *Service) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Count runs a query whose $1 is the namespace.
func (s *Service) Count(sql string, args ...any) (n int) {
	s.t.Helper()
	s.check(s.Pool.QueryRow(s.t.Context(), sql, append([]any{s.Namespace}, args...)...).Scan(&n))
	return n
}

// Exec runs a statement whose $1 is the namespace.
func (s *Service) Exec(sql string, args ...any) {
	s.t.Helper()
	_, err := s.Pool.Exec(s.t.Context(), sql, append([]any{s.Namespace}, args...)...)
	s.check(err)
}

// Post runs the job "post" once. Without work it just commits.
func (s *Service) Post(key string, do work) jobs.Result {
	s.work.Store("trigger:"+key, do)
	result, _ := s.Client.Trigger(s.t.Context(), "post", key) // the result has the reason
	return result
}

// Stall starts "post" and stops it after its claim. wake lets it try to commit.
func (s *Service) Stall(key string) (wake func() jobs.Result) {
	s.t.Helper()
	claimed, woken, ended := make(chan struct{}), make(chan struct{}), make(chan jobs.Result, 1)
	go func() {
		ended <- s.Post(key, func(context.Context, *jobs.Run) error { close(claimed); <-woken; return nil })
	}()
	select {
	case <-claimed:
	case result := <-ended:
		s.t.Fatalf("the run that should stall ended: %+v", result)
	}
	wake = sync.OnceValue(func() jobs.Result { close(woken); return <-ended })
	s.t.Cleanup(func() { wake() })
	return wake
}

// Expire ends the leases of "post", as their TTL would.
func (s *Service) Expire() {
	keys := redislease.Leases{Prefix: redislease.ProductionPrefix(s.Namespace)}
	s.check(s.Redis.Del(s.t.Context(), keys.LeaseKey(engine.LeaderLease, "post"), keys.LeaseKey(engine.ResourceLease, Ledger)).Err())
}

// Enqueue commits an effect, and returns its operation id.
func (s *Service) Enqueue(provider, key, orderingKey string) string {
	s.t.Helper()
	result := s.Post(rand.Text()[:8], func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error {
			return tx.Enqueue(ctx, jobs.Effect{Provider: provider, Key: key, OrderingKey: orderingKey, Body: []byte(Markup)})
		})
	})
	if result.State != jobs.Committed {
		s.t.Fatalf("enqueueing %q: %+v", key, result)
	}
	return string(engine.Effect{Namespace: s.Namespace, Provider: provider, Key: key}.ID())
}

// Await waits until an effect is in a state.
func (s *Service) Await(operation string, state engine.EffectState) {
	s.t.Helper()
	servertest.Eventually(s.t, "the effect to be "+string(state), func() bool {
		return s.Count(`SELECT count(*) FROM jobsafety.effects WHERE namespace = $1 AND operation_id = $2 AND state = $3`, operation, string(state)) == 1
	})
}

// Stuck enqueues an effect for a provider that is not Answering, and waits until it needs a person.
func (s *Service) Stuck(provider, key, orderingKey string) string {
	s.t.Helper()
	operation := s.Enqueue(provider, key, orderingKey)
	s.Await(operation, engine.EffectInReview)
	return operation
}

// HaveABadNight leaves, in this order on the Ledger: a commit; a takeover whose stale write was refused;
// a takeover of a worker that never finished; a failure; and a stuck effect, which it returns, with one behind it.
func (s *Service) HaveABadNight() (operation string) {
	s.t.Helper()
	s.check(s.Client.Authority(s.Pool).SetTenant(s.t.Context(), Tenant, true))
	s.check(s.Client.Authority(s.Pool).SetTenant(s.t.Context(), "globex", true))
	s.Post("monday", nil)

	wake := s.Stall("tuesday")
	s.Expire()
	s.Post("wednesday", nil)
	if result := wake(); result.Reason != jobs.StaleFence {
		s.t.Fatalf("the stale write ended as %+v", result)
	}
	s.Stall("thursday")
	s.Expire()
	s.Post("thursday", nil)
	s.Post("friday", func(context.Context, *jobs.Run) error { return errors.New(Markup) })

	operation = s.Stuck("bank", "charge:"+Tenant, "account")
	s.Enqueue("bank", "refund:"+strings.Repeat("x", 200), "account")
	return operation
}

// Provider applies whatever it is sent. Until it is Answering, every reply is lost.
type Provider struct {
	Answering, Declining atomic.Bool
	Sends, LookUps       atomic.Int64
	promises             jobs.Guarantees
}

// Guarantees implements [jobs.Provider].
func (p *Provider) Guarantees() jobs.Guarantees { return p.promises }

// Send implements [jobs.Provider].
func (p *Provider) Send(context.Context, string, []byte) (jobs.Reply, error) {
	p.Sends.Add(1)
	return p.reply("sent")
}

// LookUp implements [jobs.Provider].
func (p *Provider) LookUp(context.Context, string) (jobs.Reply, error) {
	p.LookUps.Add(1)
	return p.reply("found")
}

func (p *Provider) reply(receipt string) (jobs.Reply, error) {
	if p.Declining.Load() {
		return jobs.Reply{Answer: jobs.Declined, Text: "card declined"}, nil
	}
	if !p.Answering.Load() {
		return jobs.Reply{}, errors.New("502 " + Markup)
	}
	return jobs.Reply{Answer: jobs.Applied, Text: receipt}, nil
}
