package proxy

import (
	"bufio"
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"io"
	"iter"

	"github.com/jackc/pgx/v5/pgproto3"
)

// What a client's first message may be, in place of a protocol version.
const (
	cancelRequest = 80877102
	sslRequest    = 80877103
	gssRequest    = 80877104
)

// maxStartup is PostgreSQL's own limit for a client's first message.
const maxStartup = 10000

// readRequest returns a startup message, a batch up to Sync or Flush, or any other message alone.
func (c *postgresCodec) readRequest(from *bufio.Reader, client io.Writer) ([]byte, error) {
	if !c.greeted {
		c.greeted = true
		return c.readStartup(from, client)
	}
	var batch bytes.Buffer
	for {
		kind, err := readMessage(&batch, from)
		if err != nil {
			return nil, err
		}
		switch kind {
		case 'P', 'B', 'D', 'E', 'C': // Parse, Bind, Describe, Execute, Close
		default:
			return batch.Bytes(), nil
		}
	}
}

func (c *postgresCodec) readReply(from *bufio.Reader) ([]byte, error) {
	var message bytes.Buffer
	_, err := readMessage(&message, from)
	return message.Bytes(), err
}

func (c *postgresCodec) readStartup(from *bufio.Reader, client io.Writer) ([]byte, error) {
	for {
		header, err := from.Peek(8)
		if err != nil {
			return nil, err
		}
		length, code := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
		if length < 8 || length > maxStartup {
			return nil, fmt.Errorf("%w: the first is not a startup message; TLS is not offered", ErrMalformed)
		}
		var message bytes.Buffer
		if err := readMore(&message, from, int(length)); err != nil {
			return nil, err
		}
		switch code {
		case sslRequest, gssRequest:
			if _, err := client.Write([]byte{'N'}); err != nil {
				return nil, err
			}
		case cancelRequest: // it carries a secret of its own
			return message.Bytes(), nil
		default:
			return message.Bytes(), c.authenticate(from, client)
		}
	}
}

func (c *postgresCodec) authenticate(from *bufio.Reader, client io.Writer) error {
	if c.password == "" {
		return nil
	}
	if err := send(client, &pgproto3.AuthenticationCleartextPassword{}); err != nil {
		return err
	}
	var message bytes.Buffer
	if _, err := readMessage(&message, from); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(message.Bytes()[5:], []byte(c.password+"\x00")) == 1 {
		return nil
	}
	_ = send(client, &pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: "password authentication failed"})
	return ErrPassword
}

func send(to io.Writer, message pgproto3.BackendMessage) error {
	encoded, err := message.Encode(nil)
	if err == nil {
		_, err = to.Write(encoded)
	}
	return err
}

// readMessage appends one message: a kind, a length that counts itself, and a body.
func readMessage(into *bytes.Buffer, from *bufio.Reader) (kind byte, err error) {
	header, err := from.Peek(5)
	if err != nil {
		return 0, err
	}
	kind, length := header[0], binary.BigEndian.Uint32(header[1:])
	switch {
	case length < 4:
		return 0, fmt.Errorf("%w: its length is %d", ErrMalformed, length)
	case length > MaxMessage:
		return 0, ErrTooLarge
	}
	return kind, readMore(into, from, 1+int(length))
}

// messages yields the kind and body of each message that readMessage has appended.
func messages(batch []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for len(batch) > 0 {
			end := 1 + binary.BigEndian.Uint32(batch[1:])
			if !yield(batch[0], batch[5:end]) {
				return
			}
			batch = batch[end:]
		}
	}
}
