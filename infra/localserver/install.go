package localserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	installLimit = 10 * time.Minute // for one command of an installer
	// installWait is how long to wait for another process's installation.
	installWait = 15 * time.Minute
	heartbeat   = 5 * time.Second
	// installedMark is written last. A conda environment cannot be built
	// under another name and renamed: PostgreSQL breaks when it is moved.
	installedMark = "installed.json"
)

// installer puts a product into a directory without needing root.
type installer struct {
	source  string
	tools   []string // the first that is on PATH is used
	install func(ctx context.Context, job installation) (location, error)
}

var installers = []installer{
	{"conda-forge", []string{"micromamba", "mamba", "conda"}, installWithConda},
	{"apt", []string{"apt-get"}, installWithApt},
}

func (i installer) dir(cache string, of product) string {
	return filepath.Join(cache, of.key+"-"+i.source)
}

func (i installer) tool() (string, bool) {
	for _, name := range i.tools {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}

// fromCache returns programs from the cache, installing them if need be.
func (f finder) fromCache(ctx context.Context) (programs, error) {
	cache, err := cacheDir()
	if err != nil {
		return programs{}, err
	}
	if found, ok := f.installed(ctx, cache); ok {
		return found, nil
	}
	lock, err := f.lockCache(ctx, cache)
	if err != nil {
		return programs{}, fmt.Errorf("cannot use the cache %s: %w; set %s to another directory", cache, err, cacheVariable)
	}
	defer lock.Close()
	if found, ok := f.installed(ctx, cache); ok { // by whoever had the lock
		return found, nil
	}

	var failures []error
	for _, i := range installers {
		if ctx.Err() != nil {
			return programs{}, context.Cause(ctx)
		}
		tool, ok := i.tool()
		if !ok {
			continue
		}
		found, err := f.install(ctx, i, installation{f.product, tool, i.dir(cache, f.product), lock, f.report})
		if err == nil {
			return found, nil
		}
		f.report.printf("Installing %s from %s failed", f.product.name, i.source)
		failures = append(failures, fmt.Errorf("%s: %w", i.source, err))
	}
	if failures == nil {
		return programs{}, errors.New("none of micromamba, mamba, conda and apt-get is on PATH")
	}
	return programs{}, errors.Join(failures...)
}

func (f finder) installed(ctx context.Context, cache string) (programs, bool) {
	for _, i := range installers {
		if at, err := readLocation(filepath.Join(i.dir(cache, f.product), installedMark)); err == nil {
			if found, err := probe(ctx, f.product, at, f.as); err == nil {
				return found, true
			}
		}
	}
	return programs{}, false
}

// lockCache lets one process install at a time: go test starts several.
func (f finder) lockCache(ctx context.Context, cache string) (*os.File, error) {
	if err := makeOpenDir(cache); err != nil {
		return nil, err
	}
	if f.as.other != nil && !anyoneCanEnter(cache) {
		return nil, fmt.Errorf("under root %s runs as nobody, who cannot enter it", f.product.name)
	}
	path := filepath.Join(cache, "install.lock")
	lock, err := tryLock(path)
	if errors.Is(err, errLocked) {
		f.report.printf("Waiting for another process to finish installing into %s", cache)
		return waitLock(ctx, path, installWait)
	}
	return lock, err
}

func (f finder) install(ctx context.Context, i installer, job installation) (programs, error) {
	f.report.printf("Installing %s from %s into %s (first run only)", f.product.name, i.source, job.dir)
	if err := os.RemoveAll(job.dir); err != nil { // what an interrupted attempt left
		return programs{}, err
	}
	at, err := i.install(ctx, job)
	if err != nil {
		return programs{}, errors.Join(err, os.RemoveAll(job.dir))
	}
	found, err := probe(ctx, f.product, at, f.as)
	if err != nil {
		return programs{}, errors.Join(err, os.RemoveAll(job.dir))
	}
	return found, at.write(filepath.Join(job.dir, installedMark))
}

// installation is one attempt to install a product into dir.
type installation struct {
	product product
	tool    string
	dir     string
	lock    *os.File
	report  progress
}

// run runs one of an installer's commands and shows that it is still alive.
func (job installation) run(ctx context.Context, program string, args ...string) error {
	// The umask lets PostgreSQL's account read what root installs.
	cmd := command("/bin/sh", append([]string{"-c", `umask 022 && exec "$@"`, "sh", program}, args...)...)
	cmd.ExtraFiles = []*os.File{job.lock} // Held until the command is gone, even if we are killed.

	result := make(chan error, 1)
	go func() {
		_, err := run(ctx, installLimit, cmd)
		result <- err
	}()
	name, began := filepath.Base(program), time.Now()
	for {
		select {
		case err := <-result:
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		case <-time.After(heartbeat):
			job.report.printf("  %s has been working for %s", name, time.Since(began).Round(time.Second))
		}
	}
}
