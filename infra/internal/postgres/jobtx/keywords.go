package jobtx

import "strings"

// maxIdentifier is how many bytes of a name PostgreSQL keeps.
const maxIdentifier = 63

// controlsTransaction reports whether a statement begins or ends a transaction, or
// resets the settings that bound it. Savepoints stay inside it, so they pass.
func controlsTransaction(sql string) bool {
	first, rest := nextWord(sql)
	switch first {
	case "BEGIN", "START", "COMMIT", "END", "ABORT":
		return true
	case "PREPARE":
		second, _ := nextWord(rest)
		return second == "TRANSACTION"
	case "RESET":
		second, _ := nextWord(rest)
		return second == "ALL"
	case "ROLLBACK":
		second, rest := nextWord(rest)
		if second == "WORK" || second == "TRANSACTION" {
			second, _ = nextWord(rest)
		}
		return second != "TO"
	}
	return false
}

// nextWord returns the next keyword or unquoted name in upper case.
func nextWord(sql string) (word, rest string) {
	word, rest = cutWord(skipBlanks(sql))
	return strings.ToUpper(word), rest
}

// nextIdentifier returns the next name as PostgreSQL stores it, or "" if there is none.
func nextIdentifier(sql string) (name, rest string) {
	if rest = skipBlanks(sql); !strings.HasPrefix(rest, `"`) {
		name, rest = cutWord(rest)
		name = strings.Map(lowerASCII, name)
	} else {
		var parts []string // a doubled quote stands for one
		for strings.HasPrefix(rest, `"`) {
			name, rest, _ = strings.Cut(rest[1:], `"`)
			parts = append(parts, name)
		}
		name = strings.Join(parts, `"`)
	}
	return strings.ToValidUTF8(name[:min(len(name), maxIdentifier)], ""), rest
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func cutWord(sql string) (word, rest string) {
	rest = strings.TrimLeftFunc(sql, func(r rune) bool {
		r = lowerASCII(r)
		return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '_' || r == '$' || r >= 0x80
	})
	return sql[:len(sql)-len(rest)], rest
}

// skipBlanks skips blanks, semicolons and comments.
func skipBlanks(sql string) string {
	for depth := 0; sql != ""; {
		switch {
		case strings.HasPrefix(sql, "/*"): // PostgreSQL's block comments nest
			depth, sql = depth+1, sql[2:]
		case depth > 0 && strings.HasPrefix(sql, "*/"):
			depth, sql = depth-1, sql[2:]
		case depth > 0 || sql[0] == ';' || sql[0] <= ' ':
			sql = sql[1:]
		case strings.HasPrefix(sql, "--"):
			sql = strings.TrimLeftFunc(sql, func(r rune) bool { return r != '\n' && r != '\r' })
		default:
			return sql
		}
	}
	return ""
}
