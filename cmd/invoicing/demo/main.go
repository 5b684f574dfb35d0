// Command demo runs three replicas of the invoicing service, with private servers and a payment
// provider. It needs the program invoicing beside it: see task example.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/cmd/invoicing/internal/billing"
	"github.com/jobsafety/jobsafety/cmd/invoicing/internal/fleet"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

// A night takes 20 seconds, and invoicing about 10 of them: time enough to type a pid.
const (
	night      = "20s"
	usageDelay = 300 * time.Millisecond
)

const hint = `
The replicas: %s
Each serves the console. If you freeze or kill one, use another's:
The consoles: %s
The password: %s   for the operator otto, and for the viewer vera

A night passes every %s, and the log names the pid that is invoicing. In another terminal:
  kill -STOP PID   freezes it; another replica resumes from its checkpoint
  kill -CONT PID   wakes it; its stale work is not committed
  kill -9 PID      ends it for good
Ctrl-C stops everything.

`

func main() {
	listen := flag.String("listen", "127.0.0.1:0", "where the first replica serves the console; port 0 is a free one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends it at once
	go whenOrphaned(os.Getppid(), stop)
	if err := run(ctx, *listen); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(2)
	}
}

// whenOrphaned notices a kill -9 of task, which can pass no signal on.
func whenOrphaned(parent int, stop func()) {
	for range time.Tick(200 * time.Millisecond) {
		if os.Getppid() != parent {
			stop()
			return
		}
	}
}

func run(ctx context.Context, listen string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	servers, err := localserver.Start(ctx, localserver.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer servers.Close()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	secret, password := rand.Text(), strings.ToLower(rand.Text()[:12])
	provider := &http.Server{Handler: (&billing.Provider{Secret: secret, Delay: usageDelay}).Handler(), ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = provider.Serve(listener) }() // the replicas report it if this ends early
	defer provider.Close()

	processes, err := fleet.New()
	if err != nil {
		return err
	}
	defer processes.Close()

	env := append(os.Environ(), "DATABASE_URL="+servers.DatabaseURL, "REDIS_URL="+servers.RedisURL,
		"BILLING_URL=http://"+listener.Addr().String(), "BILLING_SECRET="+secret, "CONSOLE_OPERATOR=otto:"+password, "CONSOLE_VIEWER=vera:"+password)
	invoicing := func(args ...string) *exec.Cmd {
		return &exec.Cmd{Path: filepath.Join(filepath.Dir(self), "invoicing"), Args: append([]string{"invoicing"}, args...), Env: env, Stderr: os.Stderr}
	}
	for _, args := range [][]string{{"-migrate"}, {"-add-tenant", "acme"}, {"-add-tenant", "globex"}} {
		if err := invoicing(args...).Run(); err != nil {
			return fmt.Errorf("invoicing %s, which task example builds: %w", args[0], err)
		}
	}
	if err := addCustomers(ctx, servers.DatabaseURL); err != nil {
		return err
	}
	var pids, urls []string
	for _, address := range []string{listen, "127.0.0.1:0", "127.0.0.1:0"} {
		replica := invoicing("-cron", "@every "+night, "-period", night, "-timeout", "3s", "-attempts", "3", "-listen", address)
		url, err := startReplica(processes, replica)
		if err != nil {
			return err
		}
		pids, urls = append(pids, fmt.Sprint(replica.Process.Pid)), append(urls, url)
	}
	fmt.Printf(hint, strings.Join(pids, " "), strings.Join(urls, " "), password, night)
	servers.KeepAlive(ctx, os.Stderr)
	<-ctx.Done()
	return nil
}

// addCustomers gives acme 35 customers, the first five with an awkward card, and globex 15, one of them a bad row.
func addCustomers(ctx context.Context, databaseURL string) error {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `INSERT INTO customers (tenant, card, currency)
SELECT CASE WHEN n <= 35 THEN 'acme' ELSE 'globex' END, coalesce(($1::text[])[n], $2), CASE WHEN n = 40 THEN 'EURO' ELSE 'eur' END
  FROM generate_series(1, 50) n`,
		[]string{billing.DeclinedCard, billing.StuckCard, billing.LossyCard, billing.SlowCard, billing.BusyCard}, billing.GoodCard)
	return err
}

// startReplica returns the URL that the replica prints once it listens.
func startReplica(processes *fleet.Fleet, replica *exec.Cmd) (string, error) {
	stdout, err := replica.StdoutPipe()
	if err != nil {
		return "", err
	}
	if _, err := processes.Start(replica); err != nil {
		return "", err
	}
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		return "", errors.New("a replica did not start")
	}
	return lines.Text(), nil
}
