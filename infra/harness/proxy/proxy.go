// Package proxy stands between one worker and one server. It understands PostgreSQL's protocol,
// RESP2 and RESP3, and HTTP/1, so it can hold, delay or lose exactly one request or reply.
//
// A connection has one request at the server at a time. When a client pipelines, each reply is
// delivered before the next request is passed on.
package proxy

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
)

// Address is what [net.Dial] takes.
type Address struct{ Network, Address string }

// Loopback is a free TCP port that only this machine can reach.
var Loopback = Address{"tcp", "127.0.0.1:0"}

// maxConnections bounds the open connections of one proxy.
const maxConnections = 512

// Options describe a proxy.
type Options struct {
	Protocol       Protocol
	Listen, Server Address
	// Password, if set, is demanded of each PostgreSQL client. A server that trusts this
	// process's user would otherwise trust whoever reaches the proxy.
	Password string
	// Valve stalls the proxy. One valve may serve several. It may be nil.
	Valve *Valve
	// Observer may be nil.
	Observer Observer
}

// Proxy forwards connections to one server.
type Proxy struct {
	options  Options
	listener net.Listener
	running  sync.WaitGroup

	mu       sync.Mutex
	links    map[*link]bool
	accepted int
	cut      bool
	broken   int
}

// Listen starts a proxy. The caller must Close it.
func Listen(ctx context.Context, options Options) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, options.Listen.Network, options.Listen.Address)
	if err != nil {
		return nil, err
	}
	if options.Valve == nil {
		options.Valve = new(Valve)
	}
	if options.Observer == nil {
		options.Observer = bystander{}
	}
	p := &Proxy{options: options, listener: listener, links: map[*link]bool{}}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if l := p.admit(client); l != nil {
				p.running.Go(func() {
					defer p.forget(l)
					l.serve(context.WithoutCancel(ctx))
				})
			}
		}
	})
	return p, nil
}

// Address is the host and port, or the socket, that the proxy listens on.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Close ends every connection.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
	p.running.Wait()
}

// Cut breaks every connection, and each new one, until Mend. Requests and replies that wait
// at the valve are never delivered.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut, p.broken = true, len(p.links)
	for l := range p.links {
		l.drop()
	}
}

// Broken counts the connections that the last cut has broken.
func (p *Proxy) Broken() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.broken
}

// Mend ends a cut.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}

// Backends lists the process ids of the PostgreSQL sessions that are open through the proxy.
func (p *Proxy) Backends() (pids []uint32) {
	for _, l := range p.open() {
		if pid := l.backend.Load(); pid != 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Drain waits until the connections that are open now have ended, or ctx has.
func (p *Proxy) Drain(ctx context.Context) error {
	for _, l := range p.open() {
		select {
		case <-l.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (p *Proxy) open() []*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.links))
}

func (p *Proxy) admit(client net.Conn) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut || len(p.links) >= maxConnections {
		p.broken++
		_ = client.Close()
		return nil
	}
	p.accepted++
	l := newLink(&p.options, p.accepted, client)
	p.links[l] = true
	return l
}

func (p *Proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
	close(l.ended)
}
