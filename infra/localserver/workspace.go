package localserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// ErrDataDirInUse means that another running copy has the data directory.
var ErrDataDirInUse = errors.New("the data directory is in use by another jobsafety")

// janitorScript removes the temporary directory when its standard input ends.
// We and every server hold the other end, so that is after the last of us has
// gone, by Close or by kill -9.
const janitorScript = `trap '' HUP INT TERM
read -r _
rm -rf -- "$1"`

// removeLimit allows for many databases on a busy disk.
const removeLimit = 2 * time.Minute

// workspace is the directories of one Start.
type workspace struct {
	temp  string // holds the sockets, so that the data directory's path can be of any length
	data  string
	owner *os.File // the lock on data

	janitor *exec.Cmd
	inUse   *os.File // holds the janitor back; servers inherit it
	close   func() error
}

func openWorkspace(ctx context.Context, dataDir string) (*workspace, error) {
	temp, err := os.MkdirTemp(socketParent(), "jobsafety-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a short path you can write to", err)
	}
	w := &workspace{temp: temp}
	if w.janitor, w.inUse, err = startShell(janitorScript, "jobsafety-janitor", temp); err != nil {
		return nil, errors.Join(err, os.Remove(temp))
	}
	w.close = sync.OnceValue(w.release)

	if isRoot() {
		if err := os.Chmod(temp, 0o711); err != nil { //nolint:gosec // PostgreSQL's account passes through.
			return nil, errors.Join(err, w.close())
		}
	}
	if dataDir == "" {
		dataDir = filepath.Join(temp, "data")
	}
	if err := w.claim(ctx, dataDir); err != nil {
		advice := fmt.Errorf("cannot use %s: %w; pass another --data-dir", dataDir, err)
		return nil, errors.Join(advice, w.close())
	}
	return w, nil
}

func (w *workspace) claim(ctx context.Context, dataDir string) (err error) {
	if w.data, err = filepath.Abs(dataDir); err != nil {
		return err
	}
	if err := makeOpenDir(w.data); err != nil {
		return err
	}
	// A copy that was killed a moment ago may not have let go yet.
	const patience = 250 * time.Millisecond
	w.owner, err = waitLock(ctx, filepath.Join(w.data, "jobsafety.lock"), patience)
	if errors.Is(err, errLocked) {
		return ErrDataDirInUse
	}
	return err
}

func (w *workspace) temporary() bool { return filepath.Dir(w.data) == w.temp }

func (w *workspace) release() error {
	if w.owner != nil {
		defer w.owner.Close()
	}
	_ = w.inUse.Close()
	overdue := time.AfterFunc(removeLimit, func() { _ = w.janitor.Process.Kill() })
	defer overdue.Stop()
	if err := w.janitor.Wait(); err != nil {
		return fmt.Errorf("cleaning up: %w; remove %s by hand", err, w.temp)
	}
	return nil
}

// lockServer waits until no process of an earlier server is left, as there
// can be for a moment after a kill -9. The next server inherits the lock.
func (w *workspace) lockServer(ctx context.Context, of product) (*os.File, error) {
	path := w.file(of, ".lock")
	lock, err := waitLock(ctx, path, stopLimit)
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("%w: an earlier %s still runs after %s; end the processes that hold %s open",
			ErrDataDirInUse, of.name, stopLimit, path)
	}
	return lock, err
}

func (w *workspace) file(of product, suffix string) string {
	return filepath.Join(w.data, of.key+suffix)
}
