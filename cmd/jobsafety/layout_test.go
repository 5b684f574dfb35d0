package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/jobsafety/jobsafety/"

// productFiles reads all but the tests below a directory. Reading them here,
// rather than through go list, is what tells go test that its cached result is stale.
func productFiles(t *testing.T, dir string) map[string]string {
	checkout, files := os.DirFS("../.."), map[string]string{}
	check(t, fs.WalkDir(checkout, dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, "_test.go") && !strings.Contains(name, "/testdata/") {
			files[name] = string(must(fs.ReadFile(checkout, name))(t))
		}
		return err
	}))
	if len(files) == 0 {
		t.Fatalf("%s has no files", dir)
	}
	return files
}

// imports are given without the module's prefix.
func imports(t *testing.T, name, source string) (paths []string) {
	if path.Ext(name) != ".go" {
		return nil
	}
	for _, spec := range must(parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly))(t).Imports {
		paths = append(paths, strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module))
	}
	return paths
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestImportsRunOneWay(t *testing.T) {
	var (
		drivers = []string{"database/sql", "github.com/jackc", "github.com/jmoiron", "github.com/redis", "github.com/golang-migrate"}
		echo    = []string{"github.com/labstack"}
		web     = []string{"github.com/labstack", "github.com/a-h/templ"}
		io      = []string{"net/http", "os"}
	)
	for dir, forbidden := range map[string][]string{
		"handlers":         slices.Concat(drivers, []string{"cmd", "infra", "migrations"}),
		"views":            slices.Concat(drivers, echo, io, []string{"cmd", "infra", "migrations", "handlers"}),
		"static":           slices.Concat(drivers, web, []string{"cmd", "infra", "migrations", "handlers", "views"}),
		"domain":           slices.Concat(drivers, web, io, []string{"cmd", "infra", "migrations", "handlers", "views", "static"}),
		"domain/engine":    {"domain/lab", "domain/invariant"},
		"domain/invariant": {"domain/lab"},
		"infra":            slices.Concat(web, []string{"cmd", "handlers", "views", "static"}),
		"infra/internal":   {"domain/lab", "infra/sandbox"},
		// Of this module it reaches only the engine, its adapters and the migrations.
		"infra/jobs": {"domain/lab", "domain/invariant", "infra/sandbox", "infra/backend", "infra/localserver", "infra/servertest"},
	} {
		for name, source := range productFiles(t, dir) {
			for _, imported := range imports(t, name, source) {
				if within(imported, forbidden...) {
					t.Errorf("%s imports %s", name, imported)
				}
			}
		}
	}
}

func TestSomeThingsAreNeverMentioned(t *testing.T) {
	unsafe := regexp.MustCompile(`(?i)unsafe`)
	for dir, word := range map[string]*regexp.Regexp{
		// The lab takes safeguards away from outside, so that users get no switch for it.
		"domain/engine":             unsafe,
		"infra/internal/postgres":   unsafe,
		"infra/internal/redislease": unsafe,
		"infra/internal/webhook":    unsafe,
		"migrations/engine":         unsafe,
		"handlers":                  regexp.MustCompile(`\b(SELECT|INSERT INTO|UPDATE|DELETE FROM|EVALSHA)\b|redis\.call`),
	} {
		for name, source := range productFiles(t, dir) {
			if found := word.FindString(source); found != "" {
				t.Errorf("%s mentions %s", name, found)
			}
		}
	}
}
