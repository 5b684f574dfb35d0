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
	Runs  int           // a side-by-side view is two
	Bytes int           // of their evidence, roughly; 0 is no limit
	Idle  time.Duration // a run that nobody asks for is reaped after this
	Age   time.Duration // and any run after this, well before its real leases would need renewing
}

// DefaultLimits leaves room for 250 side-by-side visitors, and for a long talk.
func DefaultLimits() Limits {
	return Limits{Runs: 512, Bytes: 64 << 20, Idle: 15 * time.Minute, Age: 2 * time.Hour}
}

// ErrTooManyRuns means that every slot was executing moves for as long as a request may wait. Parked runs never cause it: they make way.
var ErrTooManyRuns = errors.New("too many live runs")

type sessionKey struct {
	visitor Visitor
	scenario.Key
}

func keyOf(visitor Visitor, spec scenario.Spec) sessionKey { return sessionKey{visitor, spec.Key()} }

// session is one visitor's run.
type session struct {
	users, bytes int // guarded by sessions.mu, as are the times
	began, used  time.Time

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
	freed  chan struct{} // closed and replaced whenever a session falls out of use
	closed bool
}

func newSessions(limits Limits) *sessions {
	ctx, stop := context.WithCancel(context.Background())
	c := &sessions{limits: limits, stop: stop, byKey: map[sessionKey]*session{}, freed: make(chan struct{})}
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
	s, err := c.reserve(ctx, key)
	if err != nil {
		return nil, err
	}
	select {
	case s.turn <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		c.unreserve(ctx, s)
		return nil, ctx.Err()
	}
}

func (c *sessions) leave(ctx context.Context, s *session) {
	c.mu.Lock()
	s.bytes = sizeOf(s.run)
	c.mu.Unlock()
	<-s.turn
	c.unreserve(ctx, s)
}

// stepBytes is about what a step holds besides its traffic: events, code, possible moves and a snapshot.
const stepBytes = 6 << 10

func sizeOf(run lab.Run) (bytes int) {
	for _, step := range run.Steps {
		bytes += stepBytes
		for _, exchange := range step.Traffic {
			bytes += len(exchange.Command) + len(exchange.Reply)
		}
	}
	return bytes
}

// reserve finds or makes the session for key. While every slot is executing, it waits for one.
func (c *sessions) reserve(ctx context.Context, key sessionKey) (*session, error) {
	for timeout := time.After(advanceLimit); ; {
		var evicted *session
		c.mu.Lock()
		s, closed, freed := c.byKey[key], c.closed, c.freed
		if s == nil && !closed && len(c.byKey) >= c.limits.Runs {
			evicted = c.evict()
		}
		if s == nil && !closed && len(c.byKey) < c.limits.Runs {
			s = &session{began: time.Now(), turn: make(chan struct{}, 1)}
			c.byKey[key] = s
		}
		if s != nil && !closed {
			s.users++
		}
		c.mu.Unlock()

		if evicted != nil {
			evicted.closeWorld(ctx)
		}
		if closed {
			return nil, errors.New("the lab is shutting down")
		}
		if s != nil {
			return s, nil
		}
		select {
		case <-freed:
		case <-timeout:
			return nil, fmt.Errorf("%w: all %d are executing; try again in a moment", ErrTooManyRuns, c.limits.Runs)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// unreserve ends a use of s, and drops the runs that no longer fit.
func (c *sessions) unreserve(ctx context.Context, s *session) {
	c.mu.Lock()
	s.users--
	s.used = time.Now()
	close(c.freed)
	c.freed = make(chan struct{})
	var evicted []*session
	for c.closed || c.limits.Bytes > 0 && c.bytes() > c.limits.Bytes {
		oldest := c.evict()
		if oldest == nil {
			break
		}
		evicted = append(evicted, oldest)
	}
	c.mu.Unlock()
	for _, s := range evicted {
		s.closeWorld(ctx)
	}
}

func (c *sessions) bytes() (total int) {
	for _, s := range c.byKey {
		total += s.bytes
	}
	return total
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
