package simulation

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

// network is one replica's way to the world. A replica hangs or dies by what happens to it here.
type network struct {
	clock *clock

	mu            sync.Mutex
	beforeRequest hook
	conns         map[*conn]bool
	awake         chan struct{} // open while the replica hangs
	dead          bool
	redisDown     bool
	wasCut        bool // so a pool may still hold a connection that is closed
}

// A hook may break the network. If it returns a function, that is called once the server has answered.
type hook func(toRedis bool, request []byte) (afterReply func())

func (n *network) setOwner(beforeRequest hook) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.beforeRequest = beforeRequest
}

func newNetwork(c *clock) *network {
	n := &network{clock: c, conns: map[*conn]bool{}, awake: make(chan struct{})}
	n.beforeRequest = func(bool, []byte) func() { return nil }
	close(n.awake)
	return n
}

// hang stops each of the replica's goroutines at its next request or reply.
func (n *network) hang() {
	n.mu.Lock()
	n.awake = make(chan struct{})
	n.mu.Unlock()
	n.cut(func(c *conn) bool { return c.inTransaction && !c.awaiting })
}

func (n *network) wake() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hangs() {
		close(n.awake)
	}
}

func (n *network) hangs() bool {
	select {
	case <-n.awake:
		return false
	default:
		return true
	}
}

func (n *network) die() {
	n.mu.Lock()
	n.dead = true
	n.mu.Unlock()
	n.cutAll()
	n.wake()
}

func (n *network) cutAll() {
	n.mu.Lock()
	n.wasCut = true
	n.mu.Unlock()
	n.cut(func(*conn) bool { return true })
}

// reusable reports whether its connections are as good as those of a new process.
func (n *network) reusable() bool {
	n.alive()
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.wasCut
}

func (n *network) setRedisDown(down bool) {
	n.mu.Lock()
	n.redisDown = down
	n.mu.Unlock()
	n.cut(func(c *conn) bool { return down && c.toRedis })
}

func (n *network) cut(chosen func(*conn) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if chosen(c) {
			_ = c.Conn.Close()
			delete(n.conns, c)
		}
	}
}

// alive waits while the replica hangs, and is false if it has died.
func (n *network) alive() bool {
	n.mu.Lock()
	awake := n.awake
	n.mu.Unlock()
	<-awake
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.dead
}

func (n *network) dialer(toRedis bool) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		n.alive()
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.dead || toRedis && n.redisDown {
			return nil, &net.OpError{Op: "dial", Net: network, Err: net.ErrClosed}
		}
		server, err := new(net.Dialer).DialContext(context.WithoutCancel(ctx), network, address)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: server, network: n, toRedis: toRedis}
		n.conns[c] = true
		return c, nil
	}
}

// conn is a connection to a server. The network's lock guards its fields.
type conn struct {
	net.Conn
	network *network
	toRedis bool

	awaiting      bool // a reply has yet to arrive whole
	inTransaction bool // as far as is known
	afterReply    func()
	unsent        []byte // what was written while the replica hung
}

// Write never waits, and leaves that to Read. After a slow write pgx reads in the background,
// and a read for which no reply is coming would hold time still for ever.
func (c *conn) Write(request []byte) (int, error) {
	n := c.network
	n.mu.Lock()
	beforeRequest := n.beforeRequest
	n.mu.Unlock()
	afterReply := beforeRequest(c.toRedis, request)
	n.mu.Lock()
	c.unsent, c.afterReply = append(c.unsent, request...), afterReply
	hangs := n.hangs()
	n.mu.Unlock()
	if hangs {
		return len(request), nil
	}
	if err := c.send(); err != nil {
		return 0, err
	}
	return len(request), nil
}

func (c *conn) send() error {
	n := c.network
	if c.toRedis {
		n.clock.updateRedis()
	} else {
		n.clock.updatePostgres()
	}
	n.mu.Lock()
	request := c.unsent
	c.unsent, c.awaiting, c.inTransaction = nil, true, !c.toRedis
	n.mu.Unlock()
	_, err := c.Conn.Write(request)
	return err
}

// readyForQuery is how each of PostgreSQL's replies ends, but for a last byte that is 'I' outside a transaction.
var readyForQuery = []byte("Z\x00\x00\x00\x05")

func (c *conn) Read(reply []byte) (int, error) {
	n := c.network
	n.mu.Lock()
	unsent := c.unsent != nil
	n.mu.Unlock()
	if unsent {
		c.wait()
		if err := c.send(); err != nil {
			return 0, err
		}
	}
	size, err := c.Conn.Read(reply)

	n.mu.Lock()
	if size > 0 && (c.toRedis || bytes.HasSuffix(reply[:size-1], readyForQuery)) {
		c.awaiting, c.inTransaction = false, !c.toRedis && reply[size-1] != 'I'
	}
	afterReply := c.afterReply
	c.afterReply = nil
	n.mu.Unlock()
	if afterReply != nil {
		afterReply()
	}
	c.wait()

	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.conns[c] {
		return 0, &net.OpError{Op: "read", Err: net.ErrClosed}
	}
	return size, err
}

// wait blocks while the replica hangs. PostgreSQL would end its transaction at CommitTimeout,
// but by the real clock, and whoever waits for its locks holds time still. So that happens at once.
func (c *conn) wait() {
	n := c.network
	n.mu.Lock()
	ended := n.hangs() && c.inTransaction
	n.mu.Unlock()
	if ended {
		n.cut(func(other *conn) bool { return other == c })
	}
	n.alive()
}

func (c *conn) Close() error {
	c.network.cut(func(other *conn) bool { return other == c })
	return nil
}

// The kernel would count a deadline down in real time, so only one that has passed is kept.
func (c *conn) SetDeadline(t time.Time) error      { return c.Conn.SetDeadline(ifPassed(t)) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.Conn.SetReadDeadline(ifPassed(t)) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.Conn.SetWriteDeadline(ifPassed(t)) }

func ifPassed(deadline time.Time) time.Time {
	if deadline.After(time.Now()) {
		return time.Time{}
	}
	return deadline
}
