package jobtx

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// CopyFrom inserts rows with COPY. It does not call pgx's CopyFrom, which reads and
// encodes the rows in a goroutine of its own, where a job's panic would end the process.
func (tx *Tx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = pgx.Identifier{column}.Sanitize()
	}
	list := strings.Join(quoted, ", ")
	copySQL := `COPY ` + table.Sanitize() + ` (` + list + `) FROM STDIN`
	if _, err := tx.admit(copySQL, nil); err != nil {
		return 0, err
	}
	defer func() { tx.answeredAt = time.Now() }()
	if err := tx.open(ctx); err != nil {
		return 0, tx.observe(ctx, err)
	}
	described, err := tx.conn.PgConn().Prepare(ctx, "", `SELECT `+list+` FROM `+table.Sanitize(), nil)
	if err != nil {
		return 0, tx.observe(ctx, err)
	}
	text := &copyText{source: source, types: tx.conn.TypeMap(), columns: described.Fields}
	tag, err := tx.conn.PgConn().CopyFrom(ctx, text, copySQL)
	return tag.RowsAffected(), cmp.Or(text.stop(), tx.observe(ctx, err))
}

// copyText reads a job's rows in the text format of COPY.
type copyText struct {
	source  pgx.CopyFromSource
	types   *pgtype.Map
	columns []pgconn.FieldDescription

	mu     sync.Mutex // pgconn may go on reading after it has returned an error
	unread bytes.Buffer
	ended  bool
	err    error
}

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

func (c *copyText) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		c.err = engine.Guard(func() error { return c.fill(len(p)) })
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.unread.Len() == 0 {
		return 0, io.EOF
	}
	return c.unread.Read(p)
}

func (c *copyText) fill(size int) error {
	for c.unread.Len() < size {
		if c.ended = !c.source.Next(); c.ended {
			return c.source.Err()
		}
		values, err := c.source.Values()
		if err != nil {
			return err
		}
		if len(values) != len(c.columns) {
			return fmt.Errorf("a row has %d values for %d columns", len(values), len(c.columns))
		}
		for i, value := range values {
			text, err := c.types.Encode(c.columns[i].DataTypeOID, pgtype.TextFormatCode, value, []byte{})
			if err != nil {
				return fmt.Errorf("column %s: %w", c.columns[i].Name, err)
			}
			if i > 0 {
				c.unread.WriteByte('\t')
			}
			if text == nil {
				c.unread.WriteString(`\N`)
			}
			c.unread.WriteString(copyEscapes.Replace(string(text)))
		}
		c.unread.WriteByte('\n')
	}
	return nil
}

// stop ends the calls to the source, and returns its error.
func (c *copyText) stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	return c.err
}
