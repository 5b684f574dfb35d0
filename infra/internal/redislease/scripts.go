package redislease

import (
	"embed"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var files embed.FS

var (
	leadScript    = load("lead.lua")
	acquireScript = load("acquire.lua")
	raiseScript   = load("raise.lua")
	renewScript   = load("renew.lua")
	releaseScript = load("release.lua")
	bothScript    = load("both.lua", leadScript, acquireScript)
)

type script struct {
	*redis.Script
	name, source string
}

// load reads a script, which can call each of others by its file's name.
func load(name string, others ...script) script {
	text, err := files.ReadFile("lua/" + name)
	if err != nil {
		panic(err) // the files are compiled in
	}
	var source strings.Builder
	for _, other := range others {
		fmt.Fprintf(&source, "local function %s(KEYS, ARGV)\n%send\n", strings.TrimSuffix(other.name, ".lua"), other.source)
	}
	source.Write(text)
	return script{redis.NewScript(source.String()), name, source.String()}
}

// ScriptName is the file behind the first argument of an EVAL or EVALSHA, or "".
func ScriptName(sourceOrHash string) string {
	for _, s := range []script{leadScript, acquireScript, raiseScript, renewScript, releaseScript, bothScript} {
		if sourceOrHash == s.Hash() || sourceOrHash == s.source {
			return s.name
		}
	}
	return ""
}
