package proxy

import (
	"bufio"
	"bytes"
	"io"
	"sync/atomic"
	"testing"
)

// FuzzFraming feeds each codec any bytes from both sides. It must not panic, and what it passes on
// of PostgreSQL's replies and of Redis's traffic must be those very bytes.
func FuzzFraming(f *testing.F) {
	const startup = "\x00\x00\x00\x08\x04\xd2\x16\x2f\x00\x00\x00\x10\x00\x03\x00\x00user\x00x\x00\x00"
	f.Add([]byte(startup+"Q\x00\x00\x00\x0dSELECT 1\x00"), []byte("Z\x00\x00\x00\x05IC\x00\x00\x00\x0dSELECT 1\x00Z\x00\x00\x00\x05I"))
	f.Add([]byte(startup+"P\x00\x00\x00\x09\x00x\x00\x00\x00B\x00\x00\x00\x0c\x00\x00\x00\x00\x00\x00\x00\x00E\x00\x00\x00\x09\x00\x00\x00\x00\x00S\x00\x00\x00\x04"),
		[]byte("Z\x00\x00\x00\x05I1\x00\x00\x00\x042\x00\x00\x00\x04D\x00\x00\x00\x0b\x00\x01\x00\x00\x00\x017Z\x00\x00\x00\x05T"))
	f.Add([]byte("*1\r\n$5\r\nMULTI\r\nINCR x\r\n*1\r\n$4\r\nEXEC\r\n"), []byte("+OK\r\n+QUEUED\r\n>1\r\n+x\r\n|1\r\n+a\r\n_\r\n%1\r\n:1\r\n=3\r\nabc\r\n"))
	f.Add([]byte("POST /x HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"), []byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"))
	f.Fuzz(func(t *testing.T, fromClient, fromServer []byte) {
		for protocol, c := range []codec{newPostgresCodec("", new(atomic.Uint32)), new(redisCodec), new(httpCodec)} {
			client, server := bufio.NewReaderSize(bytes.NewReader(fromClient), maxHeader), bufio.NewReaderSize(bytes.NewReader(fromServer), maxHeader)
			var requests, replies []byte
			for {
				request, err := c.readRequest(client, io.Discard)
				if err != nil {
					break
				}
				e := &Exchange{Request: request}
				requests = append(requests, request...)
				for awaited := c.begin(e); awaited; {
					message, err := c.readReply(server)
					if err != nil {
						server.Reset(bytes.NewReader(nil))
						break
					}
					replies, awaited = append(replies, message...), !c.absorb(message, &e.Reply)
				}
				if len(e.Reply.Text) > 2*maxSummary {
					t.Errorf("%s: a summary has %d bytes", Protocol(protocol), len(e.Reply.Text))
				}
			}
			if p := Protocol(protocol); p != HTTP && !bytes.HasPrefix(fromServer, replies) || p == Redis && !bytes.HasPrefix(fromClient, requests) {
				t.Errorf("%s: passed on %q and %q", p, requests, replies)
			}
		}
	})
}
