package jobtx

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	maxDeferred = 10_000
	// maxDescribed bounds the statements whose parameter types a connection remembers.
	maxDescribed = 512
)

// deferred is a statement of ExecAtCommit. Its arguments are plain values, which nobody can change.
type deferred struct {
	sql   string
	args  []any
	alone bool // it cannot go in a batch
}

// ExecAtCommit keeps a statement back, to travel with COMMIT.
func (tx *Tx) ExecAtCommit(sql string, args ...any) error {
	command, err := tx.admit(sql, args)
	switch {
	case err != nil:
		return err
	case command.verb != "":
		return tx.Refuse(errors.New("a savepoint's statements need Exec, not ExecAtCommit"))
	case len(tx.deferred) == maxDeferred:
		return tx.Refuse(fmt.Errorf("one commit may keep %d statements back; commit in batches", maxDeferred))
	}
	statement, err := tx.encode(sql, args)
	switch {
	case err == nil:
		tx.deferred = append(tx.deferred, statement)
		return nil
	case tx.failure != nil && tx.begun: // as after Exec, a savepoint can undo it
		return jobsStatementError{deferredName(len(tx.deferred)), err}
	default:
		return tx.Refuse(jobsStatementError{deferredName(len(tx.deferred)), err})
	}
}

// encode fixes a statement's arguments as they are now. Any that is not plain becomes the text that pgx would send for it.
func (tx *Tx) encode(sql string, args []any) (_ deferred, err error) {
	mode, named, values := splitOptions(tx.conn.Mode(), args)
	if named != nil {
		if sql, values, err = named.RewriteQuery(tx.ctx, tx.conn.Conn, sql, values); err != nil {
			return deferred{}, err
		}
	}
	values = slices.Clone(values)
	if slices.ContainsFunc(values, needsEncoding) {
		types := make([]uint32, len(values)) // unknown, in the modes that do not ask
		if mode != pgx.QueryExecModeExec && mode != pgx.QueryExecModeSimpleProtocol {
			if types, err = tx.parameterTypes(sql); err != nil {
				return deferred{}, err
			}
		}
		if err := engine.Guard(func() error { return tx.encodeValues(types, values) }); err != nil {
			return deferred{}, err
		}
	}
	if mode != tx.conn.Mode() {
		values = slices.Insert(values, 0, any(mode))
	}
	// The statements of a batch are prepared together, before any of them has set anything.
	return deferred{sql, values, !tx.batchable(sql, values) || changesSettings(sql)}, nil
}

func needsEncoding(value any) bool {
	switch value.(type) {
	case nil, bool, string, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, float32, float64, time.Time, time.Duration:
		return false
	}
	return true
}

func (tx *Tx) encodeValues(types []uint32, values []any) error {
	if len(types) != len(values) {
		return fmt.Errorf("expected %d arguments, got %d", len(types), len(values))
	}
	for i, value := range values {
		if !needsEncoding(value) {
			continue
		}
		text, err := tx.conn.TypeMap().Encode(types[i], pgx.TextFormatCode, value, []byte{})
		if err != nil {
			return fmt.Errorf("encode argument %d: %w", i+1, err)
		}
		if values[i] = nil; text != nil {
			values[i] = string(text)
		}
	}
	return nil
}

// parameterTypes asks PostgreSQL, once for each connection. A []byte, say, is encoded differently for bytea and for json.
func (tx *Tx) parameterTypes(sql string) ([]uint32, error) {
	known := tx.statements().parameters
	if types, ok := known[sql]; ok {
		return types, nil
	}
	if tx.rows != nil {
		if err := tx.rows.readAhead(); err != nil {
			return nil, err
		}
	}
	description, err := tx.conn.PgConn().Prepare(tx.ctx, "", sql, nil)
	if tx.answeredAt = time.Now(); err != nil {
		return nil, tx.observe(tx.ctx, err)
	}
	if len(known) == maxDescribed {
		clear(known)
	}
	known[sql] = description.ParamOIDs
	return description.ParamOIDs, nil
}

func (tx *Tx) queueDeferred(b *pgx.Batch) {
	for i, statement := range tx.deferred {
		attribute(b.Queue(statement.sql, statement.args...), deferredName(i))
	}
}

func (tx *Tx) sendOneByOne() error {
	for i, statement := range tx.deferred {
		rows, _ := tx.send(tx.ctx, statement.sql, statement.args)
		if rows.Close(); rows.Err() != nil {
			return jobsStatementError{deferredName(i), tx.observe(tx.ctx, rows.Err())}
		}
	}
	tx.deferred = nil
	return nil
}
