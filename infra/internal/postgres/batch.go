package postgres

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// batch is a list of statements that share their named arguments and one round trip.
type batch struct {
	pgx.Batch
	store    *Store
	args     pgx.NamedArgs
	encoding string // the database's, if the batch stores foreign text
}

func (s *Store) newBatch(args pgx.NamedArgs) *batch {
	args["namespace"], args["replica"], args["keep_keys"] = s.Namespace, s.Replica, s.KeepKeys.Seconds()
	return &batch{store: s, args: args}
}

// add takes the values that the arguments have now.
func (b *batch) add(sql string) *pgx.QueuedQuery {
	sql, values := b.store.bind(sql, b.args)
	return b.Queue(sql, values...)
}

// into scans a statement's row. Without one, the destinations stay as they are.
func into(destinations ...any) func(pgx.Row) error {
	return func(row pgx.Row) error {
		if err := row.Scan(destinations...); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return nil
	}
}

// sql moves a statement to the store's schema.
func (s *Store) sql(text string) string { return s.Schema.qualify(text) }

func (s Schema) qualify(text string) string {
	return strings.ReplaceAll(text, string(Production)+".", string(s)+".")
}

// bind numbers a statement's parameters, and puts args in that order.
// pgx.NamedArgs would do so too, but parses the statement again on every call.
func (s *Store) bind(text string, args pgx.NamedArgs) (string, []any) {
	statement := number(source{s.Schema, text})
	values := make([]any, len(statement.names))
	for i, name := range statement.names {
		values[i] = args[name]
	}
	return statement.sql, values
}

type (
	source struct {
		schema Schema
		text   string
	}
	numbered struct {
		sql   string
		names []string // of $1, $2, …
	}
)

var parameter = regexp.MustCompile(`@\w+`)

var number = memo(func(from source) (n numbered) {
	n.sql = parameter.ReplaceAllStringFunc(from.schema.qualify(from.text), func(match string) string {
		if !slices.Contains(n.names, match[1:]) {
			n.names = append(n.names, match[1:])
		}
		return "$" + strconv.Itoa(1+slices.Index(n.names, match[1:]))
	})
	return n
})
