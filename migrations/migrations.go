// Package migrations holds the SQL that builds the schemas. It is not API.
//
// The engine's files are written for the schema jobsafety, and [Script] rewrites that name for the lab's. Do not apply
// the files themselves: the script, which `jobsafety migrate --print` prints, also takes the locks and stores the version.
package migrations

import (
	"embed"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

// Set is a folder of migrations with a version table of its own.
type Set string

// The lab's schema holds both sets; the production schema only the engine's.
const (
	Engine Set = "engine"
	Lab    Set = "lab"
)

// Migration is one file.
type Migration struct {
	Set     Set
	Version int
	SQL     string
	// OnlyAdds means that a program which could use the schema before can still use it afterwards.
	OnlyAdds bool
}

// All is every migration, in the order in which they apply. A migration of the lab is
// written against the engine's schema as it is at that place in the list.
var All = []Migration{
	{Set: Engine, Version: 7, SQL: read("engine/0007_baseline.up.sql")},
	{Set: Lab, Version: 6, SQL: read("lab/0006_baseline.up.sql")},
	{Set: Engine, Version: 8, SQL: read("engine/0008_records.up.sql")},
	{Set: Lab, Version: 7, SQL: read("lab/0007_records.up.sql")},
}

//go:embed engine/*.sql lab/*.sql script.sql.tmpl
var files embed.FS

var script = template.Must(template.ParseFS(files, "script.sql.tmpl"))

func read(name string) string {
	text, err := files.ReadFile(name)
	if err != nil {
		panic(err) // the files are compiled in
	}
	return string(text)
}

var productionSchema = regexp.MustCompile(`\bjobsafety\b`)

// In returns the migration's SQL for a schema.
func (m Migration) In(schema string) string {
	return productionSchema.ReplaceAllLiteralString(m.SQL, schema)
}

// IsBaseline reports whether the migration is the first of its set.
func (m Migration) IsBaseline() bool { return m.Version == m.Set.Baseline() }

// Migrations lists the set's own, oldest first.
func (s Set) Migrations() []Migration {
	return slices.DeleteFunc(slices.Clone(All), func(m Migration) bool { return m.Set != s })
}

// Baseline is the version of the set's first migration. No release stored an earlier one.
func (s Set) Baseline() int { return s.Migrations()[0].Version }

// Latest is the version that this program is written for.
func (s Set) Latest() int {
	own := s.Migrations()
	return own[len(own)-1].Version
}

// Script returns one SQL statement that applies those of steps that schema lacks. Being one statement,
// it is applied wholly or not at all, whichever tool runs it. schema must need no quoting.
func Script(schema string, sets []Set, steps []Migration) (string, error) {
	var text strings.Builder
	err := script.Execute(&text, struct {
		Schema string
		Sets   []Set
		Steps  []Migration
	}{schema, sets, steps})
	return text.String(), err
}
