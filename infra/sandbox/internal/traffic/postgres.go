package traffic

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/lab"
)

// Postgres is a pgx tracer.
type Postgres struct{}

var (
	_ pgx.QueryTracer = Postgres{}
	_ pgx.BatchTracer = Postgres{}
)

type (
	queryKey struct{}
	batchKey struct{}
)

// batchProgress counts the statements of a batch that have been answered.
type batchProgress struct {
	batch    *pgx.Batch
	answered int
}

// TraceQueryStart implements [pgx.QueryTracer].
func (Postgres) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	if from(ctx) == nil {
		return ctx
	}
	sql, args := data.SQL, data.Args
	for _, arg := range data.Args {
		if named, ok := arg.(pgx.NamedArgs); ok {
			sql, args, _ = named.RewriteQuery(ctx, conn, data.SQL, nil) // pgx reports a failure itself
		}
	}
	return context.WithValue(ctx, queryKey{}, inline(sql, args))
}

// TraceQueryEnd implements [pgx.QueryTracer].
func (Postgres) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	if sql, ok := ctx.Value(queryKey{}).(string); ok {
		from(ctx).add(statement(sql, data.CommandTag, data.Err))
	}
}

// TraceBatchStart implements [pgx.BatchTracer].
func (Postgres) TraceBatchStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	if from(ctx) == nil {
		return ctx
	}
	return context.WithValue(ctx, batchKey{}, &batchProgress{batch: data.Batch})
}

// TraceBatchQuery implements [pgx.BatchTracer].
func (Postgres) TraceBatchQuery(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchQueryData) {
	if progress, ok := ctx.Value(batchKey{}).(*batchProgress); ok {
		progress.answered++
		from(ctx).add(statement(inline(data.SQL, data.Args), data.CommandTag, data.Err))
	}
}

// TraceBatchEnd implements [pgx.BatchTracer]. It adds what was sent behind a statement that raised.
func (Postgres) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchEndData) {
	progress, ok := ctx.Value(batchKey{}).(*batchProgress)
	if !ok {
		return
	}
	for ; progress.answered < progress.batch.Len(); progress.answered++ {
		query := progress.batch.QueuedQueries[progress.answered]
		from(ctx).add(lab.Exchange{Layer: lab.Database, Command: inline(query.SQL, query.Arguments), Reply: "not run", Skipped: true})
	}
}

func statement(sql string, tag pgconn.CommandTag, err error) lab.Exchange {
	exchange := lab.Exchange{Layer: lab.Database, Command: sql, Reply: tag.String(), Failed: err != nil}
	if raised, ok := errors.AsType[*pgconn.PgError](err); ok {
		exchange.Reply = fmt.Sprintf("ERROR %s: %s", raised.Code, raised.Message)
	} else if err != nil {
		exchange.Reply = "no reply"
	}
	return exchange
}

var placeholder = regexp.MustCompile(`\$\d+`)

// inline shows each parameter in its place. The result is for reading, and is never sent.
func inline(sql string, args []any) string {
	if len(args) == 0 {
		return strings.TrimSpace(sql) // not a copy for each run to keep
	}
	return placeholder.ReplaceAllStringFunc(strings.TrimSpace(sql), func(name string) string {
		if n, _ := strconv.Atoi(name[1:]); n >= 1 && n <= len(args) {
			return literal(args[n-1])
		}
		return name
	})
}

func literal(arg any) string {
	switch value := arg.(type) {
	case string:
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case time.Time:
		return literal(value.UTC().Format(time.RFC3339Nano))
	case []string:
		return literal("{" + strings.Join(value, ",") + "}")
	case []byte:
		if value == nil {
			return "NULL"
		}
		return literal(string(value))
	default:
		return fmt.Sprint(value)
	}
}
