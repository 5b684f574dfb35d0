package proxy_test

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/jackc/pgx/v5"
	"github.com/lib/pq"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/harness/clienttest"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
)

// Each PostgreSQL client makes a table, inserts 42 in a transaction, meets an error, and reads the row back.
var postgresStory = []string{"CREATE TEMP TABLE t", "INSERT INTO t…42…INSERT 0 1", "COMMIT", "SELECT 1/0…division by zero", "SELECT n FROM t…(42)"}

func TestPgx(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "describe_exec", "exec", "simple_protocol"} {
		tap, ctx := newTap(t, proxy.Postgres, ""), t.Context()
		conn := must(pgx.Connect(ctx, tap.url+"?sslmode=prefer&default_query_exec_mode="+mode))(t)
		for _, statement := range []string{"CREATE TEMP TABLE t (n int)", "BEGIN"} {
			must(conn.Exec(ctx, statement))(t)
		}
		must(conn.Exec(ctx, "INSERT INTO t VALUES ($1)", 42))(t)
		must(conn.Exec(ctx, "COMMIT"))(t)
		if _, err := conn.Exec(ctx, "SELECT 1/0"); err == nil {
			t.Error("no error came through")
		}
		var n int
		check(t, conn.QueryRow(ctx, "SELECT n FROM t").Scan(&n))
		var batch pgx.Batch
		batch.Queue("UPDATE t SET n = $1", 43)
		batch.Queue("DELETE FROM t")
		check(t, conn.SendBatch(ctx, &batch).Close())
		must(conn.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"n"}, pgx.CopyFromRows([][]any{{1}, {2}})))(t)
		var long string // more than the proxy withholds
		check(t, conn.QueryRow(ctx, "SELECT repeat('x', 1200000)").Scan(&long))
		check(t, conn.Close(ctx))
		if n != 42 || len(long) != 1200000 {
			t.Errorf("%s: got %d and %d bytes", mode, n, len(long))
		}
		tap.expect(t, append(postgresStory[:5:5], "UPDATE t…43…DELETE FROM t…DELETE 1", "copy…COPY 2")...)
	}
}

func TestLibPq(t *testing.T) {
	t.Parallel()
	tap, ctx := newTap(t, proxy.Postgres, ""), t.Context()
	db := sql.OpenDB(must(pq.NewConnector(tap.url + "?sslmode=disable"))(t))
	defer db.Close()
	db.SetMaxOpenConns(1)
	must(db.ExecContext(ctx, "CREATE TEMP TABLE t (n int)"))(t)
	tx := must(db.BeginTx(ctx, nil))(t)
	must(tx.ExecContext(ctx, "INSERT INTO t VALUES ($1)", 42))(t)
	check(t, tx.Commit())
	var n int
	if _, err := db.ExecContext(ctx, "SELECT 1/0"); err == nil || db.QueryRowContext(ctx, "SELECT n FROM t").Scan(&n) != nil || n != 42 {
		t.Errorf("got %d after %v", n, err)
	}
	tap.expect(t, postgresStory...)
}

// Each Redis client sets a key, adds to it in a transaction, runs a script and reads 42 back.
func redisStory(key string) []string {
	return []string{"SET " + key + " 40 → OK", "INCR…" + key + "…; INCR…→ 41 42", "EVAL…→ 7", "GET " + key + " → 42"}
}

func TestGoRedis(t *testing.T) {
	t.Parallel()
	for _, protocol := range []int{2, 3} {
		tap, ctx, key := newTap(t, proxy.Redis, ""), t.Context(), fmt.Sprint("go-redis-", protocol)
		client := redis.NewClient(&redis.Options{Addr: tap.Address(), Protocol: protocol})
		check(t, client.Set(ctx, key, 40, 0).Err())
		must(client.TxPipelined(ctx, func(p redis.Pipeliner) error { p.Incr(ctx, key); return p.Incr(ctx, key).Err() }))(t)
		check(t, redis.NewScript("return 7 -- "+key).Run(ctx, client, nil).Err())
		if got := client.Get(ctx, key).Val(); got != "42" {
			t.Errorf("RESP%d: got %q", protocol, got)
		}
		subscription := client.Subscribe(ctx, key)
		must(subscription.Receive(ctx))(t)
		check(t, client.Publish(ctx, key, "news").Err())
		if message := must(subscription.ReceiveMessage(ctx))(t); message.Payload != "news" {
			t.Errorf("RESP%d: got %v", protocol, message)
		}
		check(t, subscription.Close())
		check(t, client.Close())
		tap.expect(t, redisStory(key)...)
	}
}

func TestRedsync(t *testing.T) {
	t.Parallel()
	tap := newTap(t, proxy.Redis, "")
	client := redis.NewClient(&redis.Options{Addr: tap.Address()})
	defer client.Close()
	mutex := redsync.New(goredis.NewPool(client)).NewMutex("redsync", redsync.WithTimeoutFactor(0.9))
	check(t, mutex.Lock())
	if !must(mutex.Extend())(t) || !must(mutex.Unlock())(t) {
		t.Error("the lock was not held")
	}
	tap.expect(t, "redsync…→ ", "EVAL…redsync…→ 1", "EVAL…redsync…→ 1")
}

func TestClientsInOtherLanguages(t *testing.T) {
	t.Parallel()
	const psqlScript = "CREATE TEMP TABLE t (n int);\nBEGIN;\nINSERT INTO t VALUES (42);\nCOMMIT;\nSELECT 1/0;\nSELECT n FROM t;\n"
	for name, client := range map[string]struct {
		protocol proxy.Protocol
		command  string
	}{
		"psql":          {proxy.Postgres, `echo "` + psqlScript + `" | psql -XAtq "$URL" 2>/dev/null`},
		"psycopg2":      {proxy.Postgres, "python3 testdata/postgres.py psycopg2"},
		"psycopg":       {proxy.Postgres, "python3 testdata/postgres.py psycopg"},
		"node-postgres": {proxy.Postgres, "node testdata/postgres.js"},
		"JDBC":          {proxy.Postgres, "java -XX:TieredStopAtLevel=1 -cp /usr/share/java/postgresql.jar testdata/Postgres.java"},
		"redis-cli":     {proxy.Redis, `printf 'SET redis-cli 40\nMULTI\nINCR redis-cli\nINCR redis-cli\nEXEC\nEVAL "return 7" 0\nGET redis-cli\n' | redis-cli -3 -u "$URL" | tail -1`},
		"redis-py":      {proxy.Redis, "python3 testdata/redis_client.py"},
		"ioredis":       {proxy.Redis, "node testdata/redis.js"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", client.command)
			cmd.Env = clienttest.Env(t)
			tap := newTap(t, client.protocol, "")
			address := must(url.Parse(tap.url))(t)
			cmd.Env = append(cmd.Env, "HOME="+os.TempDir(), "URL="+tap.url,
				fmt.Sprintf("JDBC_URL=jdbc:postgresql://%s/postgres?user=%s&password=%s", address.Host, address.User.Username(), password))
			if output, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(output)) != "42" {
				t.Fatalf("%v: %s", err, output)
			}
			if client.protocol == proxy.Postgres {
				tap.expect(t, postgresStory...)
			} else {
				tap.expect(t, redisStory(name)...)
			}
		})
	}
}
