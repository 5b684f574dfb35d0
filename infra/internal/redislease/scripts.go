package redislease

import (
	"embed"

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
)

type script struct {
	*redis.Script
	name, source string
}

func load(name string) script {
	text, err := files.ReadFile("lua/" + name)
	if err != nil {
		panic(err) // the files are compiled in
	}
	return script{redis.NewScript(string(text)), name, string(text)}
}

// ScriptName is the file behind the first argument of an EVAL or EVALSHA, or "".
func ScriptName(sourceOrHash string) string {
	for _, s := range []script{leadScript, acquireScript, raiseScript, renewScript, releaseScript} {
		if sourceOrHash == s.Hash() || sourceOrHash == s.source {
			return s.name
		}
	}
	return ""
}
