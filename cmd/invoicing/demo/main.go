// Command demo runs three replicas of the invoicing service, with private servers, a payment
// provider and the console. It needs the programs invoicing and jobsafety beside it: see task example.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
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
	customers  = 50
	usageDelay = 200 * time.Millisecond
)

const hint = `
The console:  %s/console
The replicas: %s

A night passes every %s, and the log names the pid that is invoicing. In another terminal:
  kill -STOP PID   freezes it; another replica resumes from its checkpoint
  kill -CONT PID   wakes it; its stale work is not committed
  kill -9 PID      ends it for good
Ctrl-C stops everything.

`

func main() {
	listen := flag.String("listen", "127.0.0.1:0", "where to serve the console; port 0 is a free one")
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
	provider := &http.Server{Handler: (&billing.Provider{Delay: usageDelay}).Handler(), ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = provider.Serve(listener) }() // the replicas report it if this ends early
	defer provider.Close()

	processes, err := fleet.New()
	if err != nil {
		return err
	}
	defer processes.Close()

	// The user's own JOBSAFETY_ settings are meant for other servers.
	env := append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "JOBSAFETY_") }),
		"DATABASE_URL="+servers.DatabaseURL, "JOBSAFETY_DATABASE_URL="+servers.DatabaseURL,
		"REDIS_URL="+servers.RedisURL, "JOBSAFETY_REDIS_URL="+servers.RedisURL,
		"BILLING_URL=http://"+listener.Addr().String(), "BILLING_SECRET=")
	command := func(args ...string) *exec.Cmd {
		return &exec.Cmd{Path: filepath.Join(filepath.Dir(self), args[0]), Args: args, Env: env, Stderr: os.Stderr}
	}

	if err := command("invoicing", "-migrate").Run(); err != nil {
		return fmt.Errorf("migrate, with the programs that task example builds: %w", err)
	}
	if err := addCustomers(ctx, servers.DatabaseURL); err != nil {
		return err
	}
	url, err := startDashboard(processes, command("jobsafety", "serve", "--listen", listen))
	if err != nil {
		return err
	}
	var pids []string
	for range 3 {
		replica, err := processes.Start(command("invoicing", "-cron", "@every "+night, "-period", night, "-timeout", "3s", "-listen", "127.0.0.1:0"))
		if err != nil {
			return err
		}
		pids = append(pids, fmt.Sprint(replica.Process.Pid))
	}
	fmt.Printf(hint, url, strings.Join(pids, " "), night)
	servers.KeepAlive(ctx, os.Stderr)
	<-ctx.Done()
	return nil
}

func addCustomers(ctx context.Context, databaseURL string) error {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `INSERT INTO customers (name) SELECT 'customer-' || n FROM generate_series(1, $1) n`, customers)
	return err
}

// startDashboard returns the URL that serve prints when it is ready.
func startDashboard(processes *fleet.Fleet, serve *exec.Cmd) (string, error) {
	stdout, err := serve.StdoutPipe()
	if err != nil {
		return "", err
	}
	if _, err := processes.Start(serve); err != nil {
		return "", err
	}
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		return "", errors.New("the dashboard did not start")
	}
	return lines.Text(), nil
}
