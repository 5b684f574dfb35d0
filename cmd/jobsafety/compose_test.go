package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// TestCompose checks what can be checked of compose.yaml without a container engine:
// the binary starts with the file's command and environment, on sockets where the file mounts them.
func TestCompose(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("docker-compose"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skip("docker-compose is not on PATH; install it to check compose.yaml")
	}
	t.Run("by default the gate is closed, and the password is printed", func(t *testing.T) {
		t.Parallel()
		server := renderCompose(t).start()
		operator := server.printedAccount()
		for _, guess := range []string{"", "operator:", "operator:local-operator", "viewer:local-viewer"} {
			server.expectStatus("GET /", guess, http.StatusUnauthorized)
		}
		server.expectStatus("GET /healthz", "", http.StatusOK)
		server.expectStatus("GET /", operator, http.StatusOK)
		server.expectStatus(safeRun, operator, http.StatusOK)
		server.expectStatus(unsafeRun, operator, http.StatusNotFound)
		server.host = "rebound.example"
		server.expectStatus("GET /", operator, http.StatusForbidden)
	})
	t.Run("variables open the gate, and name people and a host", func(t *testing.T) {
		t.Parallel()
		const operator, viewer = "ada:operator-secret", "bob:viewer-secret"
		server := renderCompose(t, "JOBSAFETY_PROFILE=lab-unsafe", "JOBSAFETY_UNSAFE_ENABLED=true", "JOBSAFETY_WORKSHOP=true",
			"JOBSAFETY_OPERATOR="+operator, "JOBSAFETY_VIEWER="+viewer, "JOBSAFETY_ALLOWED_HOSTS=other.example, Lab.example:443").start()
		if account := server.printedAccount(); account != "" {
			t.Errorf("beside the given accounts there is %s", account)
		}
		server.host = "lab.example"
		server.expectStatus("GET /", "", http.StatusUnauthorized)
		server.expectStatus("GET /", viewer, http.StatusOK)
		server.expectStatus(safeRun, viewer, http.StatusOK)
		server.expectStatus(unsafeRun, operator, http.StatusOK)
		server.host = "lab.example.org"
		server.expectStatus("GET /", operator, http.StatusForbidden)
	})
}

type composeService struct {
	Image       string
	NetworkMode string `json:"network_mode"`
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

// composeFile plays the container engine's part with local processes.
type composeFile struct {
	t        *testing.T
	Services map[string]composeService
}

// renderCompose resolves compose.yaml with only the given variables: neither the developer's own nor their .env file.
func renderCompose(t *testing.T, variables ...string) composeFile {
	cmd := exec.CommandContext(t.Context(), "docker-compose", "--file", "../../compose.yaml", "--env-file", os.DevNull, "config", "--format", "json")
	cmd.Env, cmd.Stderr = append([]string{"HOME=" + t.TempDir()}, variables...), t.Output()
	file := composeFile{t: t}
	check(t, json.Unmarshal(must(cmd.Output())(t), &file))

	for name, image := range map[string]string{"postgres": "postgres:18", "redis": "redis:8"} {
		if server := file.Services[name]; server.Image != image || server.NetworkMode != "none" {
			t.Errorf("%s is %s on the network %q; want %s, and no network since it has no password", name, server.Image, server.NetworkMode, image)
		}
	}
	for name, service := range file.Services {
		if len(service.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes port %d on %q", name, port.Target, port.HostIP)
			}
		}
	}
	return file
}

// inDashboard is where the dashboard sees a directory of a server's container.
func (f composeFile) inDashboard(server, dir string) string {
	for _, theirs := range f.Services[server].Volumes {
		for _, ours := range f.Services["dashboard"].Volumes {
			if theirs.Target == dir && theirs.Source == ours.Source {
				return ours.Target
			}
		}
	}
	f.t.Fatalf("%s does not share %s with the dashboard", server, dir)
	return ""
}

// valueOf points to a flag's value.
func (f composeFile) valueOf(flag string, command []string) *string {
	i := slices.Index(command, flag) + 1
	if i == 0 || i == len(command) {
		f.t.Fatalf("%q has no value for %s", command, flag)
	}
	return &command[i]
}

// startServers sets private servers up as the images would, and replaces the paths of their sockets in the dashboard by the real ones.
func (f composeFile) startServers() *strings.Replacer {
	t, servers, image := f.t, servertest.Private(f.t), f.Services["postgres"].Environment
	conn := must(pgx.Connect(t.Context(), servers.DatabaseURL))(t)
	defer conn.Close(t.Context())
	var accessRules string
	check(t, conn.QueryRow(t.Context(), `SHOW hba_file`).Scan(&accessRules))
	must(conn.Exec(t.Context(), "CREATE ROLE "+image["POSTGRES_USER"]+" SUPERUSER LOGIN"))(t)
	must(conn.Exec(t.Context(), "CREATE DATABASE "+image["POSTGRES_DB"]))(t)
	check(t, os.WriteFile(accessRules, []byte("local all all trust\n"), 0o600))
	check(t, servers.Postgres.Stop())
	check(t, servers.Postgres.Start(t.Context()))

	socket := *f.valueOf("--unixsocket", f.Services["redis"].Command)
	return strings.NewReplacer(
		f.inDashboard("postgres", "/var/run/postgresql"), conn.Config().Host,
		path.Join(f.inDashboard("redis", path.Dir(socket)), path.Base(socket)), must(redis.ParseURL(servers.RedisURL))(t).Addr)
}

func (f composeFile) start() *running {
	dashboard, sockets := f.Services["dashboard"], f.startServers()
	if dashboard.Command[0] != "jobsafety" || len(dashboard.Ports) != 1 {
		f.t.Fatalf("want jobsafety with one port, got %q with %v", dashboard.Command, dashboard.Ports)
	}
	listen, port := f.valueOf("--listen", dashboard.Command), dashboard.Ports[0].Target
	if *listen != fmt.Sprintf("0.0.0.0:%d", port) || !slices.Contains(dashboard.Healthcheck.Test, fmt.Sprintf("http://127.0.0.1:%d/healthz", port)) {
		f.t.Fatalf("port %d is published, but the dashboard listens on %s and its health check is %q", port, *listen, dashboard.Healthcheck.Test)
	}
	*listen = "127.0.0.1:0"

	variables := []string{"HOME=", "XDG_STATE_HOME="} // as in the image
	for name, value := range dashboard.Environment {
		replaced := sockets.Replace(value)
		if strings.HasSuffix(name, "_URL") && replaced == value {
			f.t.Fatalf("%s does not name a socket of the file", name)
		}
		variables = append(variables, name+"="+replaced)
	}
	return spawn(f.t, variables, dashboard.Command[1:]...).ready()
}
