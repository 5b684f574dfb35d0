package localserver

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

func isRoot() bool { return os.Geteuid() == 0 }

// account is who a program runs as. The zero value is the current user.
type account struct{ other *syscall.Credential }

// unprivileged is the current user, or nobody in place of root, which
// PostgreSQL refuses.
func unprivileged() (account, error) {
	if !isRoot() {
		return account{}, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return account{}, fmt.Errorf("PostgreSQL does not run as root: %w; run as an ordinary user", err)
	}
	// On macOS nobody is -2, which the conversion wraps as the kernel expects.
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return account{}, fmt.Errorf("reading the ids of the user nobody: %w", err)
	}
	return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, nil //nolint:gosec // See above.
}

// makePrivateDir creates a directory that only the account can enter.
func (a account) makePrivateDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return a.own(dir)
}

// own gives a file to the account.
func (a account) own(path string) error {
	if a.other == nil {
		return nil
	}
	return os.Lchown(path, int(a.other.Uid), int(a.other.Gid))
}
