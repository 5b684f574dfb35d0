package proxy_test

import (
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/infra/harness/provider"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

const password = "open-sesame"

// tap is a proxy in front of a real server, which notes what passes.
type tap struct {
	*proxy.Proxy
	valve proxy.Valve
	url   string
	// lose names the command whose reply is lost, once.
	lose string

	mu       sync.Mutex
	arrived  int
	lines    []string // "command [args] → reply"
	refusals []error
}

func newTap(t *testing.T, protocol proxy.Protocol, lose string) *tap {
	tap, options := &tap{lose: lose}, proxy.Options{Protocol: protocol, Listen: proxy.Loopback, Password: password}
	var address url.URL
	switch protocol {
	case proxy.Postgres:
		config := must(pgconn.ParseConfig(servertest.Shared(t).DatabaseURL))(t)
		options.Server.Network, options.Server.Address = pgconn.NetworkAddress(config.Host, config.Port)
		address = url.URL{Scheme: "postgresql", User: url.UserPassword(config.User, password), Path: "/postgres"}
	case proxy.Redis:
		options.Server = proxy.Address{Network: "unix", Address: strings.TrimPrefix(servertest.Shared(t).RedisURL, "unix://")}
		address.Scheme = "redis"
	case proxy.HTTP:
		server := must(provider.Start(t.Context()))(t)
		t.Cleanup(server.Close)
		options.Server, address.Scheme = proxy.Address{Network: "tcp", Address: server.Address()}, "http"
	}
	options.Observer, options.Valve = tap, &tap.valve
	tap.Proxy = must(proxy.Listen(t.Context(), options))(t)
	t.Cleanup(tap.Close)
	address.Host = tap.Address()
	tap.url = address.String()
	return tap
}

func (p *tap) Arrived(*proxy.Exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrived++
}

func (p *tap) Answered(e *proxy.Exchange) (fate proxy.Fate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var commands []string
	for _, c := range e.Commands {
		commands = append(commands, strings.TrimSpace(c.Text+" "+strings.Join(c.Args, " ")))
	}
	line := strings.Join(commands, "; ")
	if p.lines = append(p.lines, line+" → "+e.Reply.Text); p.lose != "" && strings.Contains(line, p.lose) {
		p.lose = ""
		return proxy.Lose
	}
	return proxy.Deliver
}

func (p *tap) Refused(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusals = append(p.refusals, err)
}

// expect wants, in order, exchanges that hold all the parts of each pattern. "…" separates the parts.
func (p *tap) expect(t *testing.T, patterns ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	rest := p.lines
	for _, pattern := range patterns {
		at := slices.IndexFunc(rest, func(line string) bool {
			return !slices.ContainsFunc(strings.Split(pattern, "…"), func(part string) bool { return !strings.Contains(line, part) })
		})
		if at < 0 {
			t.Fatalf("no %q in its place among\n%s", pattern, strings.Join(p.lines, "\n"))
		}
		rest = rest[at+1:]
	}
	if p.refusals != nil {
		t.Errorf("the proxy refused: %v", p.refusals)
	}
}

func (p *tap) dial(t *testing.T) net.Conn {
	conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", p.Address()))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
