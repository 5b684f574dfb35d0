package proxy

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// maxStatements bounds the prepared statements, and the portals, that one connection remembers.
const maxStatements = 10_000

// postgresCodec follows a session closely enough to know what each request executes, and where its reply ends.
type postgresCodec struct {
	password string
	greeted  bool // belongs to readRequest
	backend  *atomic.Uint32

	started    bool
	statements map[string]*statement
	portals    map[string]*portal
	types      *pgtype.Map

	untilReady bool      // the reply ends with ReadyForQuery
	due        []*portal // one for each extended-protocol message that is still to be answered
	simple     *portal   // the latest simple query
	skipping   bool      // after an error, the server ignores all up to the next Sync
	copying    *portal   // the COPY that is waiting for the client's rows
}

type statement struct {
	text            string
	params, columns []uint32 // type ids, as far as they are known
}

type portal struct {
	*statement
	args    []string
	formats []int16 // of the result
}

func newPostgresCodec(password string, backend *atomic.Uint32) *postgresCodec {
	return &postgresCodec{
		password: password, backend: backend, statements: map[string]*statement{}, portals: map[string]*portal{},
		simple: &portal{statement: new(statement)},
	}
}

func (c *postgresCodec) begin(e *Exchange) bool {
	c.untilReady, c.due = false, nil
	if !c.started {
		c.started, c.untilReady = true, true
		return true
	}
	for kind, body := range messages(e.Request) {
		switch kind {
		case 'Q':
			c.simple = &portal{statement: &statement{text: strings.TrimSuffix(string(body), "\x00")}}
			e.Commands, c.untilReady = append(e.Commands, Command{Text: c.simple.text}), !c.skipping
		case 'S': // Sync means nothing in the middle of a COPY
			c.untilReady, c.skipping = c.copying == nil, false
		case 'p', 'F': // a password, a function call
			c.untilReady = true
		case 'c', 'f': // CopyDone, CopyFail
			if copying := c.copying; copying != nil {
				e.Commands, c.copying = append(e.Commands, Command{Text: copying.text}), nil
				c.untilReady, c.due = copying == c.simple, []*portal{copying}
			}
		case 'P', 'B', 'D', 'E', 'C':
			about := c.extended(kind, body)
			if c.due = append(c.due, about); kind == 'E' {
				e.Commands = append(e.Commands, Command{Text: about.text, Args: about.args})
			}
		}
	}
	return c.untilReady || len(c.due) > 0 && !c.skipping
}

// extended notes what a message defines, and returns what it is about. Judging a bad one is left to the server.
func (c *postgresCodec) extended(kind byte, body []byte) *portal {
	var (
		parse    pgproto3.Parse
		bind     pgproto3.Bind
		describe pgproto3.Describe
		execute  pgproto3.Execute
	)
	switch {
	case kind == 'P' && parse.Decode(body) == nil:
		remember(c.statements, parse.Name, &statement{text: parse.Query, params: parse.ParameterOIDs})
	case kind == 'B' && bind.Decode(body) == nil && c.statements[bind.PreparedStatement] != nil:
		p := &portal{statement: c.statements[bind.PreparedStatement], formats: bind.ResultFormatCodes}
		p.args = c.values(bind.Parameters, p.params, bind.ParameterFormatCodes)
		remember(c.portals, bind.DestinationPortal, p)
	case kind == 'D' && describe.Decode(body) == nil:
		if s := c.statements[describe.Name]; s != nil && describe.ObjectType == 'S' {
			return &portal{statement: s}
		}
		if p := c.portals[describe.Name]; p != nil {
			return p
		}
	case kind == 'E' && execute.Decode(body) == nil:
		if p := c.portals[execute.Portal]; p != nil {
			return p
		}
		return &portal{statement: &statement{text: "EXECUTE"}} // a cursor, or a statement that SQL prepared
	}
	return &portal{statement: new(statement)}
}

func remember[T any](in map[string]T, name string, value T) {
	if len(in) >= maxStatements {
		clear(in)
	}
	in[name] = value
}

func (c *postgresCodec) absorb(message []byte, reply *Reply) bool {
	kind, body, about := message[0], message[5:], c.simple
	if len(c.due) > 0 {
		about = c.due[0]
	}
	c.summarize(kind, body, about, reply)
	switch kind {
	case 'R': // all but "ok" and SASL's last message ask the client for something
		return len(body) >= 4 && binary.BigEndian.Uint32(body) != pgproto3.AuthTypeOk && binary.BigEndian.Uint32(body) != pgproto3.AuthTypeSASLFinal
	case 'K':
		if len(body) >= 4 {
			c.backend.Store(binary.BigEndian.Uint32(body))
		}
	case 'Z':
		reply.InTransaction, c.skipping = string(body) != "I", false
		return true
	case 'G', 'W': // the server waits for the client's rows
		c.copying, reply.InTransaction = about, true
		return true
	case 'E':
		c.copying, c.due, c.skipping, reply.InTransaction = nil, nil, true, true
		return !c.untilReady
	case '1', '2', '3', 'T', 'n', 'C', 'I', 's': // each ends the answer to one extended-protocol message
		if len(c.due) > 0 {
			c.due, reply.InTransaction = c.due[1:], true
			return len(c.due) == 0 && !c.untilReady
		}
	}
	return false
}

func (c *postgresCodec) summarize(kind byte, body []byte, about *portal, reply *Reply) {
	var (
		params  pgproto3.ParameterDescription
		columns pgproto3.RowDescription
		row     pgproto3.DataRow
		failure pgproto3.ErrorResponse
	)
	switch {
	case kind == 't' && params.Decode(body) == nil:
		about.params = params.ParameterOIDs
	case kind == 'T' && columns.Decode(body) == nil:
		about.columns = nil
		for _, field := range columns.Fields {
			about.columns = append(about.columns, field.DataTypeOID)
		}
	case kind == 'D' && len(reply.Text) < maxSummary && row.Decode(body) == nil:
		reply.note(" ", "("+strings.Join(c.values(row.Values, about.columns, about.formats), ", ")+")")
	case kind == 'C':
		switch tag := strings.TrimSuffix(string(body), "\x00"); {
		case tag == "SELECT 0":
			reply.note(" ", "no rows")
		case !strings.HasPrefix(tag, "SELECT "):
			reply.note(" ", tag)
		}
	case kind == 'E' && failure.Decode(body) == nil:
		reply.Failed, reply.Text = true, ""
		reply.note("", failure.Severity+": "+failure.Message)
	}
}

// values renders parameters or a row. One format code stands for all.
func (c *postgresCodec) values(raw [][]byte, types []uint32, formats []int16) []string {
	texts := make([]string, len(raw))
	for i, value := range raw {
		isBinary := len(formats) == 1 && formats[0] == pgtype.BinaryFormatCode || i < len(formats) && formats[i] == pgtype.BinaryFormatCode
		switch {
		case value == nil:
			texts[i] = "NULL"
		case !isBinary:
			texts[i] = string(value)
		case i < len(types):
			texts[i] = c.decode(types[i], value)
		default:
			texts[i] = c.decode(0, value)
		}
	}
	return texts
}

// decode knows the scalar types. Others could make the decoder allocate whatever a client claims.
func (c *postgresCodec) decode(oid uint32, value []byte) string {
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.JSONOID:
		return string(value)
	case pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID,
		pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.IntervalOID, pgtype.UUIDOID:
		if c.types == nil {
			c.types = pgtype.NewMap()
		}
		known, _ := c.types.TypeForOID(oid)
		if decoded, err := known.Codec.DecodeValue(c.types, oid, pgtype.BinaryFormatCode, value); err == nil {
			if text, err := c.types.Encode(oid, pgtype.TextFormatCode, decoded, nil); err == nil {
				return string(text)
			}
		}
	}
	return fmt.Sprintf(`\x%.32x`, value)
}
