package check

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/jobsafety/jobsafety/domain/input"
)

// Limits on a check file.
const (
	MaxFileSize = 64 << 10
	maxLease    = time.Minute
	maxTimeout  = time.Hour
	// DefaultTimeout bounds a clean run if the file has no timeout.
	DefaultTimeout = 30 * time.Second
)

// File is a check file: how to run a job, and what counts as its result.
type File struct {
	Command string
	Schema  Text // the path of an SQL file
	Setup   string
	Observe []Text
	Env     []Variable
	Ticks   [2]string
	Lease   time.Duration
	Expire  Text
	// AcceptLost says that the job is meant to run at most once.
	AcceptLost bool
	Timeout    time.Duration // zero if the file has none
}

// Text is a value that only a server can judge, with its line for the error.
type Text struct {
	Value string
	Line  int
}

// Mistake is an error in the value of the given key.
func (t Text) Mistake(key string, cause error) error {
	return input.Errorf("line %d: %s: %v", t.Line, key, cause)
}

// Variable is one variable of a worker's environment.
type Variable struct{ Name, Value string }

// DefaultTicks are the two days before now, since a job may refuse a tick that is old or in the future.
func DefaultTicks(now time.Time) [2]string {
	day := now.UTC()
	return [2]string{day.AddDate(0, 0, -2).Format(time.DateOnly), day.AddDate(0, 0, -1).Format(time.DateOnly)}
}

const validKeys = "command, schema, observe, setup, env, ticks, lease, expire, accept, timeout"

// Parse reads a check file. Each error names its line, and what would be valid.
func Parse(text []byte, now time.Time) (File, error) {
	file := File{Ticks: DefaultTicks(now)}
	root, err := parseMapping(text)
	if err != nil {
		return file, err
	}
	var mistakes []error
	seen := map[string]int{}
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i], resolve(root.Content[i+1])
		if first, again := seen[key.Value]; again {
			mistakes = append(mistakes, input.Errorf("line %d: %s is already on line %d", key.Line, input.Quote(key.Value), first))
		} else if err := file.set(key.Value, value); err != nil {
			mistakes = append(mistakes, input.Errorf("line %d: %v", key.Line, err))
		}
		seen[key.Value] = key.Line
	}
	if seen["command"] == 0 {
		mistakes = append(mistakes, input.Error(`command is missing; add one that runs a tick and exits, such as command: python3 job.py "$JOBSAFETY_TICK"`))
	}
	if seen["schema"] == 0 && seen["setup"] == 0 {
		mistakes = append(mistakes, input.Error("schema is missing; name an SQL file with the tables and starting rows, which may be empty, or give a setup command"))
	}
	return file, errors.Join(mistakes...)
}

func parseMapping(text []byte) (*yaml.Node, error) {
	if len(text) > MaxFileSize {
		return nil, input.Errorf("the file is larger than %d KiB", MaxFileSize>>10)
	}
	var document, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, input.Error("the file is empty; jobsafety check --init writes one to start from")
	case err != nil:
		return nil, input.Errorf(`%s. A value that holds ": " or starts with a quote must be quoted as a whole, or follow a |`, withLine(err, text))
	case document.Content[0].Kind != yaml.MappingNode:
		return nil, input.Errorf("line %d: expected lines of key: value; the keys are %s", document.Content[0].Line, validKeys)
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) && (err != nil || next.Content[0].Tag != "!!null") {
		return nil, input.Error("the file goes on after ---; one file describes one job")
	}
	return document.Content[0], nil
}

// withLine gives an error on the first line its number, which the YAML library leaves out.
func withLine(err error, text []byte) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	shifted := yaml.Unmarshal(append([]byte("\n"), text...), new(yaml.Node))
	if !strings.HasPrefix(message, "line ") && shifted != nil && strings.HasPrefix(shifted.Error(), "yaml: line ") {
		return "line 1: " + message
	}
	return message
}

func (f *File) set(key string, value *yaml.Node) (err error) {
	switch key {
	case "command":
		f.Command, err = scalar(key, value, "a shell command")
	case "setup":
		f.Setup, err = scalar(key, value, "a shell command")
	case "schema":
		f.Schema.Line = value.Line
		f.Schema.Value, err = scalar(key, value, "the path of an SQL file")
	case "expire":
		f.Expire.Line = value.Line
		f.Expire.Value, err = scalar(key, value, "SQL")
	case "observe":
		f.Observe, err = scalars(key, value, "a query, or a list of queries")
	case "lease":
		if f.Lease, err = duration(key, value, maxLease); err != nil {
			err = fmt.Errorf("%w; for a longer lease, use expire", err)
		}
	case "timeout":
		f.Timeout, err = duration(key, value, maxTimeout)
	case "env":
		err = f.setEnv(value)
	case "ticks":
		const valid = "two different values, such as [2026-03-01, 2026-03-02]"
		ticks, err := scalars(key, value, valid)
		if err != nil || len(ticks) != 2 || ticks[0].Value == ticks[1].Value {
			return fmt.Errorf("ticks must be %s", valid)
		}
		f.Ticks = [2]string{ticks[0].Value, ticks[1].Value}
	case "accept":
		if value.Kind == yaml.SequenceNode && len(value.Content) == 0 {
			return nil
		}
		accepted, err := scalars(key, value, "[lost]")
		for _, each := range accepted {
			if _, err := input.Choose("accept", each.Value, []string{"lost"}); err != nil {
				return err
			}
		}
		f.AcceptLost = true
		return err
	default:
		err = fmt.Errorf("unknown key %s; valid: %s", input.Quote(key), validKeys)
	}
	return err
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (f *File) setEnv(value *yaml.Node) error {
	if value.Kind != yaml.MappingNode {
		return errors.New("env must be indented lines of NAME: value")
	}
	for i := 0; i < len(value.Content); i += 2 {
		name, text := value.Content[i].Value, resolve(value.Content[i+1])
		if !variableName.MatchString(name) {
			return fmt.Errorf("env: %s is not a variable's name; use letters, digits and _", input.Quote(name))
		}
		if text.Kind != yaml.ScalarNode || strings.ContainsRune(text.Value, 0) {
			return fmt.Errorf("env: %s must be text; put it in quotes", name)
		}
		f.Env = append(f.Env, Variable{name, text.Value})
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func scalar(key string, node *yaml.Node, valid string) (string, error) {
	text := strings.TrimSpace(node.Value)
	if node.Kind != yaml.ScalarNode || node.Tag == "!!null" || text == "" || strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s must be %s", key, valid)
	}
	return text, nil
}

// scalars takes a list, or one value for a list of one.
func scalars(key string, node *yaml.Node, valid string) (texts []Text, err error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		items = node.Content
	}
	for _, item := range items {
		text, err := scalar(key, resolve(item), valid)
		if err != nil {
			return nil, err
		}
		texts = append(texts, Text{text, item.Line})
	}
	return texts, nil
}

func duration(key string, node *yaml.Node, most time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(node.Value, " ", ""))
	if err != nil || d <= 0 || d > most {
		return 0, fmt.Errorf("%s must be a time with a unit, such as 500ms or 2s, of at most %.0fs, not %s", key, most.Seconds(), input.Quote(node.Value))
	}
	return d, nil
}

var reference = regexp.MustCompile(`\$(\w+|\{\w+\})`)

// Environment is the given variables and then the file's, as NAME=value. A value of the file may
// use those before it. Any other $ stays as it is.
func (f File) Environment(given []Variable) []string {
	values, names := map[string]string{}, []string(nil)
	set := func(name, value string) {
		if _, known := values[name]; !known {
			names = append(names, name)
		}
		values[name] = value
	}
	for _, v := range given {
		set(v.Name, v.Value)
	}
	for _, v := range f.Env {
		set(v.Name, reference.ReplaceAllStringFunc(v.Value, func(written string) string {
			if value, known := values[strings.Trim(written, "${}")]; known {
				return value
			}
			return written
		}))
	}
	for i, name := range names {
		names[i] = name + "=" + values[name]
	}
	return names
}

// Template is the file that --init writes.
const Template = `# Run this with: jobsafety check THIS_FILE

# Runs one tick of the job and exits, with a status other than 0 if it failed. It runs through sh,
# in this file's folder. It gets JOBSAFETY_TICK, DATABASE_URL, the PG* variables, JDBC_URL,
# REDIS_URL, REDIS_HOST, REDIS_PORT and PROVIDER_URL, which stands in for any HTTP service.
command: python3 job.py "$JOBSAFETY_TICK"

# The tables and the starting rows. Give the job something to do.
schema: schema.sql

# The business result: a query, or a list of them. Leave out locks, logs, attempts and who did what.
observe: SELECT customer, day, cents FROM invoices

# Runs once after schema, such as your migrations. With it, schema may be left out.
# setup: python3 manage.py migrate

# More variables. Of your own environment the job gets only PATH, HOME and the locale.
# env:
#   STRIPE_API_BASE: $PROVIDER_URL

# Two values for JOBSAFETY_TICK. The default is the two days before today.
# ticks: [2026-03-01, 2026-03-02]

# For a lease that is kept in a row or compared with a clock: the real time to wait for it,
# or SQL that ends it at once.
# lease: 2s
# expire: UPDATE leases SET expires_at = now() - interval '1 second'

# If the job is meant to run at most once, so that a crash may lose a tick.
# accept: [lost]

# For one run of the command.
# timeout: 30s
`
