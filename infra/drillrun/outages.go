package drillrun

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

// hitLine hurts a worker's connections.
func (r *run) hitLine(w *worker, fault drill.Fault) {
	ctx, done := context.WithTimeout(r.hurting, aimLimit)
	defer done()
	fired := false
	switch fault.Kind {
	case drill.CutRedis:
		r.cut(w, fault, w.redis)
	case drill.CutPostgres:
		r.cut(w, fault, w.postgres)
	case drill.CutProvider:
		r.cut(w, fault, w.careful, w.blind)
	case drill.SilenceRedis:
		r.silence(w, fault, w.redis)
	case drill.SilencePostgres:
		r.silence(w, fault, w.postgres)
	case drill.SilenceProvider:
		r.silence(w, fault, w.careful, w.blind)
	case drill.LoseRedisReply:
		fired = w.redis.shoot(ctx, 0)
	case drill.LoseCommitReply:
		fired = w.postgres.shoot(ctx, 0)
	case drill.LoseProviderReply:
		fired = []*line{w.careful, w.blind}[fault.Counter%2].shoot(ctx, 0)
	default:
		fired = w.postgres.shoot(ctx, fault.For)
	}
	if fired {
		r.locked(func() { r.fired(fault, "Worker %d: %s.", w.Number, fault.Kind.Phrase()) })
	}
}

// cut counts once it has broken a connection.
func (r *run) cut(w *worker, fault drill.Fault, lines ...*line) {
	for _, l := range lines {
		l.Cut()
		defer l.Mend()
	}
	r.last(w, fault, func() (broken int64) {
		for _, l := range lines {
			broken += int64(l.Broken())
		}
		return broken
	})
}

// silence counts once a request has gone unanswered. What was held up arrives when it ends.
func (r *run) silence(w *worker, fault drill.Fault, lines ...*line) {
	for _, l := range lines {
		l.valve.Close()
		l.requests.Store(0)
		defer l.valve.Open()
	}
	r.last(w, fault, func() (held int64) {
		for _, l := range lines {
			held += l.requests.Load()
		}
		return held
	})
}

// last waits out a fault, and counts it as soon as it has hit something.
func (r *run) last(w *worker, fault drill.Fault, hits func() int64) {
	ctx, done := context.WithTimeout(r.ctx, fault.For)
	defer done()
	if r.await(ctx, fault.For, func() bool { return hits() > 0 }) {
		r.locked(func() {
			w.Fault = fault.Kind
			r.fired(fault, "Worker %d: %s for %.1f s.", w.Number, fault.Kind.Phrase(), fault.For.Seconds())
		})
	}
	<-ctx.Done()
}

// hitServer ends the drill if the server does not come back.
func (r *run) hitServer(fault drill.Fault) {
	r.server.Lock()
	defer r.server.Unlock()
	r.locked(func() { r.disturb(true) })
	defer r.locked(func() { r.disturb(false) })

	var err error
	switch fault.Kind {
	case drill.KillRedis:
		err = r.restart(r.local.Redis)
	case drill.CrashPostgres:
		err = r.restart(r.local.Postgres)
		r.pool.Reset()
	default:
		err = r.redis.FlushAll(r.ctx).Err()
	}
	if err != nil {
		r.abort(err)
		return
	}
	r.locked(func() { r.fired(fault, "%s.", fault.Kind.Describe().Label) })
}

func (r *run) restart(server *localserver.Process) error {
	if err := server.Crash(); err != nil {
		return err
	}
	return server.Start(r.ctx)
}
