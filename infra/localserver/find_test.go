package localserver

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// machine is a computer with only the programs that a test puts on it. They
// are scripts, because what is tested is which one gets chosen.
type machine struct {
	t      *testing.T
	root   string
	finder finder
	space  *workspace
}

func newMachine(t *testing.T) machine {
	t.Helper()
	root := t.TempDir()
	t.Setenv("PATH", filepath.Join(root, "first")+":"+filepath.Join(root, "second"))
	t.Setenv(cacheVariable, filepath.Join(root, "cache"))
	t.Setenv(redis.pinVariable, "")
	sought := redis
	sought.usualPlaces = []string{filepath.Join(root, "usual-*")}
	return machine{t, root, finder{product: sought, report: progress{t.Output()}}, &workspace{data: t.TempDir()}}
}

func (m machine) script(path, body string) {
	m.t.Helper()
	path = filepath.Join(m.root, path)
	text := "#!/bin/sh\nPATH=/usr/bin:/bin\n" + body + "\n"
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		m.t.Fatal(err)
	}
}

func (m machine) server(dir, version string) {
	m.t.Helper()
	m.script(dir+"/redis-server", "echo Redis server v="+version)
}

// conda installs Redis 8.8, and counts its runs in the file "installs".
func (m machine) conda() {
	m.t.Helper()
	m.server("package", "8.8.0")
	m.script("first/micromamba", `here=$(dirname "$0")/..
echo >>"$here/installs"
while [ "$1" != --prefix ]; do shift; done
mkdir "$2" && cp -R "$here/package" "$2/bin"`)
}

func (m machine) wantVersion(want string) {
	m.t.Helper()
	found, err := m.finder.find(m.t.Context(), m.space)
	if err != nil || found.version() != want {
		m.t.Errorf("found version %s, error %v; want %s", found.version(), err, want)
	}
}

func (m machine) wantError(parts ...string) {
	m.t.Helper()
	_, err := m.finder.find(m.t.Context(), m.space)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			m.t.Errorf("got error %v; want it to say %q", err, part)
		}
	}
}

func TestPathComesBeforeTheUsualPlacesAndInstalling(t *testing.T) {
	m := newMachine(t)
	m.conda()
	m.server("usual-8", "8.0.0")
	m.server("second", "7.2.0")
	m.wantVersion("7.2")
}

func TestProgramsAreFoundBesideAServerThatIsALink(t *testing.T) {
	m := newMachine(t)
	m.server("real", "8.0.0")
	m.script("real/redis-cli", "")
	m.script("first/unrelated", "")
	if err := os.Symlink("../real/redis-server", filepath.Join(m.root, "first/redis-server")); err != nil {
		t.Fatal(err)
	}
	found, err := m.finder.find(t.Context(), m.space)
	if err = errors.Join(err, found.command("redis-cli").Run()); err != nil {
		t.Error(err)
	}
}

func TestOldAndBrokenProgramsArePassedOverForTheNewestUsualOne(t *testing.T) {
	m := newMachine(t)
	m.server("first", "6.2.0")
	m.script("second/redis-server", "exit 127")
	m.server("usual-7", "7.0.0")
	m.server("usual-8", "8.0.0")
	m.wantVersion("8.0")
}

func TestTheProgramsThatMadeTheDataComeFirstWhileTheyExist(t *testing.T) {
	m := newMachine(t)
	m.server("second", "7.0.0")
	m.wantVersion("7.0")
	m.server("first", "8.0.0")
	m.wantVersion("7.0")
	if err := os.RemoveAll(filepath.Join(m.root, "second")); err != nil {
		t.Fatal(err)
	}
	m.wantVersion("8.0")
}

func TestAPinWinsAndNeverFallsBack(t *testing.T) {
	m := newMachine(t)
	m.server("first", "8.0.0")
	m.wantVersion("8.0")
	t.Setenv(redis.pinVariable, filepath.Join(m.root, "pinned"))
	m.wantError(redis.pinVariable, "has no redis-server")
	m.server("pinned", "6.2.0")
	m.wantError(redis.pinVariable, "7 or later")
	m.server("pinned", "7.4.0")
	m.wantVersion("7.4")
}

func TestSimultaneousSearchesInstallOnce(t *testing.T) {
	m := newMachine(t)
	m.conda()
	var searches sync.WaitGroup
	for range 4 {
		other := m
		other.space = &workspace{data: t.TempDir()}
		searches.Go(func() { other.wantVersion("8.8") })
	}
	searches.Wait()
	if installs, err := os.ReadFile(filepath.Join(m.root, "installs")); len(installs) != 1 {
		t.Errorf("installed %d times (%v), want once", len(installs), err)
	}
}

func TestAnInterruptedInstallationIsDoneAgain(t *testing.T) {
	m := newMachine(t)
	m.conda()
	m.server("cache/redis-conda-forge/bin", "8.0.0") // It runs, but has no mark.
	m.wantVersion("8.8")
}

func TestAptIsTriedWhenCondaFails(t *testing.T) {
	m := newMachine(t)
	m.script("first/conda", "exit 1")
	m.server("package/usr/bin", "7.0.15")
	m.script("first/apt-get", `for arg; do case $arg in Dir::Cache=*) touch "${arg#*=}/archives/redis.deb";; esac; done`)
	m.script("first/dpkg-deb", `cp -R "$(dirname "$0")/../package/usr" "$3"`)
	m.wantVersion("7.0")
}

func TestWithNothingToBeHadTheErrorSaysWhatToRun(t *testing.T) {
	m := newMachine(t)
	m.wantError("brew install redis", "apt install redis-server", "docker compose up", "--redis-url")
	m.script("first/mamba", "echo the network is down; exit 1")
	m.wantError("the network is down", "brew install redis")
}
