package localserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// probeLimit is generous because macOS scans a program on its first run.
const probeLimit = 30 * time.Second

// location is where a product's programs are.
type location struct {
	Bin       string   `json:"bin"`
	Libraries []string `json:"libraries,omitempty"` // for packages unpacked outside the system's paths
}

func readLocation(path string) (location, error) {
	var at location
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &at)
	}
	return at, err
}

func (l location) write(path string) error {
	file, err := createFile(path)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(l), file.Close())
}

// programs is a location that has been seen to work for an account.
type programs struct {
	location
	server       string
	as           account
	major, minor int
}

// probe runs the server at a location as the account that will run it, which
// also rules out programs that the account cannot reach or load.
func probe(ctx context.Context, of product, at location, as account) (programs, error) {
	p := programs{location: at, server: of.server, as: as}
	for _, name := range append([]string{of.server}, of.helpers...) {
		if _, err := os.Stat(p.path(name)); err != nil {
			return programs{}, fmt.Errorf("%s has no %s", at.Bin, name)
		}
	}
	output, err := run(ctx, probeLimit, p.command(of.server, "--version"))
	if errors.Is(err, os.ErrPermission) && as.other != nil {
		return programs{}, fmt.Errorf("under root %s runs as nobody, who cannot run programs in %s", of.name, at.Bin)
	}
	if err != nil {
		return programs{}, fmt.Errorf("%s in %s does not run: %w", of.server, at.Bin, err)
	}
	match := of.version.FindStringSubmatch(output)
	if match == nil {
		return programs{}, fmt.Errorf("%s in %s does not state a version of %s", of.server, at.Bin, of.name)
	}
	p.major, _ = strconv.Atoi(match[1])
	p.minor, _ = strconv.Atoi(match[2]) // A beta has none.
	if p.major < of.minMajor {
		return programs{}, fmt.Errorf("%s has %s %s, and %d or later is needed", at.Bin, of.name, p.version(), of.minMajor)
	}
	return p, nil
}

func (p programs) version() string { return fmt.Sprintf("%d.%d", p.major, p.minor) }

// path looks for a program beside the server's real file first. The server
// on PATH is often a link, and few of its sibling programs are linked with it.
func (p programs) path(name string) string {
	if server, err := filepath.EvalSymlinks(filepath.Join(p.Bin, p.server)); err == nil && p.server != "" {
		sibling := filepath.Join(filepath.Dir(server), name)
		if _, err := os.Stat(sibling); err == nil {
			return sibling
		}
	}
	return filepath.Join(p.Bin, name)
}

// command gives the program a bare environment: ours may hold secrets, and
// PG* variables meant for another server.
func (p programs) command(name string, args ...string) *exec.Cmd {
	cmd := command(p.path(name), args...)
	cmd.Env = []string{"PATH=" + systemPath(), "LC_ALL=C"}
	libraries := p.Libraries
	if inherited := os.Getenv("LD_LIBRARY_PATH"); inherited != "" {
		libraries = append(slices.Clone(libraries), inherited)
	}
	if len(libraries) > 0 {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.as.other}
	return cmd
}
