package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/jobsafety/jobsafety/domain/input"
)

// Limits on a scenario file.
const (
	MaxFileSize = 16 << 10
	maxDepth    = 4
	maxName     = 64
)

// LineError is a mistake at a line of a scenario file. It wraps an [input.Error].
type LineError struct {
	File    string
	Line    int // from 1
	Problem string
}

func (e LineError) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Problem) }

func (e LineError) Unwrap() error { return input.Error(e.Error()) }

// reader takes typed values out of YAML nodes. It keeps the first mistake, with its line.
type reader struct {
	file  string
	lines []string
	err   error
}

func (r *reader) check(at *yaml.Node, err error) {
	if r.err == nil && err != nil {
		r.err = LineError{r.file, at.Line, err.Error()}
	}
}

func (r *reader) failf(at *yaml.Node, format string, args ...any) {
	r.check(at, fmt.Errorf(format, args...))
}

// document returns the file's one YAML document, or nil.
func (r *reader) document(data []byte) *yaml.Node {
	if len(data) > MaxFileSize {
		r.err = input.Errorf("%s: a scenario file may have %d KiB; this one is larger", r.file, MaxFileSize>>10)
		return nil
	}
	if utf8.Valid(data) { // a file copied from a web page has no-break spaces, and has always been read
		data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" "))
	}
	r.lines = strings.Split(string(data), "\n")
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		r.err = r.syntaxError(err)
		return nil
	}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return d.Content[0].Tag == "!!null" })
	switch len(documents) {
	case 0:
		r.err = input.Errorf("%s: the file is empty; a scenario needs workers and moves", r.file)
	case 1:
		r.checkShape(documents[0].Content[0], 1)
	default:
		r.failf(&documents[1], "a second YAML document begins here; a file holds one scenario")
	}
	if r.err != nil {
		return nil
	}
	return documents[0].Content[0]
}

// syntaxError is the parser's complaint, with the line where it stopped. Quoting that line shows what is invisible in it.
func (r *reader) syntaxError(err error) error {
	problem, line := err.Error(), 0
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		if problem, line = e.Message, e.Mark.Line; e.ContextMsg != "" && e.ContextMark.Line != line {
			problem += fmt.Sprintf(", %s that begins on line %d", e.ContextMsg, e.ContextMark.Line)
			if strings.TrimSpace(r.line(line)) == "" { // it read to the end of the file
				line = e.ContextMark.Line
			}
		}
	}
	problem = "not valid YAML (" + strings.Trim(strconv.Quote(problem), `"`) + ")"
	if line == 0 { // the bytes could not be read as text
		return input.Errorf("%s: %s; save the file as plain UTF-8 text", r.file, problem)
	}
	if text := r.line(line); text != "" {
		problem += " in " + input.Quote(text)
	}
	return LineError{r.file, line, problem + `; write plain YAML, indent with ordinary spaces, and put quotes around text that holds ": " or " #"`}
}

// line is the text of a line, counted from 1, or "" if there is none.
func (r *reader) line(number int) string {
	if number < 1 || number > len(r.lines) {
		return ""
	}
	return strings.TrimSuffix(r.lines[number-1], "\r")
}

// checkShape refuses aliases before anything follows one, so a small file stays small.
func (r *reader) checkShape(node *yaml.Node, depth int) {
	switch {
	case node.Kind == yaml.AliasNode:
		r.failf(node, "aliases are not allowed; write the value out")
	case depth > maxDepth:
		r.failf(node, "nested more than %d levels deep; a worker's settings are the deepest level", maxDepth)
	default:
		for _, child := range node.Content {
			r.checkShape(child, depth+1)
		}
	}
}

// pairs calls each for every key and value of a mapping.
func (r *reader) pairs(node *yaml.Node, what string, each func(key, value *yaml.Node)) {
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		r.failf(node, "%s must be written as lines of `name: value`", what)
		return
	}
	seen := map[string]int{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if line, repeated := seen[input.Fold(key.Value)]; repeated {
			r.failf(key, "%s is already given on line %d", input.Quote(key.Value), line)
		}
		seen[input.Fold(key.Value)] = key.Line
		each(key, node.Content[i+1])
	}
}

// fields returns a mapping's values under their canonical keys.
func (r *reader) fields(node *yaml.Node, what string, valid ...string) map[string]*yaml.Node {
	found := map[string]*yaml.Node{}
	r.pairs(node, what, func(key, value *yaml.Node) {
		name, err := input.Choose("setting", key.Value, valid)
		r.check(key, err)
		if value.Tag != "!!null" {
			found[name] = value
		}
	})
	return found
}

// value parses a scalar, or returns fallback if there is no node.
func value[T any](r *reader, node *yaml.Node, fallback T, parse func(string) (T, error)) T {
	if node == nil {
		return fallback
	}
	if node.Kind != yaml.ScalarNode {
		r.failf(node, "expected a single value here, not a list or a mapping")
		return fallback
	}
	parsed, err := parse(strings.Join(strings.Fields(node.Value), " "))
	r.check(node, err)
	return parsed
}

// number reads a setting that counts from 1, and is 1 by default.
func (r *reader) number(node *yaml.Node, what string, most int64) int64 {
	return value(r, node, 1, func(text string) (int64, error) { return input.ParseNumber(what, text, 1, most) })
}

func (r *reader) name(node *yaml.Node, what, fallback string) string {
	return value(r, node, fallback, func(text string) (string, error) { return parseName(what, text) })
}

func (r *reader) text(node *yaml.Node, what, fallback string, limit int) string {
	return value(r, node, fallback, func(text string) (string, error) { return text, checkText(what, text, limit) })
}

func choice[T ~string](r *reader, node *yaml.Node, kind string, fallback T, valid ...T) T {
	return value(r, node, fallback, func(text string) (T, error) { return input.Choose(kind, text, valid) })
}

// checkText keeps out what would drive a terminal or reorder a line.
func checkText(what, text string, limit int) error {
	if utf8.RuneCountInString(text) > limit {
		return input.Errorf("%s may have %d characters", what, limit)
	}
	for _, c := range text {
		if unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) || c == 0xFFFE || c == 0xFFFF {
			return input.Errorf("%s holds the control character %U; remove it", what, c)
		}
	}
	return nil
}

var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN _.:/@+-]*$`)

func parseName(what, text string) (string, error) {
	if !namePattern.MatchString(text) || utf8.RuneCountInString(text) > maxName {
		return "", input.Errorf("%s is up to %d letters, digits and _ . : / @ + -, not %s", what, maxName, input.Quote(text))
	}
	return text, nil
}
