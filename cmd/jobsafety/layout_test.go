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

// exception is the one package below infra that may use handlers and views: it mounts the console in a user's program.
const exception = "infra/jobs/jobsconsole"

func TestImportsRunOneWay(t *testing.T) {
	t.Parallel()
	var (
		drivers = []string{"database/sql", "github.com/jackc", "github.com/jmoiron", "github.com/redis", "github.com/golang-migrate"}
		echo    = []string{"github.com/labstack"}
		web     = []string{"github.com/labstack", "github.com/a-h/templ"}
		io      = []string{"net/http", "os"}
	)
	for dir, forbidden := range map[string][]string{
		"handlers": slices.Concat(drivers, []string{"cmd", "infra", "migrations"}),
		"views":    slices.Concat(drivers, echo, io, []string{"cmd", "infra", "migrations", "handlers"}),
		"static":   slices.Concat(drivers, web, []string{"cmd", "infra", "migrations", "handlers", "views"}),
		"domain":   slices.Concat(drivers, web, io, []string{"cmd", "infra", "migrations", "handlers", "views", "static"}),
		"infra":    slices.Concat(web, []string{"cmd", "handlers", "views", "static"}),
	} {
		for name, source := range productFiles(t, dir) {
			for _, imported := range imports(t, name, source) {
				excepted := within(name, exception) && (within(imported, web...) || within(imported, "handlers", "views", "static"))
				if within(imported, forbidden...) && !excepted {
					t.Errorf("%s imports %s", name, imported)
				}
			}
		}
	}
}

// importGraph maps each of the module's packages to those of the module that it imports.
func importGraph(t *testing.T) map[string][]string {
	graph, roots := map[string][]string{}, []string{"cmd", "domain", "handlers", "infra", "migrations", "static", "views"}
	for _, root := range roots {
		for name, source := range productFiles(t, root) {
			for _, imported := range imports(t, name, source) {
				if within(imported, roots...) {
					graph[path.Dir(name)] = append(graph[path.Dir(name)], imported)
				}
			}
		}
	}
	return graph
}

// route is a chain of imports from a package to one within the targets, or nil.
func route(graph map[string][]string, from string, targets []string, seen map[string]bool) []string {
	if within(from, targets...) {
		return []string{from}
	}
	seen[from] = true
	for _, next := range graph[from] {
		if !seen[next] {
			if rest := route(graph, next, targets, seen); rest != nil {
				return append([]string{from}, rest...)
			}
		}
	}
	return nil
}

func TestPartsStayApart(t *testing.T) {
	t.Parallel()
	var (
		theLab    = []string{"domain/lab", "infra/sandbox", "handlers/lab", "views/lab"}
		theDrill  = []string{"domain/drill", "infra/drillrun", "handlers/drill", "views/drill"}
		theCheck  = []string{"domain/check", "infra/checkrun", "handlers/check", "views/check"}
		console   = []string{"domain/console", "infra/consolestore", "handlers/console", "views/console"}
		theEngine = []string{"domain/engine", "infra/jobs", "infra/internal/postgres", "infra/internal/redislease"}
		tools     = slices.Concat(theLab, theDrill, theCheck, []string{"domain/invariant", "infra/harness", "infra/localserver", "infra/servertest"})
	)
	// No package within a key reaches one within its value, directly or through others.
	apart := map[string][]string{
		"domain/engine":    slices.Concat(tools, console),
		"domain/invariant": slices.Concat(theLab, theDrill, theCheck, console),
		"domain/check":     slices.Concat(theLab, theDrill, console),
		"domain/drill":     slices.Concat(theLab, theCheck, console),
		"domain/lab":       slices.Concat(theDrill, theCheck, console),
		"infra/harness":    slices.Concat(theLab, console),
		"infra/checkrun":   theLab,
		"infra/jobs":       tools,
		"views/diagram":    slices.Concat(theLab, theEngine, theCheck),
		"views/layout":     theLab,
		"handlers/layout":  theLab,
	}
	for _, dir := range []string{"domain/trace", "domain/input", "domain/gate", "domain/health"} {
		apart[dir] = slices.Concat(tools, console, theEngine)
	}
	for _, dir := range append(console, "infra/internal/postgres", "infra/internal/redislease", "infra/internal/webhook") {
		apart[dir] = tools
	}
	graph := importGraph(t)
	for pkg := range graph {
		for dir, forbidden := range apart {
			if !within(pkg, dir) || within(pkg, "infra/consolestore/consoletest") { // which starts servers for tests
				continue
			}
			if found := route(graph, pkg, forbidden, map[string]bool{}); found != nil {
				t.Error(strings.Join(found, " imports "))
			}
		}
	}
}

func TestTheLabIsLayered(t *testing.T) {
	t.Parallel()
	// A package imports only those of a lower level.
	levels := map[string]int{"domain/lab/scenario": 1, "domain/lab": 2, "domain/lab/narrate": 3, "domain/lab/stepper": 4, "domain/lab/explore": 4}
	for pkg, imported := range importGraph(t) {
		if within(pkg, "domain/lab") && levels[pkg] == 0 {
			t.Errorf("%s has no level", pkg)
		}
		for _, other := range imported {
			if levels[pkg] > 0 && levels[other] >= levels[pkg] {
				t.Errorf("%s imports %s", pkg, other)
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
