package redislease

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/internal/coalesce"
)

// giveBackLimit bounds a release that nobody waits for.
const giveBackLimit = 5 * time.Second

// call is one script, run on each of one or more leases. Its reply is that of the last.
type call struct {
	script script
	leases []invocation
	left   func() error // of a call that takes a lease: why its caller no longer waits
}

type invocation struct {
	keys []string
	args []any
}

// share lets calls that are ready at the same moment travel in one pipeline.
func (l Leases) share() *coalesce.Group[call, string] {
	return &coalesce.Group[call, string]{One: l.sendAlone, Many: l.sendTogether}
}

func (l Leases) send(ctx context.Context, c call) (string, error) {
	if l.shared == nil || c.script.name == renewScript.name { // a renewal has a deadline to keep, and waits for nobody
		return l.sendAlone(ctx, c)
	}
	return l.shared.Do(ctx, c)
}

func (l Leases) sendAlone(ctx context.Context, c call) (string, error) {
	return l.await(ctx, c.script, func() (string, error) {
		defer l.giveBack(ctx, c)
		if len(c.leases) == 1 {
			return c.script.Run(ctx, l.Client, c.leases[0].keys, c.leases[0].args...).Text()
		}
		pipeline := l.Client.Pipeline()
		for _, lease := range c.leases { // by its text, because a pipeline cannot fall back from a hash that the server does not know
			c.script.Eval(ctx, pipeline, lease.keys, lease.args...)
		}
		_, err := pipeline.Exec(ctx)
		return "", err
	})
}

// sendTogether leaves a call whose script the server lacks to be sent alone, which loads it. Every script is safe to repeat.
func (l Leases) sendTogether(ctx context.Context, calls []call) []coalesce.Result[string] {
	pipeline, replies := l.Client.Pipeline(), make([][]*redis.Cmd, len(calls))
	for i, c := range calls {
		for _, lease := range c.leases {
			replies[i] = append(replies[i], c.script.EvalSha(ctx, pipeline, lease.keys, lease.args...))
		}
	}
	_, err := l.await(ctx, calls[0].script, func() (string, error) {
		_, _ = pipeline.Exec(ctx) // each command has its own error
		l.giveBack(ctx, calls...)
		return "", nil
	})
	if err != nil {
		return coalesce.Failed[string](len(calls), err)
	}
	results := make([]coalesce.Result[string], len(calls))
	for i, c := range calls {
		for _, reply := range replies[i] {
			if results[i].Value, err = reply.Text(); err != nil {
				results[i].Err, results[i].Alone = c.script.failed(err), redis.HasErrorPrefix(err, "NOSCRIPT")
				break
			}
		}
	}
	return results
}

// giveBack releases the leases that were taken for callers who have left. Their own
// releases may have reached Redis first, and the leases would then stay for a whole TTL.
func (l Leases) giveBack(ctx context.Context, calls ...call) {
	for _, c := range calls {
		if c.left == nil || c.left() == nil {
			continue
		}
		go func() {
			ctx, done := context.WithTimeout(context.WithoutCancel(ctx), giveBackLimit)
			defer done()
			releaseScript.Run(ctx, l.Client, c.leases[0].keys[:1], c.leases[0].args[0])
		}()
	}
}
