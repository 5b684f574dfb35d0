package topology

import (
	"context"
	"fmt"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
)

// PoolMode is for how long PgBouncer lends a client a connection.
type PoolMode string

// The modes that the engine supports.
const (
	SessionMode     PoolMode = "session"
	TransactionMode PoolMode = "transaction"
)

// StartPgBouncer starts a PostgreSQL, and before it a PgBouncer that
// opens at most connections to it. It returns the server, and the URL through PgBouncer.
func StartPgBouncer(t testing.TB, mode PoolMode, connections int) (*Postgres, string) {
	t.Helper()
	kit := optional(t, "install it, as with `apt install pgbouncer`", "pgbouncer", "/usr/sbin/pgbouncer")
	p, bouncer := StartPostgres(t, nil), &server{}
	bouncer.start(t, func(port string) (*localserver.Extra, error) {
		// The reset after each transaction wipes whatever a client might hope to find again.
		dir, err := kit.NewDir(map[string]string{"users": fmt.Sprintf("%q %q\n", "app", p.password), "pgbouncer.ini": fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
so_reuseport = 0
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = %s
default_pool_size = %d
server_round_robin = 1
server_reset_query_always = 1
`, p.port(), port, mode, connections)})
		must(t, err)
		return kit.Start(dir, "pgbouncer", "pgbouncer.ini")
	}, func(ctx context.Context) bool { return connects(ctx, p.urlAt(bouncer.Addr)) })
	return p, p.urlAt(bouncer.Addr)
}
