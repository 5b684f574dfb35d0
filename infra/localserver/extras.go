package localserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// extraRunLimit bounds a program that [Toolkit.Run] waits for.
const extraRunLimit = 2 * time.Minute

// Extras runs servers that their caller configures, such as the replicas and Sentinels of a test.
// Like those of [Start], neither they nor their files can outlive this process.
type Extras struct {
	space *workspace

	mu       sync.Mutex
	children []*child
}

// OpenExtras makes their temporary directory. The caller must Close them.
func OpenExtras(ctx context.Context) (*Extras, error) {
	space, err := openWorkspace(ctx, "")
	return &Extras{space: space}, err
}

// Close stops the programs, the last first, and removes their files.
func (e *Extras) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var errs []error
	for _, c := range slices.Backward(e.children) {
		errs = append(errs, c.stop())
	}
	return errors.Join(append(errs, e.space.close())...)
}

// Toolkit is a directory of programs, and the account that runs them.
type Toolkit struct {
	extras   *Extras
	programs programs
}

// Redis finds or installs the programs that [Start] would.
func (e *Extras) Redis(ctx context.Context) (Toolkit, error) {
	found, err := finder{redis, account{}, progress{}}.find(ctx, e.space)
	return Toolkit{e, found}, err
}

// Postgres finds or installs the programs that [Start] would. Under root they run as nobody.
func (e *Extras) Postgres(ctx context.Context) (Toolkit, error) {
	as, err := unprivileged()
	if err != nil {
		return Toolkit{}, err
	}
	found, err := finder{postgres, as, progress{}}.find(ctx, e.space)
	return Toolkit{e, found}, err
}

// In is the programs in bin. Under root they run as nobody.
func (e *Extras) In(bin string) (Toolkit, error) {
	as, err := unprivileged()
	return Toolkit{e, programs{location: location{Bin: bin}, as: as}}, err
}

// NewDir makes a directory that only the programs' account can enter, holding files by name.
func (k Toolkit) NewDir(files map[string]string) (string, error) {
	dir, err := os.MkdirTemp(k.extras.space.temp, "")
	if err != nil {
		return "", err
	}
	errs := []error{k.programs.as.own(dir)}
	for name, text := range files {
		path := filepath.Join(dir, name)
		errs = append(errs, os.WriteFile(path, []byte(text), 0o600), k.programs.as.own(path))
	}
	return dir, errors.Join(errs...)
}

// NewCluster makes a PostgreSQL data directory whose superuser is role, and runs one line of SQL in it.
func (k Toolkit) NewCluster(ctx context.Context, role, sql string) (string, error) {
	dir, err := k.NewDir(nil)
	if err != nil {
		return "", err
	}
	if err := k.programs.copyTemplate(ctx, role, dir); err != nil {
		return "", err
	}
	single := k.programs.command(postgres.server, "--single", "-F", "-D", dir, "-c", "exit_on_error=on", "postgres")
	single.Stdin = strings.NewReader(sql + "\n")
	_, err = run(ctx, extraRunLimit, single)
	return dir, err
}

// Command returns a client program, such as psql, for the caller to run as the current user.
func (k Toolkit) Command(name string, args ...string) *exec.Cmd {
	cmd := k.programs.command(name, args...)
	cmd.SysProcAttr = nil
	return cmd
}

// Run runs a program to its end.
func (k Toolkit) Run(ctx context.Context, name string, args ...string) error {
	if _, err := run(ctx, extraRunLimit, k.programs.command(name, args...)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Start starts a program in dir, and does not wait for it to answer.
func (k Toolkit) Start(dir, name string, args ...string) (*Extra, error) {
	log, err := os.CreateTemp(k.extras.space.temp, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := k.programs.command(name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = dir, log, log, []*os.File{k.extras.space.inUse}
	started, err := spawn(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	k.extras.mu.Lock()
	defer k.extras.mu.Unlock()
	k.extras.children = append(k.extras.children, started)
	return &Extra{started, log.Name()}, nil
}

// Extra is a program that has been started.
type Extra struct {
	child *child
	log   string
}

// Running is false once the program and all that it forked are gone.
func (x *Extra) Running() bool { return x.child.running() }

// Signal reaches the program, and not what it forked.
func (x *Extra) Signal(signal os.Signal) error { return x.child.cmd.Process.Signal(signal) }

// LogTail is the end of the program's output, to follow an error message.
func (x *Extra) LogTail() string {
	output, _ := os.ReadFile(x.log) // Without it the message is only shorter.
	return lastLines(string(output))
}
