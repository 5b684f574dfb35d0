package localserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// finder looks for one product's programs on behalf of an account.
type finder struct {
	product product
	as      account
	report  progress
}

// find returns the programs to use, and notes them in the data directory so
// that installing a newer server later does not hide the data.
func (f finder) find(ctx context.Context, space *workspace) (programs, error) {
	note := space.file(f.product, ".json")
	found, err := f.search(ctx, note)
	if ctx.Err() != nil {
		return programs{}, context.Cause(ctx)
	}
	if err != nil {
		return programs{}, err
	}
	return found, found.write(note)
}

func (f finder) search(ctx context.Context, note string) (programs, error) {
	if pin := os.Getenv(f.product.pinVariable); pin != "" {
		return f.pinned(ctx, pin)
	}
	var candidates []location
	if earlier, err := readLocation(note); err == nil {
		candidates = append(candidates, earlier)
	}
	for _, dir := range f.systemDirs() {
		candidates = append(candidates, location{Bin: dir})
	}
	for _, at := range candidates {
		found, err := probe(ctx, f.product, at, f.as)
		if err == nil || ctx.Err() != nil {
			return found, err
		}
		f.report.printf("Passing over: %v", err)
	}
	found, err := f.fromCache(ctx)
	if err != nil {
		return programs{}, f.notFound(err)
	}
	return found, nil
}

// pinned never falls back: whoever pins a version must not get another.
func (f finder) pinned(ctx context.Context, dir string) (programs, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return programs{}, err
	}
	found, err := probe(ctx, f.product, location{Bin: dir}, f.as)
	if err != nil {
		return programs{}, fmt.Errorf("correct or unset %s: %w", f.product.pinVariable, err)
	}
	return found, nil
}

// systemDirs lists the directories that have the server: those on PATH, then
// the usual places, newest version first.
func (f finder) systemDirs() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range f.product.usualPlaces {
		matches, _ := filepath.Glob(pattern) // The patterns are well formed.
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	var have []string
	for _, dir := range dirs {
		// A relative entry would run whatever the working directory holds.
		if !filepath.IsAbs(dir) || slices.Contains(have, dir) {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, f.product.server)); err == nil {
			have = append(have, dir)
		}
	}
	return have
}

// NoProgramsError means that a server's programs are not on this machine, and could not be installed.
type NoProgramsError struct {
	Cause   error
	Install []string // the commands that would install them
	urlFlag string
}

func (e *NoProgramsError) Error() string {
	return fmt.Sprintf(`%v
Do one of these:
    %s
    docker compose up (in a checkout; it runs the dashboard too)
    pass %s to use a server that you already have`, e.Cause, strings.Join(e.Install, "\n    "), e.urlFlag)
}

func (e *NoProgramsError) Unwrap() error { return e.Cause }

func (f finder) notFound(cause error) error {
	p := f.product
	return &NoProgramsError{
		Cause:   fmt.Errorf("found no %s %d or later, and could not install it: %w", p.name, p.minMajor, cause),
		Install: []string{"brew install " + p.brewPackage, "sudo apt install " + p.aptPackage}, urlFlag: p.urlFlag,
	}
}
