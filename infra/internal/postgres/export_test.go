package postgres

// WithMigrator lets tests migrate down, which no program does.
var WithMigrator = withMigrator
