package localserver

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

const pollInterval = 10 * time.Millisecond

var errLocked = errors.New("locked by another process")

// tryLock takes an exclusive lock on path. The kernel holds it until every
// copy of the returned file is closed, so it is never stale, and a child that
// inherits the file holds it for as long as it lives.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// waitLock is tryLock with patience. It returns errLocked after the limit.
func waitLock(ctx context.Context, path string, limit time.Duration) (*os.File, error) {
	deadline := time.Now().Add(limit)
	for {
		file, err := tryLock(path)
		if !errors.Is(err, errLocked) || time.Now().After(deadline) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}
