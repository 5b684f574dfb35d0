package check

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxScanned bounds how much of a statement goes into its name.
const maxScanned = 16 << 10

var (
	// sqlLiteral matches a comment, a string, a parameter or a number. A quoted name is matched so that it can be kept.
	sqlLiteral = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|"[^"]*"|\b[eE]'(?:[^'\\]|\\.|'')*(?:'|$)|'(?:[^']|'')*(?:'|$)|` +
		`\$\w*\$.*?\$\w*\$|\$\d+|-?\b\d+(?:\.\d+)?\b|(?i:\b(?:true|false)\b)`)
	// generatedName is a savepoint, a cursor or a partition with a number or a hash in its name.
	generatedName = regexp.MustCompile(`[0-9a-f]*\d[0-9a-f]*`)
	literalList   = regexp.MustCompile(`\?(?:::\w+)?(?: ?, ?\?(?:::\w+)?)+`)
	rowList       = regexp.MustCompile(`\(\?\)(?: ?, ?\(\?\))+`)

	sqlHandshake = regexp.MustCompile(`^(?:$|(?:begin|start transaction|set|reset|show|discard|deallocate|savepoint|listen|unlisten)\b|prepare \S+ ?(?:\(|as\b)|` +
		`select (?:\?|(?:pg_catalog\.)?(?:version|current_schema|current_database)\(\))$)`)
	sqlRead  = regexp.MustCompile(`^(?:\(|select\b.*\bfrom\b|with\b|table\b|values\b|fetch\b|rollback\b)`)
	sqlWrite = regexp.MustCompile(`\b(?:insert|update|delete|merge)\b`)
	sqlClock = regexp.MustCompile(`\b(?:now\(|current_timestamp|localtimestamp|(?:clock|statement|transaction)_timestamp)`)
	sqlWord  = regexp.MustCompile(`[\w$]+`)
)

func describeSQL(c Command) description {
	var d description
	var names []string
	for statement := range strings.SplitSeq(withoutLiterals(c.Text), ";") {
		if statement = strings.TrimSpace(statement); !sqlHandshake.MatchString(statement) && !slices.Contains(names, statement) {
			names = append(names, statement)
			d.writes = d.writes || !sqlRead.MatchString(statement) || sqlWrite.MatchString(statement)
		}
	}
	d.name, d.text = strings.Join(names, "; "), strings.TrimSuffix(oneLine(Shorten(c.Text, 2*maxText), maxText), ";")
	if len(c.Args) > 0 {
		d.text += " [" + joinShort(c.Args, ", ") + "]"
	}
	return d
}

// withoutLiterals is SQL in lower case on one line, with ? for each value or list of values.
func withoutLiterals(sql string) string {
	sql = sqlLiteral.ReplaceAllStringFunc(Shorten(sql, maxScanned), func(token string) string {
		switch {
		case token[0] == '"':
			return strings.Trim(token, `"`)
		case strings.HasPrefix(token, "--") || token[0] == '/':
			return " "
		}
		return "?"
	})
	sql = generatedName.ReplaceAllString(strings.ToLower(strings.Join(strings.Fields(sql), " ")), "#")
	return rowList.ReplaceAllString(literalList.ReplaceAllString(sql, "?"), "(?)")
}

// mentions reports whether the request's SQL has the table's name in it.
func (r Request) mentions(table string) bool {
	name := strings.ToLower(strings.Trim(table[strings.LastIndexByte(table, '.')+1:], `"`))
	return r.Server == Postgres && slices.Contains(sqlWord.FindAllString(strings.ToLower(r.Text), -1), name)
}

// comparesWithClock reports whether the request's SQL seems to compare something with PostgreSQL's clock.
func (r Request) comparesWithClock() bool {
	return r.Server == Postgres && sqlClock.MatchString(r.ID.Name) && strings.ContainsAny(strings.NewReplacer("<>", "", "->>", "", "->", "").Replace(r.ID.Name), "<>")
}

var firstTable = regexp.MustCompile(`(?i)\b(?:from|table)\s+([a-z_][\w.]*)(?:[\s;,]|$)`)

// SourceNames gives each query of observe a name of its own: the table that it reads, where that is plain to see.
func SourceNames(queries []Text) (names []string) {
	for i, query := range queries {
		name := "query " + strconv.Itoa(i+1)
		if match := firstTable.FindStringSubmatch(query.Value); match != nil && !slices.Contains(names, match[1]) {
			name = match[1]
		}
		names = append(names, name)
	}
	return names
}
