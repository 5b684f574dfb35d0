package check

import (
	"crypto/sha1" //nolint:gosec // Redis names a script by its SHA-1.
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Server is one of the three that a worker talks to.
type Server string

// The servers.
const (
	Postgres Server = "PostgreSQL"
	Redis    Server = "Redis"
	Provider Server = "provider"
)

// maxText bounds the text that is kept of one request.
const maxText = 2000

// Command is an SQL statement and its parameters, a Redis command and its arguments, or an HTTP
// method and target with the idempotency key and the body.
type Command struct {
	Text string
	Args []string
}

// StepID finds a step again in another run. A position would not: handshakes, retries and
// heartbeats come and go.
type StepID struct {
	Name       string // the request without its literals
	Occurrence int    // of that name in one worker's run, from 1
}

// Request is a step of a worker: one request that can read or change data.
type Request struct {
	ID     StepID
	Server Server
	Text   string // as it was sent
	Writes bool   // it may change data
	// Key is the idempotency key of a call to the provider.
	Key string
	// Sessions counts the worker's PostgreSQL sessions when the request arrived.
	Sessions int
	Reply    string
	Failed   bool
}

// NewRequest names what a worker sent, but for its occurrence. It is false if that is no step.
func NewRequest(server Server, commands []Command) (_ Request, isStep bool) {
	r := Request{Server: server}
	var names, texts []string
	for _, c := range commands {
		var d description
		switch server {
		case Postgres:
			d = describeSQL(c)
		case Redis:
			d = describeRedis(c)
		case Provider:
			d, r.Key = describeHTTP(c), Shorten(c.Args[0], maxText)
		}
		if d.name == "" {
			continue
		}
		// A batch is the same step whatever the number of its rows.
		if !slices.Contains(names, d.name) {
			names = append(names, d.name)
		}
		if len(texts) < 20 {
			texts = append(texts, d.text)
		}
		r.Writes = r.Writes || d.writes
	}
	r.ID.Name, r.Text = Shorten(strings.Join(names, "; "), maxText), Shorten(strings.Join(texts, "; "), maxText)
	return r, names != nil
}

// description has no name if the command is no step.
type description struct {
	name, text string
	writes     bool
}

var (
	redisHandshakes = strings.Fields("HELLO AUTH PING CLIENT SELECT INFO COMMAND CONFIG CLUSTER QUIT ECHO READONLY READWRITE SCRIPT UNWATCH")
	redisReads      = strings.Fields("GET MGET EXISTS TTL PTTL TYPE TIME WATCH KEYS SCAN STRLEN HGET HMGET HGETALL HEXISTS HLEN " +
		"SISMEMBER SMEMBERS SCARD LLEN LRANGE LINDEX ZSCORE ZCARD ZCOUNT ZRANGE ZRANGEBYSCORE XLEN XRANGE")
	// variablePart is a word of a key or a path that holds a digit, or an id from the provider.
	variablePart = regexp.MustCompile(`op_\w+|[\w.-]*\d[\w.-]*`)
)

func withoutIDs(text string) string { return variablePart.ReplaceAllString(text, "?") }

func describeRedis(c Command) description {
	if slices.Contains(redisHandshakes, c.Text) {
		return description{}
	}
	d := description{name: c.Text, text: c.Text + " " + joinShort(c.Args, " "), writes: !slices.Contains(redisReads, c.Text)}
	switch {
	case len(c.Args) == 0:
		d.text = c.Text
	case strings.HasPrefix(c.Text, "EVAL"): // a client sends the hash, and the script only if Redis lacks it
		hash := strings.ToLower(c.Args[0])
		if !strings.HasPrefix(c.Text, "EVALSHA") {
			hash = fmt.Sprintf("%x", sha1.Sum([]byte(c.Args[0]))) //nolint:gosec // See the import.
		}
		d.name = fmt.Sprintf("EVAL %.8s", hash)
		d.text = d.name + "… " + joinShort(c.Args[1:], " ")
	default:
		d.name += " " + keyFamily(c.Args[0])
	}
	return d
}

// keyFamily is what the keys of one loop have in common.
func keyFamily(key string) string {
	if last := strings.LastIndexByte(key, ':'); last >= 0 {
		key = key[:last] + ":?"
	}
	return withoutIDs(Shorten(key, 200))
}

func describeHTTP(c Command) description {
	method, target, _ := strings.Cut(c.Text, " ")
	path, _, _ := strings.Cut(target, "?")
	d := description{name: method + " " + withoutIDs(path), text: c.Text, writes: method != "GET" && method != "HEAD" && method != "OPTIONS"}
	if body := c.Args[1]; body != "" {
		d.text += " " + Shorten(body, maxText)
	}
	if key := c.Args[0]; key != "" {
		d.text += " (Idempotency-Key: " + Shorten(key, 200) + ")"
	}
	return d
}

func joinShort(texts []string, separator string) string {
	var short []string
	for _, text := range texts[:min(len(texts), 30)] {
		short = append(short, Shorten(text, 200))
	}
	return strings.Join(short, separator)
}

// Shorten cuts text to about limit bytes of valid UTF-8.
func Shorten(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "?")
}

// oneLine is text without its layout, cut to limit.
func oneLine(text string, limit int) string {
	return Shorten(strings.Join(strings.Fields(text), " "), limit)
}
