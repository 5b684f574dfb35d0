package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
)

// httpCodec follows HTTP/1. It passes each message on whole, with its length stated.
type httpCodec struct {
	head atomic.Bool // the request at the server is HEAD, whose reply has a length and no body
}

func (*httpCodec) readRequest(from *bufio.Reader, client io.Writer) ([]byte, error) {
	if err := awaitHeader(from); err != nil {
		return nil, err
	}
	request, err := http.ReadRequest(from)
	if err != nil {
		return nil, httpError(err)
	}
	if strings.EqualFold(request.Header.Get("Expect"), "100-continue") {
		request.Header.Del("Expect")
		if _, err := io.WriteString(client, "HTTP/1.1 100 Continue\r\n\r\n"); err != nil {
			return nil, err
		}
	}
	body, err := readBody(request.Body)
	if err != nil {
		return nil, err
	}
	request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(body), int64(body.Len()), nil
	if body.Len() == 0 {
		request.Body = http.NoBody
	}
	var whole bytes.Buffer
	if err := request.Write(&whole); err != nil {
		return nil, httpError(err)
	}
	return whole.Bytes(), nil
}

func (c *httpCodec) readReply(from *bufio.Reader) ([]byte, error) {
	if err := awaitHeader(from); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(from, c.request())
	if err != nil {
		return nil, httpError(err)
	}
	defer response.Body.Close()
	body, err := readBody(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body, response.ContentLength, response.TransferEncoding = io.NopCloser(body), int64(body.Len()), nil
	var whole bytes.Buffer
	err = response.Write(&whole)
	return whole.Bytes(), err
}

func (c *httpCodec) request() *http.Request {
	if c.head.Load() {
		return &http.Request{Method: http.MethodHead}
	}
	return &http.Request{Method: http.MethodGet}
}

func (c *httpCodec) begin(e *Exchange) bool {
	if request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(e.Request))); err == nil {
		body, _ := io.ReadAll(request.Body) // it is in memory
		c.head.Store(request.Method == http.MethodHead)
		e.Commands = []Command{{Text: request.Method + " " + request.RequestURI, Args: []string{request.Header.Get("Idempotency-Key"), string(body)}}}
	}
	return true
}

func (c *httpCodec) absorb(message []byte, reply *Reply) bool {
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(message)), c.request())
	if err != nil {
		return true
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxSummary)) // it is in memory
	reply.Failed = response.StatusCode >= http.StatusBadRequest
	reply.note("", strings.TrimSpace(response.Status+" "+string(body)))
	return response.StatusCode >= http.StatusOK
}

// maxHeader bounds the first line and the headers of an HTTP message.
const maxHeader = 64 << 10

// awaitHeader waits until from holds a whole header, so that net/http cannot be made to read one without end.
func awaitHeader(from *bufio.Reader) error {
	for n := 1; ; n = from.Buffered() + 1 {
		if _, err := from.Peek(n); errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("%w: its header is larger than %d KiB", ErrMalformed, maxHeader>>10)
		} else if err != nil {
			return err
		}
		switch seen, _ := from.Peek(from.Buffered()); {
		case seen[0] < 'A' || seen[0] > 'z':
			return fmt.Errorf("%w: it is not plain HTTP; TLS is not offered", ErrMalformed)
		case bytes.Contains(seen, []byte("\n\r\n")) || bytes.Contains(seen, []byte("\n\n")):
			return nil
		}
	}
}

func readBody(from io.Reader) (*bytes.Buffer, error) {
	var body bytes.Buffer
	if _, err := body.ReadFrom(io.LimitReader(from, MaxMessage+1)); err != nil {
		return nil, httpError(err)
	}
	if body.Len() > MaxMessage {
		return nil, ErrTooLarge
	}
	return &body, nil
}

// httpError tells a message that makes no sense from a connection that has ended.
func httpError(err error) error {
	if _, broken := errors.AsType[*net.OpError](err); broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrMalformed, err)
}
