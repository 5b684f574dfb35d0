package localserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// initdb returns the command that makes a cluster for role.
func (p programs) initdb(role string) *exec.Cmd {
	// Peer authentication admits only the user whose name the role has. Under
	// root, that keeps out even the account that owns the socket.
	return p.command("initdb", "--username="+role, "--auth-local=peer", "--auth-host=reject", "--encoding=UTF8", "--locale=C")
}

// copyTemplate fills dir, which the programs' account owns, with an empty cluster.
// Copying one takes a tenth of the time of initdb, so the first is kept in the cache.
func (p programs) copyTemplate(ctx context.Context, role, dir string) error {
	initdb := p.initdb(role)
	initdb.Args = append(initdb.Args, "--no-sync", "--wal-segsize=1")
	template, err := p.templateDir(initdb.Args)
	if err != nil {
		return err
	}
	if _, err := os.Stat(template); err == nil {
		return p.as.copyTree(template, dir)
	}
	initdb.Args = append(initdb.Args, "-D", dir)
	if _, err := run(ctx, initdbLimit, initdb); err != nil {
		return err
	}
	saveTemplate(dir, template)
	return nil
}

// templateDir has another name for each build of the server and each set of arguments.
func (p programs) templateDir(args []string) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	server, err := os.Stat(p.path(postgres.server))
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(fmt.Append(nil, args, server.Size(), server.ModTime().Unix()))
	return filepath.Join(cache, fmt.Sprintf("postgres-template-%s-%x", p.version(), sum[:6])), nil
}

// saveTemplate reports no failure: another process may have been first, and
// without a template the next start is only slower.
func saveTemplate(cluster, template string) {
	if makeOpenDir(filepath.Dir(template)) != nil {
		return
	}
	draft, err := os.MkdirTemp(filepath.Dir(template), "draft-")
	if err != nil {
		return
	}
	if os.CopyFS(draft, os.DirFS(cluster)) != nil || os.Rename(draft, template) != nil {
		_ = os.RemoveAll(draft)
	}
}

// copyTree copies what is in from into to, and gives it to the account.
func (a account) copyTree(from, to string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	return filepath.WalkDir(to, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, a.own(path))
	})
}
