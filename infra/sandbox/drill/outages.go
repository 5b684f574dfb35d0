package drill

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/proxy"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/wire"
)

// The exchanges that faults aim at.
var (
	redisScript  = proxy.Target{Request: "evalsha"}
	providerCall = proxy.Target{Request: "POST /"}
	landedCommit = proxy.Target{Request: wire.AttemptPrefix, Next: true, Replies: []string{"COMMIT\x00"}}
	judgedCommit = proxy.Target{Request: wire.AttemptPrefix, Next: true, Replies: []string{"COMMIT\x00", "STALE_FENCE"}}
)

// hitLine hurts a worker's connections.
func (r *run) hitLine(w *worker, fault drill.Fault) {
	ctx, done := context.WithTimeout(r.hurting, aimLimit)
	defer done()
	fired := false
	switch fault.Kind {
	case drill.CutRedis:
		r.cut(w, w.redis, fault)
	case drill.CutPostgres:
		r.cut(w, w.postgres, fault)
	case drill.CutProvider:
		r.cut(w, w.provider, fault)
	case drill.LoseRedisReply:
		fired = w.redis.LoseReply(ctx, redisScript)
	case drill.LoseCommitReply:
		fired = w.postgres.LoseReply(ctx, landedCommit)
	case drill.LoseProviderReply:
		fired = w.provider.LoseReply(ctx, providerCall)
	default:
		fired = w.postgres.Delay(ctx, judgedCommit, fault.For)
	}
	if fired {
		r.locked(func() { r.fired(fault.Kind, "Worker %d: %s.", w.Number, fault.Kind.Phrase()) })
	}
}

// cut counts once it has broken a connection.
func (r *run) cut(w *worker, line *proxy.Proxy, fault drill.Fault) {
	ctx, done := context.WithTimeout(r.ctx, fault.For)
	defer done()
	line.Cut()
	defer line.Mend()
	if r.await(ctx, fault.For, func() bool { return line.Broken() > 0 }) {
		r.locked(func() {
			w.Fault = fault.Kind
			r.fired(fault.Kind, "Worker %d: %s for %.1f s.", w.Number, fault.Kind.Phrase(), fault.For.Seconds())
		})
	}
	<-ctx.Done()
}

// hitServer ends the drill if the server does not come back.
func (r *run) hitServer(kind drill.Kind) {
	r.server.Lock()
	defer r.server.Unlock()
	r.locked(func() { r.disturb(true) })
	defer r.locked(func() { r.disturb(false) })

	var err error
	switch kind {
	case drill.KillRedis:
		err = r.restart(r.servers.Redis)
	case drill.CrashPostgres:
		err = r.restart(r.servers.Postgres)
		r.pool.Reset()
	default:
		err = r.flushRedis(r.ctx)
	}
	if err != nil {
		r.abort(err)
		return
	}
	r.locked(func() { r.fired(kind, "%s.", kind.Describe().Label) })
}

func (r *run) restart(server *localserver.Process) error {
	if err := server.Crash(); err != nil {
		return err
	}
	return server.Start(r.ctx)
}
