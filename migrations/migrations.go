// Package migrations embeds the SQL that builds the schemas. It is not API.
//
// Names in the files are unqualified: the migrator sets search_path, so one set
// serves both the production schema and the lab's.
package migrations

import "embed"

// Set is a folder of migrations with a version table of its own.
type Set string

// The lab's schema holds both sets; the production schema only the engine's.
const (
	Engine Set = "engine"
	Lab    Set = "lab"
)

// Files holds one folder for each Set.
//
//go:embed engine/*.sql lab/*.sql
var Files embed.FS
