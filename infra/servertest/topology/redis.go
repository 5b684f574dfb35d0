package topology

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// Site starts servers that speak Redis's protocol, and that can log in to each other.
type Site struct {
	Password string
	// TLS, if set before a server starts, makes it speak only TLS and ask for a client certificate.
	TLS *Certificates

	t       testing.TB
	kit     localserver.Toolkit
	program string
}

// Redis is a site of the Redis that the other tests use.
func Redis(t testing.TB) *Site {
	t.Helper()
	kit, err := openExtras(t).Redis(t.Context())
	must(t, err)
	return &Site{Password: newPassword(), t: t, kit: kit, program: "redis-server"}
}

// Valkey is a site of the Valkey in JOBSAFETY_VALKEY_BIN, or else on PATH.
func Valkey(t testing.TB) *Site {
	t.Helper()
	const program = "valkey-server"
	kit := optional(t, "install Valkey, as with `micromamba create -p /opt/valkey -c conda-forge valkey-server`, "+
		"and put its bin directory in JOBSAFETY_VALKEY_BIN", filepath.Join(os.Getenv("JOBSAFETY_VALKEY_BIN"), program))
	return &Site{Password: newPassword(), t: t, kit: kit, program: program}
}

// Node is one server of a site.
type Node struct {
	server
	Admin *redis.Client
}

// Start starts a server, with more lines for its configuration file.
func (s *Site) Start(config ...string) *Node {
	s.t.Helper()
	return s.start(s.Password, func() []string { return config })
}

func (s *Site) start(password string, config func() []string, args ...string) *Node {
	s.t.Helper()
	n := &Node{}
	connect := func() *redis.Client {
		return redis.NewClient(&redis.Options{Addr: n.Addr, Password: password, TLSConfig: s.TLS.Client(), ContextTimeoutEnabled: true})
	}
	n.start(s.t, func(port string) (*localserver.Extra, error) {
		lines := slices.Concat([]string{"bind 127.0.0.1", "requirepass " + password}, s.listen(port), config())
		dir, err := s.kit.NewDir(s.TLS.beside("server.conf", strings.Join(lines, "\n")))
		must(s.t, err)
		return s.kit.Start(dir, s.program, append([]string{"server.conf", "--save", ""}, args...)...)
	}, func(ctx context.Context) bool {
		client := connect()
		defer client.Close()
		return client.Ping(ctx).Err() == nil
	})
	n.Admin = connect()
	s.t.Cleanup(func() { _ = n.Admin.Close() })
	return n
}

func (s *Site) listen(port string) []string {
	if s.TLS == nil {
		return []string{"port " + port}
	}
	return []string{
		"port 0", "tls-port " + port, "tls-replication yes", "tls-cluster yes",
		"tls-ca-cert-file " + caFile, "tls-cert-file " + certFile, "tls-key-file " + keyFile,
	}
}

// URL is an address for the command: suffix is "", "+sentinel" or "+cluster". It ends in its options, so that more can follow.
func (s *Site) URL(suffix, path string, nodes ...*Node) string {
	scheme, options := "redis", url.Values{}
	if s.TLS != nil {
		scheme, options = "rediss", url.Values{"tls_ca_cert_file": {s.TLS.CA}, "tls_cert_file": {s.TLS.Cert}, "tls_key_file": {s.TLS.Key}}
	}
	return scheme + suffix + "://" + url.UserPassword("", s.Password).String() + "@" + strings.Join(Addrs(nodes), ",") + path + "?" + options.Encode()
}

// Addrs lists where nodes listen.
func Addrs(nodes []*Node) (addrs []string) {
	for _, n := range nodes {
		addrs = append(addrs, n.Addr)
	}
	return addrs
}

// Do sends a command, and ends the test if it fails.
func (n *Node) Do(args ...any) *redis.Cmd {
	n.t.Helper()
	cmd := n.Admin.Do(n.t.Context(), args...)
	must(n.t, cmd.Err())
	return cmd
}

// Info is a field of INFO, or "".
func (n *Node) Info(section, field string) string {
	return n.Admin.InfoMap(n.t.Context(), section).Item(section, field)
}

// catchUp waits until a replica has all that its master has written so far.
func (n *Node) catchUp(master *Node) {
	n.t.Helper()
	offset := func(of *Node) int {
		bytes, _ := strconv.Atoi(of.Info("Replication", "master_repl_offset"))
		return bytes
	}
	written := offset(master)
	servertest.Eventually(n.t, "the replica to catch up", func() bool {
		return n.Info("Replication", "master_link_status") == "up" && offset(n) >= written
	})
}

// Freeze stops the server until the test ends. It still accepts connections.
func (n *Node) Freeze() { must(n.t, n.process.Signal(syscall.SIGSTOP)) }

// Kill ends the server without notice.
func (n *Node) Kill() { n.end(syscall.SIGKILL) }
