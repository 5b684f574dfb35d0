package topology

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// Postgres is one PostgreSQL server.
type Postgres struct {
	server
	kit      localserver.Toolkit
	password string
	tls      *Certificates
}

// StartPostgres starts a primary. With certificates it admits only clients that use TLS and present one.
func StartPostgres(t testing.TB, certificates *Certificates, settings ...string) *Postgres {
	t.Helper()
	kit, err := openExtras(t).Postgres(t.Context())
	must(t, err)
	p := &Postgres{kit: kit, password: newPassword(), tls: certificates}
	data, err := kit.NewCluster(t.Context(), "app", "ALTER ROLE app PASSWORD '"+p.password+"'")
	must(t, err)
	const admitted = "host all all 127.0.0.1/32 scram-sha-256\nhost replication all 127.0.0.1/32 scram-sha-256\n"
	must(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte(admitted), 0o600))

	if certificates != nil {
		dir, err := kit.NewDir(certificates.beside("hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca"))
		must(t, err)
		in := func(name string) string { return filepath.Join(dir, name) }
		settings = append(settings, "--ssl=on", "--hba_file="+in("hba.conf"), "--ssl_ca_file="+in(caFile), "--ssl_cert_file="+in(certFile), "--ssl_key_file="+in(keyFile))
	}
	p.launch(t, data, settings...)
	return p
}

func (p *Postgres) launch(t testing.TB, data string, settings ...string) {
	t.Helper()
	p.start(t, func(port string) (*localserver.Extra, error) {
		return p.kit.Start("/", "postgres", append([]string{
			"-D", data, "-p", port, "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--log_min_messages=log",
			"--wal_keep_size=64MB", // for a standby: the segments are small, and soon recycled
			"--fsync=off",          // the servers crash, and the machine does not
		}, settings...)...)
	}, func(ctx context.Context) bool { return connects(ctx, p.URL()) })
}

func connects(ctx context.Context, url string) bool {
	conn, err := pgx.Connect(ctx, url)
	return err == nil && conn.Close(ctx) == nil
}

// URL ends in its options, so that more can follow.
func (p *Postgres) URL() string { return p.urlAt(p.Addr) }

func (p *Postgres) urlAt(hosts string) string {
	options := url.Values{"sslmode": {"disable"}}
	if p.tls != nil {
		options = url.Values{"sslmode": {"verify-full"}, "sslrootcert": {p.tls.CA}, "sslcert": {p.tls.Cert}, "sslkey": {p.tls.Key}}
	}
	return "postgres://" + url.UserPassword("app", p.password).String() + "@" + hosts + "/postgres?" + options.Encode()
}

// Exec runs each statement by itself.
func (p *Postgres) Exec(statements ...string) {
	p.t.Helper()
	p.with(func(conn *pgx.Conn) {
		for _, statement := range statements {
			_, err := conn.Exec(p.t.Context(), statement)
			must(p.t, err)
		}
	})
}

// Await waits until a query gives true.
func (p *Postgres) Await(query string, args ...any) {
	p.t.Helper()
	p.with(func(conn *pgx.Conn) {
		servertest.Eventually(p.t, query, func() (holds bool) {
			must(p.t, conn.QueryRow(p.t.Context(), query, args...).Scan(&holds))
			return holds
		})
	})
}

func (p *Postgres) with(use func(*pgx.Conn)) {
	p.t.Helper()
	conn, err := pgx.Connect(p.t.Context(), p.URL())
	must(p.t, err)
	defer conn.Close(p.t.Context())
	use(conn)
}

// Crash ends every process of the server at once. It sends nothing more to a standby.
func (p *Postgres) Crash() { p.end(syscall.SIGQUIT) }
