// Package proxy stands between one worker and one server, and breaks their connections on request.
package proxy

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// Proxy listens on a Unix socket. PostgreSQL takes it for this process's user, so it opens no port.
type Proxy struct {
	Socket string

	network, address string
	listener         net.Listener
	armed            atomic.Pointer[fault]
	running          sync.WaitGroup

	mu      sync.Mutex
	clients map[net.Conn]bool
	cut     bool
	broken  int
}

// Listen forwards connections to socket on to a server.
func Listen(ctx context.Context, socket, network, address string) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	p := &Proxy{Socket: socket, network: network, address: address, listener: listener, clients: map[net.Conn]bool{}}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

// Close ends every connection.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
	p.running.Wait()
}

// Cut breaks every connection, and each new one, until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut, p.broken = true, len(p.clients)
	for client := range p.clients {
		_ = client.Close()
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

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	if !p.admit(client) {
		return
	}
	defer p.forget(client)
	server, err := new(net.Dialer).DialContext(ctx, p.network, p.address)
	if err != nil {
		return
	}
	l := &link{proxy: p, client: client, server: server, late: make(chan []byte, 1)}
	p.running.Go(l.requests)
	l.replies()
}

func (p *Proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut {
		p.broken++
		return false
	}
	p.clients[client] = true
	return true
}

func (p *Proxy) forget(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clients, client)
}
