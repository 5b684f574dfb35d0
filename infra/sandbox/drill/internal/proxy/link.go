package proxy

import (
	"bytes"
	"net"
	"sync/atomic"
	"time"
)

const (
	bufferSize = 32 << 10
	// answerLimit bounds the wait for the answer to a delayed request.
	answerLimit = 2 * time.Second
)

// link is one connection through a proxy.
type link struct {
	proxy          *Proxy
	client, server net.Conn
	awaited        atomic.Pointer[fault] // the next reply is this fault's
	late           chan []byte           // takes the reply to a delayed request
}

func (l *link) requests() {
	defer l.server.Close()
	var marked *fault // the last request had this fault's text
	for buffer := make([]byte, bufferSize); ; {
		n, err := l.client.Read(buffer)
		if err != nil {
			return
		}
		request, f := buffer[:n], l.proxy.armed.Load()
		follows := f != nil && f == marked
		if marked = nil; f != nil && bytes.Contains(request, []byte(f.Request)) {
			marked = f
		}
		switch targeted := marked != nil && !f.Next || follows && f.Next; {
		case targeted && f.delay == 0:
			l.awaited.Store(f)
		case targeted && l.proxy.disarm(f):
			f.fired <- l.deliverLate(f, request)
			return
		}
		if _, err := l.server.Write(request); err != nil {
			return
		}
	}
}

func (l *link) deliverLate(f *fault, request []byte) bool {
	l.awaited.Store(f)
	_ = l.client.Close()
	<-time.After(f.delay)
	if _, err := l.server.Write(request); err != nil {
		return false
	}
	select {
	case reply := <-l.late:
		return f.answeredBy(reply)
	case <-time.After(answerLimit):
		return false
	}
}

func (l *link) replies() {
	for buffer := make([]byte, bufferSize); ; {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		reply := buffer[:n]
		switch f := l.awaited.Swap(nil); {
		case f == nil:
		case f.delay > 0:
			l.late <- reply
			return
		case f.answeredBy(reply) && l.proxy.disarm(f):
			f.fired <- true
			return
		}
		if _, err := l.client.Write(reply); err != nil {
			return
		}
	}
}
