package faultnet

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// conn is the client's end of a connection.
type conn struct {
	net.Conn
	network *Network

	losing    atomic.Pointer[Fault] // the next reply is this fault's to lose
	detached  atomic.Bool           // broken for the client, open for the server
	closed    chan struct{}
	closeOnce sync.Once
}

func (c *conn) Write(request []byte) (int, error) {
	f := c.network.armed.Load()
	switch {
	case c.detached.Load():
		return 0, io.ErrClosedPipe
	case f == nil || !bytes.Contains(request, f.marker):
	case f.kind == blackHole:
		f.fired.Store(true)
		return len(request), nil
	case !c.network.armed.CompareAndSwap(f, nil):
	case f.kind == loseReply:
		c.losing.Store(f)
	case f.kind == holdRequest:
		f.held, f.request = c, bytes.Clone(request)
		c.detached.Store(true)
		f.fired.Store(true)
		return len(request), nil
	}
	return c.Conn.Write(request)
}

func (c *conn) Read(reply []byte) (int, error) {
	if c.detached.Load() {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(reply)
	if f := c.losing.Load(); f != nil && n > 0 {
		f.fired.Store(true)
		_ = c.Conn.Close()
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Close() error {
	defer c.closeOnce.Do(func() { close(c.closed) })
	if c.detached.Load() {
		return c.SetDeadline(time.Time{})
	}
	return c.Conn.Close()
}
