package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// TestCompose checks what can be checked of compose.yaml without a container
// engine: the binary starts with the file's command and environment, against
// servers that demand the file's credentials.
func TestCompose(t *testing.T) {
	if _, err := exec.LookPath("docker-compose"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skip("docker-compose is not on PATH; install it to check compose.yaml")
	}
	binary := binary(t)

	for name, c := range map[string]struct {
		variables    []string
		unsafeStatus int
	}{
		"the gate is closed by default": {nil, http.StatusNotFound},
		"variables open the gate and set the passwords": {[]string{
			"JOBSAFETY_PROFILE=lab-unsafe", "JOBSAFETY_UNSAFE_ENABLED=true", "JOBSAFETY_WORKSHOP=true",
			"JOBSAFETY_OPERATOR=ada:operator-secret", "JOBSAFETY_VIEWER=bob:viewer-secret",
			"POSTGRES_PASSWORD=postgres-secret", "REDIS_PASSWORD=redis-secret",
		}, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			stack := composeStack{t, renderCompose(t, c.variables)}
			stack.checkShape()
			base := stack.startDashboard(binary, stack.startServers())
			environment := stack.services["dashboard"].Environment
			operator, viewer := environment["JOBSAFETY_OPERATOR"], environment["JOBSAFETY_VIEWER"]

			for _, r := range []struct {
				method, path, credentials string
				want                      int
			}{
				{http.MethodGet, "/healthz", "", http.StatusOK},
				{http.MethodGet, "/", "", http.StatusUnauthorized},
				{http.MethodGet, "/", viewer, http.StatusOK},
				{http.MethodGet, "/", operator, http.StatusOK},
				{http.MethodPost, "/api/job-safety/scenarios/LEASE_OVERRUN/run", viewer, http.StatusOK},
				{http.MethodPost, "/api/job-safety/unsafe/scenarios/LEASE_OVERRUN/run", operator, c.unsafeStatus},
			} {
				if got, err := stack.status(r.method, base+r.path, r.credentials); got != r.want {
					t.Errorf("%s %s as %q: status %d, error %v; want %d", r.method, r.path, r.credentials, got, err, r.want)
				}
			}
		})
	}
}

type composeService struct {
	Image       string
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

// renderCompose resolves compose.yaml with only the given variables: neither
// the developer's own nor their .env file.
func renderCompose(t *testing.T, variables []string) map[string]composeService {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "docker-compose",
		"--file", "../../compose.yaml", "--env-file", os.DevNull, "config", "--format", "json")
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, variables...)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("docker-compose config: %v", err)
	}
	var file struct{ Services map[string]composeService }
	if err := json.Unmarshal(output, &file); err != nil {
		t.Fatal(err)
	}
	return file.Services
}

// composeStack plays the container engine's part with local processes.
type composeStack struct {
	t        *testing.T
	services map[string]composeService
}

func (s composeStack) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s composeStack) checkShape() {
	if pg, rd := s.services["postgres"].Image, s.services["redis"].Image; pg != "postgres:18" || rd != "redis:8" {
		s.t.Errorf("the images are %q and %q, not the reference versions", pg, rd)
	}
	for name, service := range s.services {
		if len(service.Healthcheck.Test) == 0 {
			s.t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				s.t.Errorf("%s publishes port %d on %q", name, port.Target, port.HostIP)
			}
		}
	}
}

// startServers sets private servers up as the images would, and maps their
// addresses on the compose network to addresses on loopback.
func (s composeStack) startServers() map[string]string {
	ctx, servers := s.t.Context(), servertest.Private(s.t)

	conn, err := pgx.Connect(ctx, servers.DatabaseURL)
	s.must(err)
	image := s.services["postgres"].Environment
	var createRole, accessRules string
	s.must(conn.QueryRow(ctx, `SELECT format('CREATE ROLE %I SUPERUSER LOGIN PASSWORD %L', $1::text, $2::text), current_setting('hba_file')`,
		image["POSTGRES_USER"], image["POSTGRES_PASSWORD"]).Scan(&createRole, &accessRules))
	for _, statement := range []string{createRole, "CREATE DATABASE " + pgx.Identifier{image["POSTGRES_DB"]}.Sanitize()} {
		_, err := conn.Exec(ctx, statement)
		s.must(err)
	}
	// The second rule is for the readiness check of the restart.
	pg := conn.Config()
	rules := fmt.Sprintf("local %q %q scram-sha-256\nlocal postgres %q peer\n", image["POSTGRES_DB"], image["POSTGRES_USER"], pg.User)
	s.must(os.WriteFile(accessRules, []byte(rules), 0o600))
	s.must(conn.Close(ctx))
	s.must(servers.Postgres.Stop())
	s.must(servers.Postgres.Start(ctx))

	options, err := redis.ParseURL(servers.RedisURL)
	s.must(err)
	client := redis.NewClient(options)
	defer client.Close()
	command := s.services["redis"].Command
	s.must(client.ConfigSet(ctx, "requirepass", command[s.valueOf("--requirepass", command)]).Err())

	return map[string]string{
		"postgres:5432": s.forward(fmt.Sprintf("%s/.s.PGSQL.%d", pg.Host, pg.Port)),
		"redis:6379":    s.forward(options.Addr),
	}
}

// valueOf returns the index of a flag's value.
func (s composeStack) valueOf(flag string, command []string) int {
	i := slices.Index(command, flag) + 1
	if i == 0 || i == len(command) {
		s.t.Fatalf("%q has no value for %s", command, flag)
	}
	return i
}

func (s composeStack) listen() net.Listener {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	s.must(err)
	s.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// forward gives a Unix socket a loopback address, so that only the host in the
// file's URL has to change.
func (s composeStack) forward(socket string) string {
	ctx, listener := s.t.Context(), s.listen()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(ctx, "unix", socket)
			if err != nil {
				_ = client.Close()
				continue
			}
			go relay(client, server)
			go relay(server, client)
		}
	}()
	return listener.Addr().String()
}

// startDashboard returns the dashboard's URL once it is healthy.
func (s composeStack) startDashboard(binary string, hosts map[string]string) string {
	dashboard := s.services["dashboard"]
	command := slices.Clone(dashboard.Command)
	listen := &command[s.valueOf("--listen", command)]
	if command[0] != filepath.Base(binary) || len(dashboard.Ports) != 1 {
		s.t.Fatalf("want jobsafety with one port, got %q with %v", command, dashboard.Ports)
	}
	port := dashboard.Ports[0].Target
	if *listen != fmt.Sprintf("0.0.0.0:%d", port) || !slices.Contains(dashboard.Healthcheck.Test, fmt.Sprintf("http://127.0.0.1:%d/healthz", port)) {
		s.t.Fatalf("port %d is published, but the dashboard listens on %s and its health check is %q", port, *listen, dashboard.Healthcheck.Test)
	}
	free := s.listen()
	*listen = free.Addr().String()
	s.must(free.Close())

	environment := maps.Clone(dashboard.Environment)
	for _, name := range []string{"JOBSAFETY_DATABASE_URL", "JOBSAFETY_REDIS_URL"} {
		u, err := url.Parse(environment[name])
		s.must(err)
		if u.Host = hosts[u.Host]; u.Host == "" {
			s.t.Fatalf("%s does not point at a service of the file", name)
		}
		environment[name] = u.String()
	}

	cmd := exec.CommandContext(s.t.Context(), binary, command[1:]...)
	cmd.Dir = s.t.TempDir() // As in the image, there is no checkout and no home.
	for name, value := range environment {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Stdout = s.t.Output()
	cmd.Stderr = cmd.Stdout
	cmd.WaitDelay = 5 * time.Second
	s.must(cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The end of the test's context kills it.
		close(exited)
	}()
	s.t.Cleanup(func() { <-exited })

	base := "http://" + *listen
	servertest.Eventually(s.t, "the dashboard to be healthy", func() bool {
		select {
		case <-exited:
			s.t.Fatalf("the dashboard ended: %s", cmd.ProcessState)
		default:
		}
		status, _ := s.status(http.MethodGet, base+"/healthz", "")
		return status == http.StatusOK
	})
	return base
}

func (s composeStack) status(method, target, credentials string) (int, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, target, http.NoBody)
	s.must(err)
	request.Close = true
	if name, password, ok := strings.Cut(credentials, ":"); ok {
		request.SetBasicAuth(name, password)
	}
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
