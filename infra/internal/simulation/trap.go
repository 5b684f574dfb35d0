package simulation

import (
	"bytes"
	"context"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
)

// trap is a fault that waits for a replica to be in the middle of something. It picks the next replica that asks
// for a lease, or calls a provider, and lets that make a few more requests.
type trap struct {
	kind       Kind
	atProvider bool
	requests   int  // that it lets pass
	afterReply bool // the server has then done what was asked
	victim     *replica
	spring     func(r *replica) bool
}

func (l *life) setTrap(kind Kind, d dice, spring func(*replica) bool) {
	t := &trap{kind: kind, atProvider: d.IntN(4) == 0, requests: d.IntN(9), afterReply: d.IntN(2) == 0, spring: spring}
	if t.atProvider {
		t.requests = 0
	}
	l.locked(func() { l.traps = append(l.traps, t) })
}

// aim gives the first trap a victim. The caller holds the lock.
func (l *life) aim(r *replica, atProvider bool) {
	if len(l.traps) > 0 && r.running() && r.release.service == billing {
		if t := l.traps[0]; t.atProvider == atProvider && (t.victim == nil || !t.victim.running()) {
			t.victim = r
		}
	}
}

func (l *life) beforeRequest(r *replica, toRedis bool, request []byte) (afterReply func()) {
	var sprung *trap
	l.locked(func() {
		if toRedis && bytes.Contains(request, []byte("\r\neval")) {
			l.aim(r, false)
		}
		if len(l.traps) > 0 && l.traps[0].victim == r && r.running() {
			if l.traps[0].requests--; l.traps[0].requests < 0 {
				sprung, l.traps = l.traps[0], l.traps[1:]
			}
		}
	})
	if sprung == nil {
		return nil
	}
	spring := func() {
		if sprung.spring(r) {
			l.note(string(sprung.kind), "%s", r.name)
		}
	}
	if sprung.afterReply {
		return spring
	}
	spring()
	return nil
}

func (l *life) kill(r *replica) bool { return l.change(r, model.Died) }
func (l *life) hang(r *replica) bool { return l.change(r, model.Hung) }

func (l *life) cutOff(r *replica) bool {
	l.locked(func() { l.history.Interruptions = append(l.history.Interruptions, l.clock.now()) })
	r.network.cutAll()
	return true
}

func (l *life) wipeRedis(*replica) bool {
	l.check(l.clock.redis.FlushDB(context.Background()).Err())
	return true
}
