// Package faultnet breaks connections to real servers at a chosen request. It
// is for tests only, and fails a test whose fault never fired.
package faultnet

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
)

// Network is a dialer with at most one fault armed.
type Network struct {
	t     testing.TB
	armed atomic.Pointer[Fault]
}

// New returns a Network that works until a fault is armed.
func New(t testing.TB) *Network { return &Network{t: t} }

// Dial fits pgx's DialFunc, go-redis's Dialer and net/http's DialContext.
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	server, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: server, network: n, closed: make(chan struct{})}, nil
}

type kind int

const (
	loseReply kind = iota
	holdRequest
	blackHole
)

// Fault waits for a request that contains its marker.
type Fault struct {
	t      testing.TB
	kind   kind
	marker []byte
	fired  atomic.Bool

	held    *conn
	request []byte
}

// LoseReply lets the next such request through, and breaks the connection when the server answers.
func (n *Network) LoseReply(marker string) { n.arm(loseReply, marker) }

// HoldRequest keeps the next such request in transit. The client sees the
// connection break; the server sees nothing until [Fault.Deliver].
func (n *Network) HoldRequest(marker string) *Fault { return n.arm(holdRequest, marker) }

// BlackHole drops every request from now on, and breaks nothing.
func (n *Network) BlackHole() { n.arm(blackHole, "") }

// Heal lets requests through again.
func (n *Network) Heal() { n.armed.Store(nil) }

func (n *Network) arm(kind kind, marker string) *Fault {
	f := &Fault{t: n.t, kind: kind, marker: []byte(marker)}
	n.armed.Store(f)
	n.t.Cleanup(func() {
		if !f.fired.Load() {
			n.t.Errorf("the fault on %q never fired", marker)
		} else if f.held != nil {
			_ = f.held.Conn.Close()
		}
	})
	return f
}

// Deliver hands the held request over once the client has hung up, and returns the start of the reply.
func (f *Fault) Deliver() string {
	f.t.Helper()
	if !f.fired.Load() {
		f.t.Fatalf("no request with %q was held", f.marker)
	}
	<-f.held.closed
	reply := make([]byte, 1<<16)
	n, err := f.held.Conn.Write(f.request)
	if err == nil {
		n, err = f.held.Conn.Read(reply)
	}
	if err != nil {
		f.t.Fatalf("delivering the held request: %v", err)
	}
	return string(reply[:n])
}
