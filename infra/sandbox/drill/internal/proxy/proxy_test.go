package proxy_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/proxy"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

// connect returns a client that goes through the proxy and never retries, and one that goes straight to Redis.
func connect(t *testing.T) (p *proxy.Proxy, through, direct *redis.Client) {
	servers := servertest.Shared(t)
	options, err := redis.ParseURL(servers.RedisURL)
	if err != nil {
		t.Fatal(err)
	}
	dir, err := servers.SocketDir()
	if err == nil {
		p, err = proxy.Listen(t.Context(), filepath.Join(dir, "proxy"), options.Network, options.Addr)
	}
	if err != nil {
		t.Fatal(err)
	}
	through, direct = redis.NewClient(&redis.Options{Network: "unix", Addr: p.Socket, MaxRetries: -1}), redis.NewClient(options)
	t.Cleanup(func() {
		_, _ = through.Close(), direct.Close()
		p.Close()
	})
	if err := direct.FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	return p, through, direct
}

func TestTheServerActsOnARequestWhoseReplyIsLostOrThatComesLate(t *testing.T) {
	afterMarker := proxy.Target{Request: "marker", Next: true, Replies: []string{":"}}
	for name, inflict := range map[string]func(*proxy.Proxy) bool{
		"lost": func(p *proxy.Proxy) bool { return p.LoseReply(t.Context(), afterMarker) },
		"late": func(p *proxy.Proxy) bool { return p.Delay(t.Context(), afterMarker, time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			p, through, direct := connect(t)
			fired := make(chan bool)
			go func() { fired <- inflict(p) }()
			sent := 0
			servertest.Eventually(t, "a request to fail", func() bool {
				if err := through.Echo(t.Context(), "marker").Err(); err != nil {
					t.Fatalf("the marker itself was hit: %v", err)
				}
				sent++
				return through.Incr(t.Context(), "n").Err() != nil
			})
			if !<-fired {
				t.Error("the fault says that it did not fire")
			}
			if n, err := direct.Get(t.Context(), "n").Int(); err != nil || n != sent {
				t.Errorf("the server counted %d of %d requests: %v", n, sent, err)
			}
			if err := through.Ping(t.Context()).Err(); err != nil {
				t.Errorf("afterwards: %v", err)
			}
		})
	}
}

func TestAFaultWhoseTargetNeverComesDoesNotFire(t *testing.T) {
	p, through, _ := connect(t)
	ctx, done := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer done()
	fired := make(chan bool)
	go func() { fired <- p.LoseReply(ctx, proxy.Target{Request: "ping", Replies: []string{"COMMIT"}}) }()
	for ctx.Err() == nil {
		if err := through.Ping(t.Context()).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if <-fired {
		t.Error("it fired")
	}
}

func TestACutCountsWhatItBreaks(t *testing.T) {
	p, through, _ := connect(t)
	if p.Cut(); p.Broken() != 0 {
		t.Errorf("with no connection, %d were broken", p.Broken())
	}
	if err := through.Ping(t.Context()).Err(); err == nil || p.Broken() == 0 {
		t.Errorf("during the cut: %v, %d broken", err, p.Broken())
	}
	p.Mend()
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", p.Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ping := func() error {
		_, _ = conn.Write([]byte("PING\r\n"))
		_, err := conn.Read(make([]byte, 64))
		return err
	}
	if err := ping(); err != nil {
		t.Fatalf("after the cut: %v", err)
	}
	if p.Cut(); ping() == nil || p.Broken() != 1 {
		t.Errorf("an open connection outlived the cut, which broke %d", p.Broken())
	}
}
