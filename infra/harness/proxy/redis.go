package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// redisCodec follows RESP2 and RESP3.
type redisCodec struct {
	queuing  bool
	queued   []Command
	size     int  // of the queued commands
	silenced bool // CLIENT REPLY OFF
	skipNext bool // CLIENT REPLY SKIP
}

func (*redisCodec) readRequest(from *bufio.Reader, _ io.Writer) ([]byte, error) {
	first, err := from.Peek(1)
	if err != nil {
		return nil, err
	}
	var request bytes.Buffer
	if first[0] == '*' {
		err = readValue(&request, from, nil)
	} else {
		_, err = readLine(&request, from) // an inline command
	}
	return request.Bytes(), err
}

func (*redisCodec) readReply(from *bufio.Reader) ([]byte, error) {
	var reply bytes.Buffer
	err := readValue(&reply, from, nil)
	return reply.Bytes(), err
}

func (c *redisCodec) begin(e *Exchange) bool {
	var words []string
	if e.Request[0] == '*' {
		scalars(e.Request, func(text string) { words = append(words, text) })
	} else {
		words = strings.Fields(string(e.Request))
	}
	if len(words) == 0 {
		return false
	}
	command := Command{Text: strings.ToUpper(words[0]), Args: words[1:]}
	skipped := c.skipNext
	c.skipNext = false
	switch name := command.Text; {
	case name == "MULTI":
		c.queuing = true
	case name == "EXEC" || name == "DISCARD" || name == "RESET":
		if name == "EXEC" {
			e.Commands = c.queued
		}
		c.queuing, c.queued, c.size = false, nil, 0
	case c.queuing:
		if c.size += len(e.Request); c.size <= MaxMessage {
			c.queued = append(c.queued, command)
		}
	case strings.HasSuffix(name, "SUBSCRIBE"): // any number of messages follow, as they would unasked
		return false
	case name == "CLIENT" && len(words) == 3 && strings.EqualFold(words[1], "REPLY"):
		c.silenced, c.skipNext = strings.EqualFold(words[2], "OFF"), strings.EqualFold(words[2], "SKIP")
		return !c.silenced && !c.skipNext
	default:
		e.Commands = []Command{command}
	}
	return !c.silenced && !skipped
}

func (*redisCodec) absorb(message []byte, reply *Reply) bool {
	if message[0] == '>' { // a push is nobody's reply
		return false
	}
	reply.Failed = message[0] == '-' || message[0] == '!'
	scalars(message, func(text string) { reply.note(" ", text) })
	if reply.Text == "" {
		reply.Text = "(empty)"
	}
	return true
}

// scalars visits the strings and numbers of a value that readValue has accepted.
func scalars(value []byte, visit func(string)) {
	_ = readValue(new(bytes.Buffer), bufio.NewReaderSize(bytes.NewReader(value), 64), visit)
}

// readValue appends one value with all that it contains. visit may be nil.
func readValue(into *bytes.Buffer, from *bufio.Reader, visit func(string)) error {
	for due := 1; due > 0; due-- {
		line, err := readLine(into, from)
		if err != nil {
			return err
		}
		if line == "" {
			return fmt.Errorf("%w: a line is empty", ErrMalformed)
		}
		kind, text := line[0], line[1:]
		n, notNumber := strconv.Atoi(text)
		switch {
		case strings.IndexByte("+-:,#(", kind) >= 0:
		case kind == '_' || n == -1 && (kind == '$' || kind == '*'):
			text = "(nil)"
		case strings.IndexByte("$!=*~>%|", kind) < 0 || notNumber != nil || n < 0:
			return fmt.Errorf("%w: a line starts with %.20q", ErrMalformed, line)
		case n > MaxMessage:
			return ErrTooLarge
		case kind == '$' || kind == '!' || kind == '=':
			if err := readMore(into, from, n+2); err != nil {
				return err
			}
			if visit != nil {
				text = string(into.Bytes()[into.Len()-n-2 : into.Len()-2])
			}
		default:
			due += elements(kind, n)
			continue
		}
		if visit != nil {
			visit(text)
		}
	}
	return nil
}

// elements counts the values that follow the header of an aggregate of size n.
func elements(kind byte, n int) int {
	switch kind {
	case '%':
		return 2 * n
	case '|': // attributes precede the value that they describe
		return 2*n + 1
	}
	return n
}

// readLine appends a line, and returns it without its end.
func readLine(into *bytes.Buffer, from *bufio.Reader) (string, error) {
	for start := into.Len(); ; {
		part, err := from.ReadSlice('\n')
		if into.Write(part); into.Len() > MaxMessage {
			return "", ErrTooLarge
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimRight(string(into.Bytes()[start:]), "\r\n"), err
		}
	}
}
