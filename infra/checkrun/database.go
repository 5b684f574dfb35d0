package checkrun

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
)

//go:embed snapshot.sql
var snapshotSQL string

const (
	jobDatabase      = "job"
	templateDatabase = "job_template"
	// maxObserved bounds the bytes of one result, where each value counts for a few more.
	maxObserved = 16 << 20
	// maxStoredRows bounds the rows of one table, and the Redis keys, in a recording.
	maxStoredRows = 100
	// statementLimit bounds each statement of the check's own, and those of the file.
	statementLimit = time.Minute
	// endSessionLimit bounds the wait for a session to end.
	endSessionLimit = 10 * time.Second
)

// PostgreSQL's error codes.
const (
	syntaxError      = "42601"
	undefinedTable   = "42P01"
	lockNotAvailable = "55P03"
)

// tune gives up durability, which no fault tests, and makes a deadlock between the workers end soon.
func tune(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, setting := range []string{"fsync = off", "full_page_writes = off", "jit = off", "deadlock_timeout = '100ms'", "max_wal_size = '128MB'"} {
		if _, err := conn.Exec(ctx, "ALTER SYSTEM SET "+setting); err != nil {
			return err
		}
	}
	_, err = conn.Exec(ctx, "SELECT pg_reload_conf()")
	return err
}

// database is the job's database, as the check itself reaches it. It is safe for concurrent use.
type database struct {
	config *pgx.ConnConfig // of the server's own database

	mu   sync.Mutex
	conn *pgx.Conn
}

// createDatabase makes an empty one, in place of that of an earlier check.
func createDatabase(ctx context.Context, url string) (*database, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	// The caller's PGOPTIONS and PGTZ are not meant for this server.
	config.RuntimeParams = map[string]string{"statement_timeout": fmt.Sprint(statementLimit.Milliseconds()), "DateStyle": "ISO", "client_min_messages": "error"}
	config.RuntimeParams["extra_float_digits"] = "0" // the last digits of a sum depend on the order of its terms
	d := &database{config: config}
	return d, d.copy(ctx, "template0", jobDatabase)
}

func (d *database) address() proxy.Address {
	network, address := pgconn.NetworkAddress(d.config.Host, d.config.Port)
	return proxy.Address{Network: network, Address: address}
}

func (d *database) connect(ctx context.Context, name string) (*pgx.Conn, error) {
	config := d.config.Copy()
	config.Database = name
	return pgx.ConnectConfig(ctx, config)
}

func (d *database) close(ctx context.Context) {
	if d.conn != nil {
		_ = d.conn.Close(ctx) // the database is about to be dropped
	}
}

// copy replaces one database with a copy of another, and connects to the job's anew.
func (d *database) copy(ctx context.Context, from, to string) error {
	d.close(ctx)
	server, err := d.connect(ctx, d.config.Database)
	if err != nil {
		return err
	}
	defer server.Close(ctx)
	for _, sql := range []string{
		"DROP DATABASE IF EXISTS " + to + " WITH (FORCE)",
		"CREATE DATABASE " + to + " TEMPLATE " + from,
		// A copy does not get what ALTER DATABASE has set, such as a search path.
		`INSERT INTO pg_db_role_setting SELECT (SELECT oid FROM pg_database WHERE datname = '` + to + `'), setrole, setconfig
		 FROM pg_db_role_setting WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = '` + from + `')`,
	} {
		if _, err := server.Exec(ctx, sql); err != nil {
			return err
		}
	}
	conn, err := d.connect(ctx, jobDatabase)
	if err == nil {
		d.conn = conn
	}
	return err
}

// psqlOnly matches what psql understands and the server does not.
var psqlOnly = regexp.MustCompile(`(?im)^\s*\\\w|^COPY .* FROM stdin`)

// load runs the schema in a session of its own, since it may change settings.
func (d *database) load(ctx context.Context, schema check.Text, sql string) error {
	const viaPsql = "; this file needs psql, so in place of schema write setup: psql -v ON_ERROR_STOP=1 -f FILE"
	conn, err := d.connect(ctx, jobDatabase)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if strings.Contains(strings.ToLower(psqlOnly.FindString(sql)), "stdin") { // the server would wait for the rows
		return schema.Mistake("schema", errors.New("it has COPY FROM stdin"+viaPsql))
	}
	err = conn.PgConn().Exec(ctx, sql).Close()
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil && conn.PgConn().TxStatus() != 'I':
		return schema.Mistake("schema", errors.New("it has a BEGIN without a COMMIT"))
	case !ok:
		return err
	}
	text, where := refusal.Message, schema.Value
	if characters := []rune(sql); refusal.Position > 0 && int(refusal.Position) <= len(characters) {
		where += fmt.Sprintf(", line %d", 1+strings.Count(string(characters[:refusal.Position-1]), "\n"))
	}
	if refusal.Code == syntaxError && psqlOnly.MatchString(sql) || refusal.Code == "25001" { // or it cannot run in a transaction
		text += viaPsql
	}
	return schema.Mistake("schema", fmt.Errorf("%s: %s", where, text))
}

// save makes the present state the starting one.
func (d *database) save(ctx context.Context) error {
	if _, err := d.conn.Exec(ctx, snapshotSQL); err != nil {
		return fmt.Errorf("copying the starting rows: %w", err)
	}
	return d.copy(ctx, jobDatabase, templateDatabase)
}

func (d *database) reset(ctx context.Context, moveSequences bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var restored bool
	if err := d.conn.QueryRow(ctx, "SELECT jobsafety_check.restore()").Scan(&restored); err != nil || !restored {
		if err := d.copy(ctx, templateDatabase, jobDatabase); err != nil {
			return fmt.Errorf("restoring the starting rows: %w", err)
		}
	}
	if !moveSequences {
		return nil
	}
	_, err := d.conn.Exec(ctx, "CALL jobsafety_check.move_sequences()")
	return err
}

func (d *database) restore(ctx context.Context, tables []string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, err := d.conn.Exec(ctx, "CALL jobsafety_check.restore_tables($1)", tables)
	return err
}

// expire runs the file's SQL. A row that a held worker has locked cannot be changed, by this or by the other worker.
func (d *database) expire(ctx context.Context, sql string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.conn.PgConn().Exec(ctx, "SET LOCAL lock_timeout = '20ms';\n"+sql).Close()
	if hasCode(err, lockNotAvailable) {
		return nil
	}
	return err
}

// endSessions returns when the sessions are gone, and their locks with them.
func (d *database) endSessions(ctx context.Context, pids []uint32) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, endSessionLimit)
	defer cancel()
	// Its own wait polls only ten times a second.
	for alive := len(pids) > 0; alive; {
		const sql = "SELECT count(pg_terminate_backend(pid)) > 0 FROM pg_stat_get_activity(NULL) WHERE pid = ANY ($1)"
		if err := d.conn.QueryRow(ctx, sql, pids).Scan(&alive); err != nil {
			return fmt.Errorf("ending a worker's sessions: %w", err)
		}
		if alive {
			_ = sleep(ctx, time.Millisecond) // the next query fails if ctx has ended
		}
	}
	return nil
}

// blocked reports whether one of the waiters waits for a lock of one of the holders.
func (d *database) blocked(ctx context.Context, waiters, holders []uint32) (blocked bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	const sql = "SELECT EXISTS (SELECT FROM unnest($1::int[]) pid WHERE pg_blocking_pids(pid) && $2::int[])"
	err = d.conn.QueryRow(ctx, sql, waiters, holders).Scan(&blocked)
	return blocked, err
}

// newest is the rows for a recording. It is false while a worker has a whole table locked.
func (d *database) newest(ctx context.Context) (tables map[string][]string, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	tables = map[string][]string{}
	var name, content string
	rows, _ := d.conn.Query(ctx, "SELECT * FROM jobsafety_check.newest($1)", maxStoredRows) // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&name, &content}, func() error {
		tables[name] = append(tables[name], content)
		return nil
	})
	return tables, err == nil
}

// observe runs the file's queries or, if there are none, reads every table.
func (d *database) observe(ctx context.Context, queries []check.Text) (tables []check.Table, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	names := check.SourceNames(queries)
	if queries == nil {
		rows, _ := d.conn.Query(ctx, "SELECT relation::text FROM jobsafety_check.relations WHERE kind = 'r' ORDER BY 1") // CollectRows has the error
		if names, err = pgx.CollectRows(rows, pgx.RowTo[string]); err != nil {
			return nil, err
		}
		for _, name := range names {
			queries = append(queries, check.Text{Value: "SELECT * FROM ONLY " + name})
		}
	}
	room := maxObserved
	for i, query := range queries {
		table, err := d.query(ctx, query.Value, &room)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && query.Line > 0 {
			err = query.Mistake("observe", fmt.Errorf("%s; it must be one query that only reads, or a list of them", refusal.Message))
			if refusal.Code == undefinedTable { // the job may create it
				table.Missing, err = query.Mistake("observe", errors.New(refusal.Message)), nil
			}
		}
		if err != nil {
			return nil, err
		}
		table.Name = names[i]
		tables = append(tables, table)
	}
	return tables, nil
}

func (d *database) query(ctx context.Context, sql string, room *int) (table check.Table, err error) {
	conn := d.conn.PgConn()
	if err := conn.Exec(ctx, "BEGIN READ ONLY").Close(); err != nil {
		return table, err
	}
	reader := conn.ExecParams(ctx, sql, nil, nil, nil, nil)
	for _, field := range reader.FieldDescriptions() {
		oid := field.DataTypeOID
		table.Columns = append(table.Columns, check.Column{Name: field.Name, Timestamp: oid == pgtype.TimestampOID || oid == pgtype.TimestamptzOID})
	}
	for reader.NextRow() {
		var row []string
		for _, value := range reader.Values() {
			if *room -= len(value) + 16; value == nil {
				row = append(row, check.Null)
			} else {
				row = append(row, string(value))
			}
		}
		if *room--; *room < 0 {
			_ = conn.Conn().Close() // rather than read the rest
			return table, fmt.Errorf("the observed result is larger than %d MiB; give the job fewer starting rows, or observe fewer", maxObserved>>20)
		}
		table.Rows = append(table.Rows, row)
	}
	_, err = reader.Close()
	return table, errors.Join(err, conn.Exec(ctx, "ROLLBACK").Close())
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
