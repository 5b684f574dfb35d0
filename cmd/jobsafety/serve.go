package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/handlers"
	"github.com/jobsafety/jobsafety/infra/checkrun"
	"github.com/jobsafety/jobsafety/infra/checkrun/wellknown"
	"github.com/jobsafety/jobsafety/infra/consolestore"
	"github.com/jobsafety/jobsafety/infra/drillrun"
)

// Limits on the HTTP server.
const (
	readLimit     = 15 * time.Second
	writeLimit    = 90 * time.Second
	idleLimit     = 2 * time.Minute
	shutdownLimit = 3 * time.Second
	maxHeader     = 64 << 10
)

type serveCommand struct {
	Listen    string `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Where to listen (default ${default}). Anything but loopback needs credentials."`
	Scenarios string `placeholder:"DIR" help:"Add the .yaml and .yml files in this folder to the scenarios."`

	RandomPassword bool     `help:"If no account is given, make one for an operator, and print its password."`
	AllowedHosts   []string `placeholder:"LIST" help:"With accounts, answer only under these host names and loopback's. The default is any name."`
}

func (c serveCommand) Run(ctx context.Context, p process) error {
	config, err := c.configure(p)
	if err != nil {
		return err
	}
	signIn, err := c.guard(p, &config)
	if err != nil {
		return err
	}
	listener, err := c.listen(ctx, config.Access) // first, so that a taken port costs no wait
	if err != nil {
		return err
	}
	defer listener.Close()

	stack, err := p.start(ctx, config.Gate, true)
	if err != nil {
		return err
	}
	defer stack.close()
	config.Stepper, config.Explorer, config.Archive = stack.stepper, stack.explorer, stack.worlds
	config.Health = stack.backend.Health

	production, err := consolestore.Open(ctx, stack.backend)
	if err != nil {
		return err
	}
	defer production.Close()
	config.Console, config.Metrics = production, production.Metrics(p.log)

	drills := drillrun.NewRunner(config.Gate, p.stderr)
	defer drills.Close()
	config.Drills = drills

	designs := wellknown.NewSurveyor(config.Gate, wellknown.All(), checkrun.Options{})
	defer designs.Close()
	config.Designs = designs

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go stack.servers.KeepAlive(ctx, p.stderr)

	server := &http.Server{
		Handler:     handlers.New(config),
		ReadTimeout: readLimit, WriteTimeout: writeLimit, IdleTimeout: idleLimit, MaxHeaderBytes: maxHeader,
		ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	announce(p, config.Gate, signIn, listener.Addr())

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, done := context.WithTimeout(context.WithoutCancel(ctx), shutdownLimit)
	defer done()
	_ = server.Shutdown(draining) // whatever is left after the limit is cut off
	return server.Close()
}

func (c serveCommand) configure(p process) (config handlers.Config, err error) {
	config = handlers.Config{Version: version(), Log: p.log}
	if config.Gate, err = p.gate(); err != nil {
		return config, err
	}
	if config.Access, err = p.access(); err != nil {
		return config, err
	}
	if !config.Gate.LabOn() {
		var missing []string
		for _, need := range []struct {
			flag  string
			given bool
		}{
			{"--database-url", p.DatabaseURL != ""},
			{"--redis-url", p.RedisURL != ""},
			{"credentials (--operator or --viewer)", config.Access.HasAccounts() || c.RandomPassword},
		} {
			if !need.given {
				missing = append(missing, need.flag)
			}
		}
		if missing != nil {
			return config, fmt.Errorf("profile prod needs %s", strings.Join(missing, " and "))
		}
	}
	config.Catalog, err = loadCatalog(c.Scenarios)
	return config, err
}

// guard makes up an account where one is needed and none is given, and returns how to sign in with it.
// A given database is a service's, whose effects and errors are not for every user of this machine.
func (c serveCommand) guard(p process, config *handlers.Config) (signIn string, _ error) {
	access := &config.Access
	for _, host := range c.AllowedHosts {
		named, err := url.Parse("//" + strings.TrimSpace(host))
		if err != nil || named.Hostname() == "" || named.Path != "" {
			return "", fmt.Errorf("--allowed-hosts: %s is not a host name, such as lab.example.com", input.Quote(host))
		}
		access.Hosts = append(access.Hosts, named.Hostname())
	}
	if access.HasAccounts() || !c.RandomPassword && p.DatabaseURL == "" {
		return "", nil
	}
	password, where := rand.Text(), "Sign in"
	if access.ConsoleOnly = !c.RandomPassword; access.ConsoleOnly {
		where = "Sign in to the console"
	}
	return where + " as operator, with the password " + password + "\n", access.Add(handlers.Operator, "operator:"+password)
}

func (c serveCommand) listen(ctx context.Context, access handlers.Access) (net.Listener, error) {
	address := c.Listen
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		address = "127.0.0.1:" + address
	}
	host, port, _ := net.SplitHostPort(address) // on an error the port is empty
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("--listen %s is not HOST:PORT, such as 127.0.0.1:8080", input.Quote(c.Listen))
	}
	if (!access.HasAccounts() || access.ConsoleOnly) && !handlers.IsLoopback(host) {
		return nil, fmt.Errorf("--listen %s would let other machines in; add --operator name:password, or listen on 127.0.0.1", c.Listen)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is taken, perhaps by another jobsafety; choose another with --listen, where port 0 picks a free one", address)
	}
	return listener, err
}

func announce(p process, allowed gate.Gate, signIn string, address net.Addr) {
	if err := allowed.Admit(gate.Unsafe); err != nil {
		fmt.Fprintf(p.stderr, "The dashboard is ready. Ctrl-C stops it.\nNote that %v.\n", err)
	} else {
		fmt.Fprintln(p.stderr, "The dashboard is ready, with SAFE and UNSAFE runs. Ctrl-C stops it.")
	}
	fmt.Fprint(p.stderr, signIn)
	host, port, _ := net.SplitHostPort(address.String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	fmt.Fprintf(p.stdout, "http://%s\n", net.JoinHostPort(host, port))
}
