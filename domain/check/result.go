package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ledger is the source of the rows that stand for calls to the provider. No table has such a name.
const ledger = "the provider"

// field is a column, or one value inside a column's JSON or a call's body.
type field struct {
	name, value string
	timestamp   bool // by its type
}

// row is a row of a query, or a call to the provider.
type row struct {
	source string
	fields []field
}

// rowsOf takes an observation apart into fields, so that each can be masked alone.
func rowsOf(o Observation) (rows []row) {
	for _, table := range o.Tables {
		for _, values := range table.Rows {
			r := row{source: table.Name}
			for i, column := range table.Columns {
				if column.Timestamp {
					r.fields = append(r.fields, field{column.Name, values[i], true})
				} else {
					r.fields = appendValue(r.fields, column.Name, values[i])
				}
			}
			rows = append(rows, r)
		}
	}
	for _, call := range o.Calls {
		rows = append(rows, row{ledger, fieldsOfCall(call)})
	}
	return rows
}

func fieldsOfCall(call Call) []field {
	path, query, _ := strings.Cut(call.Target, "?")
	fields := []field{{name: "method", value: call.Method}}
	for i, segment := range strings.Split(strings.TrimPrefix(path, "/"), "/") {
		fields = append(fields, field{name: "path." + strconv.Itoa(i+1), value: segment})
	}
	fields = appendForm(fields, query)
	switch isForm := strings.Contains(call.ContentType, "form-urlencoded") && !json.Valid([]byte(call.Body)); {
	case isForm && strings.Contains(call.Body, "="):
		return appendForm(fields, call.Body)
	case call.Body == "":
		return fields
	}
	return appendValue(fields, "body", call.Body)
}

func appendForm(fields []field, encoded string) []field {
	form, err := url.ParseQuery(encoded)
	if err != nil {
		return append(fields, field{name: "form", value: encoded})
	}
	for _, name := range slices.Sorted(maps.Keys(form)) {
		fields = appendValue(fields, name, strings.Join(form[name], ","))
	}
	return fields
}

// appendValue adds one field, or one for each value inside a JSON object or array.
func appendValue(fields []field, name, value string) []field {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch text := bytes.TrimSpace([]byte(value)); {
	case bytes.HasPrefix(text, []byte("{")) && json.Unmarshal(text, &members) == nil && len(members) > 0:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			fields = appendValue(fields, name+"."+key, jsonText(members[key]))
		}
	case bytes.HasPrefix(text, []byte("[")) && json.Unmarshal(text, &items) == nil && len(items) > 0:
		for _, item := range items {
			fields = appendValue(fields, name+"[]", jsonText(item))
		}
	default:
		fields = append(fields, field{name: name, value: value})
	}
	return fields
}

// jsonText is a JSON value without the quotes of a string.
func jsonText(raw json.RawMessage) string {
	var text string
	if len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &text) == nil {
		return text
	}
	return string(raw)
}

// fieldID names a field in every row of a source.
type fieldID struct{ source, name string }

// line is a masked row as text.
type line struct{ source, text string }

// result is a job's result as a multiset, ready to be compared.
type result map[line]entry

type entry struct {
	count  int
	fields []field
}

var plainValue = regexp.MustCompile(`^[^\s",=\x00-\x1f]+$`)

// render gives different fields different texts.
func render(source string, fields []field) string {
	var head string
	var parts []string
	for _, f := range fields {
		switch {
		case source == ledger && head == "":
			head = f.value + " "
		case source == ledger && strings.HasPrefix(f.name, "path.") && parts == nil:
			head += "/" + f.value
		case f.value == Null:
			parts = append(parts, f.name+"=NULL")
		case plainValue.MatchString(f.value) && f.value != "NULL":
			parts = append(parts, f.name+"="+f.value)
		default:
			parts = append(parts, fmt.Sprintf("%s=%q", f.name, f.value))
		}
	}
	return strings.TrimSpace(head + " " + strings.Join(parts, ", "))
}

func (r result) equal(other result) bool {
	return maps.EqualFunc(r, other, func(a, b entry) bool { return a.count == b.count })
}

// only is the part that comes from sources for which keep is true.
func (r result) only(keep func(source string) bool) result {
	part := maps.Clone(r)
	maps.DeleteFunc(part, func(l line, _ entry) bool { return !keep(l.source) })
	return part
}

func (r result) calls() result { return r.only(func(source string) bool { return source == ledger }) }

// sizes counts the rows of each source.
func (r result) sizes() map[string]int {
	sizes := map[string]int{}
	for l, e := range r {
		sizes[l.source] += e.count
	}
	return sizes
}

// differing lists the lines that two results hold a different number of times.
func (r result) differing(other result) (lines []line) {
	for l, e := range r {
		if other[l].count != e.count {
			lines = append(lines, l)
		}
	}
	for l := range other {
		if r[l].count == 0 {
			lines = append(lines, l)
		}
	}
	slices.SortFunc(lines, func(a, b line) int { return strings.Compare(a.source+"\x00"+a.text, b.source+"\x00"+b.text) })
	return lines
}

// sourcesOf lists the sources of sorted lines, each once.
func sourcesOf(lines []line) (sources []string) {
	for _, l := range lines {
		sources = append(sources, l.source)
	}
	return slices.Compact(sources)
}

// maxShown bounds the rows that one sentence lists.
const maxShown = 4

// describe says how often the result has each of the lines.
func (r result) describe(lines []line) string {
	var parts []string
	for _, source := range sourcesOf(lines) {
		var rows []string
		for _, l := range lines {
			if n := r[l].count; l.source == source && n > 0 {
				rows = append(rows, "("+Shorten(l.text, 200)+") "+times(n))
			}
		}
		switch {
		case rows == nil && source == ledger:
			rows = []string{"no such call"}
		case rows == nil:
			rows = []string{"no such row"}
		case len(rows) > maxShown:
			rows = append(rows[:maxShown], fmt.Sprintf("and %d more", len(rows)-maxShown))
		}
		parts = append(parts, source+": "+strings.Join(rows, ", "))
	}
	return strings.Join(parts, "; ")
}

func times(n int) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return fmt.Sprintf("%d times", n)
}
