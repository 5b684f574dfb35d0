package drillrun

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
)

// lines are one worker's ways to the servers.
type lines struct{ postgres, redis, careful, blind *line }

// line is a proxy that can be armed with a fault for one exchange.
type line struct {
	*proxy.Proxy
	valve    proxy.Valve
	requests atomic.Int64

	mu       sync.Mutex
	armed    *shot
	delayed  map[*proxy.Exchange]*shot
	attempts map[int]bool // the connections whose open transaction has an attempt's write
}

// shot is a fault that waits for its exchange. Whoever disarms it says whether it fired.
type shot struct {
	delay time.Duration // of the request; with 0 the reply is lost
	fired chan bool
}

// connect listens on Unix sockets, because PostgreSQL takes a proxy for this process's user.
func (s *servers) connect(ctx context.Context, worker int) (lines, error) {
	var errs []error
	listen := func(name string, protocol proxy.Protocol, network, address string) *line {
		l := &line{delayed: map[*proxy.Exchange]*shot{}, attempts: map[int]bool{}}
		var err error
		l.Proxy, err = proxy.Listen(ctx, proxy.Options{
			Protocol: protocol, Valve: &l.valve, Observer: l, Server: proxy.Address{Network: network, Address: address},
			Listen: proxy.Address{Network: "unix", Address: filepath.Join(s.sockets, fmt.Sprint(name, worker))},
		})
		if errs = append(errs, err); err == nil {
			s.closers = append(s.closers, l.Close)
		}
		return l
	}
	database := s.pool.Config().ConnConfig
	_, socket := pgconn.NetworkAddress(database.Host, database.Port)
	return lines{
		listen("pg", proxy.Postgres, "unix", socket), listen("redis", proxy.Redis, "unix", s.redis.Options().Addr),
		listen("careful", proxy.HTTP, "tcp", s.careful.Address()), listen("blind", proxy.HTTP, "tcp", s.blind.Address()),
	}, errors.Join(errs...)
}

// shoot loses the reply to the next request that matters, or delays that request. It reports whether it did before ctx ended.
func (l *line) shoot(ctx context.Context, delay time.Duration) bool {
	for ctx.Err() == nil {
		s := &shot{delay, make(chan bool, 1)}
		l.mu.Lock()
		l.armed = s
		l.mu.Unlock()
		stop := context.AfterFunc(ctx, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.armed == s {
				l.armed = nil
				s.fired <- false
			}
		})
		fired := <-s.fired
		if stop(); fired {
			return true
		}
	}
	return false
}

// matters is true of an attempt's COMMIT, a script, and a request that asks a provider to act. It needs the lock.
func (l *line) matters(e *proxy.Exchange) bool {
	return slices.ContainsFunc(e.Commands, func(c proxy.Command) bool {
		return l.attempts[e.Connection] && strings.EqualFold(c.Text, "COMMIT") || c.Text == "EVALSHA" || strings.HasPrefix(c.Text, "POST ")
	})
}

// Arrived implements [proxy.Observer].
func (l *line) Arrived(e *proxy.Exchange) {
	l.requests.Add(1)
	l.mu.Lock()
	if e.Protocol == proxy.Postgres && bytes.Contains(e.Request, []byte(wire.AttemptPrefix)) {
		l.attempts[e.Connection] = true
	}
	s := l.armed
	hit := s != nil && s.delay > 0 && l.matters(e)
	if hit {
		l.armed, l.delayed[e] = nil, s
	}
	l.mu.Unlock()
	if hit {
		e.HangUp()
		<-time.After(s.delay)
	}
}

// Answered implements [proxy.Observer]. A fault counts only if the server got as far as the request that mattered.
func (l *line) Answered(e *proxy.Exchange) proxy.Fate {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !e.Reply.InTransaction {
		defer delete(l.attempts, e.Connection)
	}
	done := !e.Reply.Missing && !e.Reply.Failed
	if s := l.delayed[e]; s != nil {
		delete(l.delayed, e)
		s.fired <- done || strings.Contains(e.Reply.Text, "STALE_FENCE")
	}
	if s := l.armed; s != nil && s.delay == 0 && done && l.matters(e) {
		l.armed = nil
		s.fired <- true
		return proxy.Lose
	}
	return proxy.Deliver
}

// Refused implements [proxy.Observer]. The worker sees a broken connection, as it often does.
func (*line) Refused(error) {}
