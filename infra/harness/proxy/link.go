package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// closeLimit bounds the wait for a server to close its end of a connection.
const closeLimit = 2 * time.Second

// link is one connection through a proxy.
type link struct {
	*Options
	number         int
	client, server net.Conn
	codec          codec
	backend        atomic.Uint32

	requests, replies chan []byte
	clientGone        chan struct{} // the client's last request has been taken
	dropped           chan struct{}
	ended             chan struct{}
	drop              func()
}

func newLink(options *Options, number int, client net.Conn) *link {
	l := &link{
		Options: options, number: number, client: client, requests: make(chan []byte), replies: make(chan []byte, 16),
		clientGone: make(chan struct{}), dropped: make(chan struct{}), ended: make(chan struct{}),
	}
	l.drop = sync.OnceFunc(func() {
		close(l.dropped)
		_ = client.Close()
	})
	switch options.Protocol {
	case Postgres:
		l.codec = newPostgresCodec(options.Password, &l.backend)
	case Redis:
		l.codec = new(redisCodec)
	case HTTP:
		l.codec = new(httpCodec)
	}
	return l
}

func (l *link) serve(ctx context.Context) {
	defer l.drop()
	var err error
	if l.server, err = (&net.Dialer{Timeout: closeLimit}).DialContext(ctx, l.Server.Network, l.Server.Address); err != nil {
		return
	}
	go l.readRequests()
	go l.readReplies()
	defer l.closeServer()
	for open := true; open; {
		select {
		case request := <-l.requests:
			open = l.exchange(request)
		case message, ok := <-l.replies:
			if ok {
				l.codec.absorb(message, new(Reply))
			}
			open = l.deliver(message) && ok
		case <-l.clientGone:
			l.Valve.pass(l.dropped)
			return
		case <-l.dropped:
			return
		}
	}
}

func (l *link) readRequests() {
	defer close(l.clientGone)
	for from := bufio.NewReaderSize(l.client, maxHeader); ; {
		request, err := l.codec.readRequest(from, l.client)
		if err != nil {
			l.report(err)
			return
		}
		select {
		case l.requests <- request:
		case <-l.dropped:
			return
		}
	}
}

func (l *link) readReplies() {
	defer close(l.replies)
	for from := bufio.NewReaderSize(l.server, maxHeader); ; {
		message, err := l.codec.readReply(from)
		if err != nil {
			l.report(err)
			return
		}
		l.replies <- message
	}
}

// report leaves out the errors that only mean that one side has gone.
func (l *link) report(err error) {
	if errors.Is(err, ErrTooLarge) || errors.Is(err, ErrMalformed) || errors.Is(err, ErrPassword) {
		l.Observer.Refused(fmt.Errorf("%s: %w", l.Protocol, err))
	}
}

// exchange relays one request and its reply, and says whether the connection goes on.
func (l *link) exchange(request []byte) bool {
	e := &Exchange{Protocol: l.Protocol, Connection: l.number, Backend: l.backend.Load(), Request: request, link: l}
	e.Reply.Missing = true
	awaited := l.codec.begin(e)
	l.Observer.Arrived(e)
	open := l.Valve.pass(l.dropped) && l.relay(e, awaited)
	return l.Observer.Answered(e) == Deliver && l.deliver(e.Reply.Bytes) && open
}

// relay reads while it writes, because a server may answer the start of a long request before it reads the rest.
func (l *link) relay(e *Exchange, awaited bool) (open bool) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = l.server.Write(e.Request) // a server that has gone is noticed by reading
	}()
	var clientGone <-chan struct{}
	for writing := written; writing != nil || awaited; {
		select {
		case <-writing:
			writing, clientGone = nil, l.clientGone
		case <-clientGone: // a blocking command must not outlive its client
			if clientGone = nil; !l.Valve.pass(l.dropped) {
				return false
			}
			l.closeWrite()
		case message, ok := <-l.replies:
			if !ok {
				return false
			}
			if len(e.Reply.Bytes) > maxWithheld && awaited {
				if !l.deliver(e.Reply.Bytes) {
					return false
				}
				e.Reply.Bytes = nil
			}
			e.Reply.Bytes = append(e.Reply.Bytes, message...)
			if l.codec.absorb(message, &e.Reply) && awaited {
				awaited, e.Reply.Missing = false, false
			}
		case <-l.dropped:
			return false
		}
	}
	return true
}

// deliver is false only if the connection has been cut. Requests that a client sent before it
// hung up still reach the server, as they would without a proxy.
func (l *link) deliver(reply []byte) bool {
	if !l.Valve.pass(l.dropped) {
		return false
	}
	if len(reply) > 0 {
		_, _ = l.client.Write(reply)
	}
	return true
}

func (l *link) closeWrite() {
	if half, ok := l.server.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// closeServer waits for the server to close its end. PostgreSQL does that last of all, after it has released the session's locks.
func (l *link) closeServer() {
	l.closeWrite()
	_ = l.server.SetDeadline(time.Now().Add(closeLimit))
	for range l.replies { //nolint:revive // Nobody is left to read them.
	}
	_ = l.server.Close()
}
