package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Protocol is what a proxy's clients speak.
type Protocol int

// The protocols.
const (
	Postgres Protocol = iota
	Redis
	HTTP
)

func (p Protocol) String() string { return [...]string{"PostgreSQL", "Redis", "HTTP"}[p] }

const (
	// MaxMessage bounds one request, and one message of a reply.
	MaxMessage = 64 << 20
	// maxWithheld bounds the part of a reply that waits for [Observer.Answered]. The rest of a
	// longer one is passed on as it comes, but for its end.
	maxWithheld = 1 << 20
	// maxSummary bounds [Reply.Text].
	maxSummary = 400
)

// Errors that [Observer.Refused] receives.
var (
	ErrTooLarge  = fmt.Errorf("a message is larger than %d MiB", MaxMessage>>20)
	ErrMalformed = errors.New("a message does not follow the protocol")
	ErrPassword  = errors.New("a client gave the wrong password")
)

// Exchange is one request and its reply.
type Exchange struct {
	Protocol Protocol
	// Connection counts the proxy's connections from 1.
	Connection int
	// Backend is the process id of the PostgreSQL session.
	Backend uint32
	// Commands are what the request makes the server execute. A handshake or a prepare has none.
	// Nor has a command that Redis only queues: EXEC has them all.
	Commands []Command
	// Request is the bytes that the server gets.
	Request []byte
	Reply   Reply

	link *link
}

// HangUp breaks the client's end of the connection. The request still reaches the server.
func (e *Exchange) HangUp() { _ = e.link.client.Close() }

// Command is an SQL statement and its parameters, a Redis command and its arguments, or an
// HTTP method and target with the idempotency key and the body.
type Command struct {
	Text string
	Args []string
}

// Reply is what the server answered.
type Reply struct {
	// Text is a short summary for people.
	Text string
	// Bytes is the reply, or the last MiB or so of a longer one.
	Bytes []byte
	// Failed is set for an error reply.
	Failed bool
	// Missing is set if the connection ended first, or the request is of a kind that has no reply.
	Missing bool
	// InTransaction is set if PostgreSQL has a transaction open afterwards.
	InTransaction bool
}

// note adds to the summary, within its limit.
func (r *Reply) note(separator, text string) {
	switch room := maxSummary - len(r.Text); {
	case room <= 0:
	case r.Text != "":
		text = separator + text
		fallthrough
	default:
		if len(text) >= room {
			text = strings.ToValidUTF8(text[:room], "?") + "…"
		}
		r.Text += text
	}
}

// Fate is what becomes of a reply.
type Fate int

// The fates.
const (
	Deliver Fate = iota
	// Lose ends the connection in place of the reply. The client learns of it only when the
	// server has closed its end, and so has released the session's locks.
	Lose
)

// Observer sees every exchange, and decides its fate. Each connection calls it from a goroutine
// of its own, and waits for it.
type Observer interface {
	// Arrived is called before the request waits at the valve. To hold it, close the valve.
	Arrived(*Exchange)
	// Answered is called once after each Arrived, before the reply waits at the valve.
	Answered(*Exchange) Fate
	// Refused says why the proxy itself ended a connection.
	Refused(error)
}

type bystander struct{}

func (bystander) Arrived(*Exchange)       {}
func (bystander) Answered(*Exchange) Fate { return Deliver }
func (bystander) Refused(error)           {}

// codec is one protocol on one connection. Each read method has a goroutine of its own, and
// the other two share a third.
type codec interface {
	// readRequest returns the bytes that the server should get next. It may answer the client itself.
	readRequest(from *bufio.Reader, client io.Writer) ([]byte, error)
	// readReply returns the server's next message.
	readReply(from *bufio.Reader) ([]byte, error)
	// begin fills in the exchange's commands, and says whether a reply will come.
	begin(*Exchange) (awaited bool)
	// absorb takes each message of the server in turn, and says whether it ends the reply.
	// Between requests, reply is one that nobody reads.
	absorb(message []byte, reply *Reply) (done bool)
}

// readMore appends n bytes. It allocates as they arrive, so a false length costs nothing.
func readMore(into *bytes.Buffer, from io.Reader, n int) error {
	if n > MaxMessage-into.Len() {
		return ErrTooLarge
	}
	_, err := io.CopyN(into, from, int64(n))
	return err
}
