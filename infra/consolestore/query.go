package consolestore

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/input"
)

// pageSize is the rows of a list.
const pageSize = 50

const errBadPlace = input.Error("this link's place in the list is not valid; start from the first page")

// query is a SELECT that ends in a WHERE clause. Its $1 is the namespace, and every value is a parameter.
type query struct {
	text string
	args []any
}

func (r *reader) query(text string, args ...any) *query {
	return &query{text, append([]any{r.scope.Namespace}, args...)}
}

// and adds a condition, with a value for each question mark.
func (q *query) and(condition string, values ...any) *query {
	for _, value := range values {
		q.args = append(q.args, value)
		condition = strings.Replace(condition, "?", "$"+strconv.Itoa(len(q.args)), 1)
	}
	q.text += "\n   AND " + condition
	return q
}

// match adds a condition unless its value is empty.
func (q *query) match(condition, value string) *query {
	if value == "" {
		return q
	}
	return q.and(condition, value)
}

// one reads the row that kind and name describe. The limit lets a view of several tables stop at the first that has it.
func one[T any](ctx context.Context, r *reader, q *query, kind, name string) (row T, err error) {
	if err = r.tx.GetContext(ctx, &row, q.text+"\n LIMIT 1", q.args...); errors.Is(err, sql.ErrNoRows) {
		err = notFound(kind, name)
	}
	return row, err
}

// all reads the rows of a query that has its own limit.
func all[T any](ctx context.Context, r *reader, q *query) (rows []T, err error) {
	err = r.tx.SelectContext(ctx, &rows, q.text, q.args...)
	return rows, err
}

// inIndexOrder is all for a query that must walk its indexes and stop at its limits. The planner has no
// statistics for an expression in a partial index, and would read all that matches and sort it.
func inIndexOrder[T any](ctx context.Context, r *reader, q *query) (rows []T, err error) {
	if _, err = r.tx.ExecContext(ctx, `SET LOCAL enable_sort = off`); err != nil {
		return nil, err
	}
	if rows, err = all[T](ctx, r, q); err == nil {
		_, err = r.tx.ExecContext(ctx, `SET LOCAL enable_sort = on`)
	}
	return rows, err
}

// countOf counts the rows of a FROM clause up to the console's limit. An ORDER BY in it keeps the planner to an index.
func countOf(from string) string {
	return `(SELECT count(*) FROM (SELECT FROM ` + from + ` LIMIT ` + number(console.CountLimit) + `) counted)`
}

func number(n int) string { return strconv.Itoa(n) }

func interval(d time.Duration) string { return `interval '` + number(int(d.Seconds())) + ` seconds'` }

// list reads one row more than a page, whose place is where the next page starts.
func list[T any](ctx context.Context, r *reader, q *query, order string, size int, place func(T) string) (page console.Page[T], err error) {
	err = r.tx.SelectContext(ctx, &page.Items, q.text+"\n ORDER BY "+order+" LIMIT "+strconv.Itoa(size+1), q.args...)
	if len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], place(page.Items[size])
	}
	return page, err
}

// newestFirst pages down a numbered column.
func newestFirst[T any](ctx context.Context, r *reader, q *query, column, from string, size int, numberOf func(T) int64) (console.Page[T], error) {
	if from != "" {
		start, err := strconv.ParseInt(from, 10, 64)
		if err != nil {
			return console.Page[T]{}, errBadPlace
		}
		q.and(column+" <= ?::bigint", start)
	}
	q.and(column + " > 0") // the condition of its index
	return list(ctx, r, q, column+" DESC", size, func(row T) string { return strconv.FormatInt(numberOf(row), 10) })
}
