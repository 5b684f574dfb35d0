package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/naive"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/provider"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/traffic"
)

// world implements [lab.World]. One goroutine at a time is awake in it, the
// mover's or an actor's, and that one holds turn.
type world struct {
	turn sync.Mutex

	scenario.Spec
	host      *Lab
	namespace string
	store     *postgres.Store
	account   *provider.Account
	keys      atomic.Pointer[[]redisKey] // Close reads it, perhaps while an abandoned move adds to it

	// life carries the recorder, and ends with the world. Actors use it in place of
	// the engine's contexts, whose deadlines would run on while they are parked.
	life     context.Context
	end      context.CancelFunc
	recorder *traffic.Recorder

	actors           map[string]*actor // the latest execution of each
	drawn            map[string]bool
	authority        invariant.Authority
	dropsCommitReply bool
	probes, nonces   int
	evidence         lab.Evidence
	fault            error // the first failure that no move asked for

	broken bool // only the mover touches this
}

// redisKey is a key that the world's workers may write.
type redisKey struct {
	lab.RedisKey
	key string
}

// Open implements [lab.Worlds].
func (l *Lab) Open(ctx context.Context, spec scenario.Spec) (lab.World, error) {
	if _, err := watch(ctx, l, func(ctx context.Context) (struct{}, error) { return struct{}{}, l.schema.ensure(ctx) }); err != nil {
		return nil, err
	}
	w := &world{
		Spec: spec, host: l, namespace: strings.ToLower(rand.Text()[:12]),
		authority: spec.Scenario.StartingAuthority(), actors: map[string]*actor{}, drawn: map[string]bool{},
	}
	if !spec.Brief {
		w.recorder = &traffic.Recorder{}
	}
	w.store = &postgres.Store{Pool: l.pool, Schema: postgres.Lab, Namespace: w.namespace, TransactionLimit: transactionLimit}
	w.account = l.provider.Open(w.namespace, spec.Scenario.Provider)
	w.life, w.end = context.WithCancel(traffic.With(context.WithoutCancel(ctx), w.recorder))
	w.keys.Store(new([]redisKey))
	for _, worker := range spec.Scenario.Workers {
		w.listKeys(spec.Scenario.RequestOf(worker, spec.Scenario.RegionEpoch))
	}
	l.janitor.adopt(w.footprint())

	if _, err := attempt(ctx, w, func(ctx context.Context) (struct{}, error) { return struct{}{}, w.seed(ctx) }); err != nil {
		w.Close(ctx)
		return nil, err
	}
	return w, nil
}

// attempt runs the call. A failure marks the world unusable.
func attempt[T any](ctx context.Context, w *world, call func(context.Context) (T, error)) (T, error) {
	value, err := watch(ctx, w.host, func(ctx context.Context) (T, error) {
		w.turn.Lock()
		defer w.turn.Unlock()
		return call(ctx)
	})
	w.broken = w.broken || err != nil
	return value, err
}

// Close implements [lab.World]. Parked actors unwind without reaching a server.
func (w *world) Close(ctx context.Context) {
	w.end()
	w.host.provider.Remove(w.namespace)
	w.host.janitor.release(ctx, w.footprint(), !w.broken)
}

// leases is a region's own Redis: a second region is a second prefix.
func (w *world) leases(region string) redislease.Leases {
	return redislease.New(w.host.redis, w.prefix()+":"+region)
}

func (w *world) prefix() string { return string(postgres.Lab) + ":" + w.namespace }

// canaryKey goes missing if Redis loses its data, and then the run is replayed.
func (w *world) canaryKey() string { return w.prefix() + ":canary" }

// listKeys notes the keys that a request will use, and reports whether any is new.
func (w *world) listKeys(request engine.Request) (added bool) {
	request = naive.Ports{Request: request}.Without(w.Without).Request
	leases := w.leases(request.Region)
	add := func(kind engine.LeaseKind, name, key string) {
		if keys := *w.keys.Load(); !slices.ContainsFunc(keys, func(k redisKey) bool { return k.key == key }) {
			keys = append(slices.Clip(keys), redisKey{lab.RedisKey{Region: request.Region, Kind: kind, Name: name}, key})
			w.keys.Store(&keys)
			added = true
		}
	}
	add(engine.LeaderLease, request.Job, leases.LeaseKey(engine.LeaderLease, request.Leadership()))
	add(engine.ResourceLease, request.Resource, leases.LeaseKey(engine.ResourceLease, request.Resource))
	add("", request.Resource, leases.CounterKey(request.Resource))
	return added
}

func (w *world) footprint() footprint {
	f := footprint{w.namespace, []string{w.canaryKey()}}
	for _, k := range *w.keys.Load() {
		f.RedisKeys = append(f.RedisKeys, k.key)
	}
	return f
}

// seed builds the starting world. The rows come first, so that the keys are listed before they exist.
func (w *world) seed(ctx context.Context) error {
	s := w.Scenario
	resources := []string{s.Resource}
	for _, worker := range s.Workers {
		resources = append(resources, worker.Resource)
	}
	rows := &pgx.Batch{}
	rows.Queue(asynchronousSQL)
	rows.Queue(seedSQL, w.namespace, w.footprint().RedisKeys, w.host.janitor.grace(), s.Home, s.RegionEpoch, scenario.Tenant, s.Revision, resources)
	if err := w.host.pool.SendBatch(ctx, rows).Close(); err != nil {
		return err
	}
	keys := w.host.redis.Pipeline()
	keys.Set(ctx, w.canaryKey(), 1, forever)
	for _, k := range *w.keys.Load() {
		if k.Kind == "" {
			keys.Set(ctx, k.key, int64(w.FirstToken-1), forever)
		}
	}
	_, err := keys.Exec(ctx)
	return err
}

// draw returns a short value that looks random, is new in this world, and is the same in a replay.
func (w *world) draw(purpose string) string {
	for n := 0; ; n++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %d", w.Scenario.Seed, purpose, n))
		if value := hex.EncodeToString(sum[:2]); !w.drawn[value] && sum[0] != 0 {
			w.drawn[value] = true
			return value
		}
	}
}

const seedSQL = `WITH
  a AS (INSERT INTO jobsafety_lab.sandboxes VALUES ($1, $2, now() + make_interval(secs => $3))),
  b AS (INSERT INTO jobsafety_lab.canaries VALUES ($1)),
  c AS (INSERT INTO jobsafety_lab.namespaces (namespace, home_region, region_epoch) VALUES ($1, $4, $5)),
  d AS (INSERT INTO jobsafety_lab.tenants (namespace, tenant, revision) VALUES ($1, $6, $7))
INSERT INTO jobsafety_lab.summaries (namespace, conflict_key) SELECT DISTINCT $1, unnest($8::text[])`
