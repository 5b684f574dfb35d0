package localserver

import "regexp"

// product is what differs between finding PostgreSQL and finding Redis.
type product struct {
	name string // in messages
	key  string // in file names

	server   string
	helpers  []string       // programs that must be beside the server
	version  *regexp.Regexp // major and minor, in the output of server --version
	minMajor int

	urlFlag     string
	pinVariable string
	usualPlaces []string // patterns of directories that are often not on PATH

	condaPackage, aptPackage, brewPackage string
	aptBin                                string // the pattern of its directory in the unpacked packages
}

var postgres = product{
	name: "PostgreSQL", key: "postgres",
	server: "postgres", helpers: []string{"initdb"},
	version: regexp.MustCompile(`\(PostgreSQL\) (\d+)(?:\.(\d+))?`), minMajor: 15,
	urlFlag: "--database-url", pinVariable: "JOBSAFETY_POSTGRES_BIN",
	usualPlaces: []string{
		"/usr/lib/postgresql/*/bin",
		"/usr/pgsql-*/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		"/Applications/Postgres.app/Contents/Versions/*/bin",
	},
	condaPackage: "postgresql=18", aptPackage: "postgresql", brewPackage: "postgresql@18",
	aptBin: "usr/lib/postgresql/*/bin",
}

var redis = product{
	name: "Redis", key: "redis",
	server:  "redis-server",
	version: regexp.MustCompile(`\bv=(\d+)\.(\d+)`), minMajor: 7,
	urlFlag: "--redis-url", pinVariable: "JOBSAFETY_REDIS_BIN",
	usualPlaces: []string{
		"/usr/bin",
		"/opt/homebrew/opt/redis*/bin",
		"/usr/local/opt/redis*/bin",
		"/home/linuxbrew/.linuxbrew/opt/redis*/bin",
	},
	condaPackage: "redis-server=8", aptPackage: "redis-server", brewPackage: "redis",
	aptBin: "usr/bin",
}
