package localserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
)

const cacheVariable = "JOBSAFETY_CACHE_DIR"

// openMode is for directories that hold only public or self-protecting things.
const openMode fs.FileMode = 0o755

// DefaultDataDir returns where this user's servers keep data between runs.
// It creates nothing.
func DefaultDataDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "jobsafety"), nil
	}
	if isRoot() {
		return "/var/lib/jobsafety", nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no place for the servers' data: %w; pass --data-dir", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "jobsafety"), nil
	}
	return filepath.Join(home, ".local", "state", "jobsafety"), nil
}

// cacheDir is where programs are installed. Root's is outside its home, which
// PostgreSQL's account cannot enter.
func cacheDir() (string, error) {
	if dir := os.Getenv(cacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	if isRoot() {
		return "/var/cache/jobsafety", nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set %s to a directory you can write to", err, cacheVariable)
	}
	return filepath.Join(dir, "jobsafety"), nil
}

// plainPath matches a directory that needs no quoting in a URL or a server
// setting, and leaves room for our names in a socket path (103 bytes on macOS).
var plainPath = regexp.MustCompile(`^/[\w./-]{0,50}$`)

// socketParent is the temporary directory if sockets can live there.
func socketParent() string {
	dir := os.TempDir()
	if plainPath.MatchString(dir) && (!isRoot() || anyoneCanEnter(dir)) {
		return dir
	}
	return "/tmp"
}

// anyoneCanEnter reports whether dir and all above it are open to other users.
func anyoneCanEnter(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}

// makeOpenDir creates dir so that PostgreSQL's account can pass through it,
// whatever the umask. One that exists is left as it is.
func makeOpenDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, openMode); err != nil {
		return err
	}
	return os.Chmod(dir, openMode)
}

// createFile empties or creates a private file. It follows no link, because
// root may be given a directory that others can write to.
func createFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
}

// globIn matches pattern below dir, whose own name is taken literally.
func globIn(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are well formed.
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches
}
