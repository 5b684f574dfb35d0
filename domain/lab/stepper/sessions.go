package stepper

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Limits bounds what a Stepper keeps.
type Limits struct {
	Runs int           // a side-by-side view is two
	Idle time.Duration // a run that nobody asks for is reaped after this
	Age  time.Duration // and any run after this, well before its real leases would need renewing
}

// DefaultLimits leaves room for 100 side-by-side visitors, and for a long talk.
func DefaultLimits() Limits { return Limits{Runs: 256, Idle: 15 * time.Minute, Age: 2 * time.Hour} }

// ErrTooManyRuns means that every slot is executing a move. Parked runs never cause it: they make way.
var ErrTooManyRuns = errors.New("too many live runs")

type sessionKey struct {
	visitor Visitor
	scenario.Key
}

func keyOf(visitor Visitor, spec scenario.Spec) sessionKey { return sessionKey{visitor, spec.Key()} }

// session is one visitor's run.
type session struct {
	users       int // guarded by sessions.mu, as are the times
	began, used time.Time

	turn  chan struct{} // full while a request works on the fields below
	run   lab.Run
	world lab.World // nil before the first step and after the last
}

func (s *session) closeWorld(ctx context.Context) {
	if s.world != nil {
		s.world.Close(context.WithoutCancel(ctx))
		s.world = nil
	}
}

func (s *session) reset(ctx context.Context) {
	s.closeWorld(ctx)
	s.run = lab.Run{}
}

// sessions is a bounded cache of runs. Dropping one is always safe, because it can be replayed.
type sessions struct {
	limits  Limits
	stop    context.CancelFunc
	reaping sync.WaitGroup

	mu     sync.Mutex
	byKey  map[sessionKey]*session
	closed bool
}

func newSessions(limits Limits) *sessions {
	ctx, stop := context.WithCancel(context.Background())
	c := &sessions{limits: limits, stop: stop, byKey: map[sessionKey]*session{}}
	c.reaping.Go(func() {
		for tick := time.Tick(limits.Idle / 10); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				c.drop(ctx, func(s *session) bool { return time.Since(s.used) > limits.Idle || time.Since(s.began) > limits.Age })
			}
		}
	})
	return c
}

// enter returns the session for key once it is the caller's turn.
func (c *sessions) enter(ctx context.Context, key sessionKey) (*session, error) {
	s, evicted, err := c.reserve(key)
	if err != nil {
		return nil, err
	}
	if evicted != nil {
		evicted.closeWorld(ctx)
	}
	select {
	case s.turn <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		c.unreserve(s)
		return nil, ctx.Err()
	}
}

func (c *sessions) leave(s *session) {
	<-s.turn
	c.unreserve(s)
}

func (c *sessions) reserve(key sessionKey) (s, evicted *session, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, nil, errors.New("the lab is shutting down")
	}
	if s = c.byKey[key]; s == nil {
		if len(c.byKey) >= c.limits.Runs {
			if evicted = c.evict(); evicted == nil {
				return nil, nil, fmt.Errorf("%w: all %d are executing; try again in a moment", ErrTooManyRuns, c.limits.Runs)
			}
		}
		s = &session{began: time.Now(), turn: make(chan struct{}, 1)}
		c.byKey[key] = s
	}
	s.users++
	return s, evicted, nil
}

func (c *sessions) unreserve(s *session) {
	c.mu.Lock()
	s.users--
	s.used = time.Now()
	late := c.closed && s.users == 0
	c.mu.Unlock()
	if late {
		c.drop(context.Background(), func(*session) bool { return true })
	}
}

// evict removes the session that has waited longest, unless all are in use.
func (c *sessions) evict() (oldest *session) {
	var oldestKey sessionKey
	for key, s := range c.byKey {
		if s.users == 0 && (oldest == nil || s.used.Before(oldest.used)) {
			oldest, oldestKey = s, key
		}
	}
	if oldest != nil {
		delete(c.byKey, oldestKey)
	}
	return oldest
}

func (c *sessions) forget(ctx context.Context, keys ...sessionKey) {
	c.drop(ctx, func(s *session) bool {
		for _, key := range keys {
			if c.byKey[key] == s {
				return true
			}
		}
		return false
	})
}

// drop ends the sessions that are due and not in use. It calls due under the lock.
func (c *sessions) drop(ctx context.Context, due func(*session) bool) {
	var closing sync.WaitGroup
	c.mu.Lock()
	for key, s := range c.byKey {
		if s.users == 0 && due(s) {
			delete(c.byKey, key)
			closing.Go(func() { s.closeWorld(ctx) })
		}
	}
	c.mu.Unlock()
	closing.Wait()
}

func (c *sessions) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byKey)
}

func (c *sessions) close() {
	c.stop()
	c.reaping.Wait()
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.drop(context.Background(), func(*session) bool { return true })
}
