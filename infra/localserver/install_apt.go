package localserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// installWithApt downloads a package, and those of its dependencies that the
// system lacks, and unpacks them. apt keeps its state in our directory and no
// package script runs, so nothing is installed system-wide.
func installWithApt(ctx context.Context, job installation) (location, error) {
	state := filepath.Join(job.dir, "apt")
	if err := makeOpenDir(job.dir); err != nil {
		return location{}, err
	}
	for _, dir := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(state, dir), openMode); err != nil {
			return location{}, err
		}
	}
	for _, action := range [][]string{
		{"update"},
		{"install", "--yes", "--download-only", "--reinstall", "--no-install-recommends", job.product.aptPackage},
	} {
		args := append([]string{
			"--quiet",
			"-o", "Dir::State::Lists=" + filepath.Join(state, "lists"),
			"-o", "Dir::Cache=" + state,
			"-o", "Debug::NoLocking=1",
		}, action...)
		if err := job.run(ctx, job.tool, args...); err != nil {
			return location{}, err
		}
	}

	for _, deb := range globIn(state, "archives/*.deb") {
		// A C library works only with the loader that it was built with.
		if strings.HasPrefix(filepath.Base(deb), "libc6_") {
			continue
		}
		if err := job.run(ctx, "dpkg-deb", "--extract", deb, job.dir); err != nil {
			return location{}, err
		}
	}
	bins := globIn(job.dir, job.product.aptBin)
	if len(bins) == 0 {
		return location{}, errors.New("the packages hold no " + job.product.server)
	}
	if err := os.RemoveAll(state); err != nil {
		return location{}, fmt.Errorf("removing the downloads: %w", err)
	}
	return location{
		Bin:       bins[len(bins)-1],
		Libraries: append(globIn(job.dir, "usr/lib/*-linux-*"), globIn(job.dir, "lib/*-linux-*")...),
	}, nil
}
