package localserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"time"
)

const (
	initdbLimit = 2 * time.Minute
	// postgresPort only names the socket. It is stated so that PGPORT cannot
	// send a client elsewhere.
	postgresPort = "5432"
)

func startPostgres(ctx context.Context, space *workspace, forTests bool, report progress) (*Process, error) {
	as, err := unprivileged()
	if err != nil {
		return nil, err
	}
	me, err := user.Current()
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL needs a user with a name: %w; run as one, or pass %s", err, postgres.urlFlag)
	}
	found, err := finder{postgres, as, report}.find(ctx, space)
	if err != nil {
		return nil, err
	}
	c := cluster{
		programs: found,
		dir:      space.file(postgres, "-"+strconv.Itoa(found.major)),
		sockets:  filepath.Join(space.temp, "pg"),
		role:     me.Username,
		forTests: forTests,
	}
	if err := as.makePrivateDir(c.sockets); err != nil {
		return nil, err
	}
	report.printf("Starting PostgreSQL %s from %s", found.version(), found.Bin)
	if err := c.create(ctx, space, report); err != nil {
		return nil, fmt.Errorf("creating a PostgreSQL cluster in %s: %w", c.dir, err)
	}
	p := &Process{product: postgres, space: space, url: c.url(), ping: pingPostgres, launch: c.launch}
	return p, p.Start(ctx)
}

// cluster is a PostgreSQL data directory and the programs that can read it.
type cluster struct {
	programs programs
	dir      string
	sockets  string
	role     string
	forTests bool
}

func (c cluster) url() string {
	return "postgres://" + url.User(c.role).String() + "@/postgres?host=" + c.sockets + "&port=" + postgresPort + "&sslmode=disable"
}

// create runs initdb unless the cluster exists. It builds under another name,
// so an interrupted run is never mistaken for a cluster.
func (c cluster) create(ctx context.Context, space *workspace, report progress) error {
	if _, err := os.Stat(c.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, other := range globIn(space.data, postgres.key+"-[0-9][0-9]") {
		report.printf("Starting with no data: %s is another version's, and stays as it is", other)
	}
	lock, err := space.lockServer(ctx, postgres)
	if err != nil {
		return err
	}
	defer lock.Close()

	draft := c.dir + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := c.programs.as.makePrivateDir(draft); err != nil {
		return err
	}
	if c.forTests {
		if err := c.programs.copyTemplate(ctx, c.role, draft); err != nil {
			return err
		}
		return os.Rename(draft, c.dir)
	}
	initdb := c.programs.initdb(c.role)
	if space.temporary() {
		initdb.Args = append(initdb.Args, "--no-sync")
	}
	err = c.inDirectory(draft, initdb, func(cmd *exec.Cmd) error {
		cmd.ExtraFiles = append(cmd.ExtraFiles, lock, space.inUse)
		_, err := run(ctx, initdbLimit, cmd)
		return err
	})
	if err != nil {
		return err
	}
	return os.Rename(draft, c.dir)
}

func (c cluster) launch(start func(*exec.Cmd) error) error {
	// No server is alive, so these are stale. PostgreSQL would believe them
	// if their process id had been reused.
	for _, stale := range []string{
		filepath.Join(c.dir, "postmaster.pid"),
		filepath.Join(c.sockets, ".s.PGSQL."+postgresPort+".lock"),
	} {
		if err := os.Remove(stale); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	server := c.programs.command("postgres",
		"-p", postgresPort,
		"-c", "listen_addresses=",
		"-c", "unix_socket_directories="+c.sockets,
		"-c", "unix_socket_permissions=0700",
		// Every refused commit is an SQL error; logging them would fill the disk.
		"-c", "log_min_messages=log",
	)
	if c.forTests { // tests run in parallel, each with pools of its own
		server.Args = append(server.Args, "-c", "fsync=off", "-c", "max_connections=400")
	}
	return c.inDirectory(c.dir, server, start)
}

// inDirectory points cmd at a data directory and passes it to start. When the
// path leads through a place closed to PostgreSQL's account, such as root's
// home, cmd gets the directory already open and no permission has to change.
func (c cluster) inDirectory(dir string, cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	if !isRoot() || anyoneCanEnter(filepath.Dir(dir)) {
		cmd.Args = append(cmd.Args, "-D", dir)
		return start(cmd)
	}
	if runtime.GOOS != "linux" {
		return fmt.Errorf("under root PostgreSQL runs as nobody, who cannot enter %s; pass another --data-dir", filepath.Dir(dir))
	}
	opened, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer opened.Close()
	cmd.ExtraFiles = []*os.File{opened}
	cmd.Args = append(cmd.Args, "-D", "/proc/self/fd/3")
	return start(cmd)
}
