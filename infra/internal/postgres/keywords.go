package postgres

import (
	"strings"
	"unicode"
)

// controlsTransaction reports whether a statement begins or ends a transaction.
// Savepoints stay inside it, so they pass.
func controlsTransaction(sql string) bool {
	first, rest := nextWord(sql)
	switch first {
	case "BEGIN", "START", "COMMIT", "END", "ABORT":
		return true
	case "PREPARE":
		second, _ := nextWord(rest)
		return second == "TRANSACTION"
	case "ROLLBACK":
		second, rest := nextWord(rest)
		if second == "WORK" || second == "TRANSACTION" {
			second, _ = nextWord(rest)
		}
		return second != "TO"
	}
	return false
}

// nextWord skips blanks, semicolons and comments, and returns the word that follows in upper case.
func nextWord(sql string) (word, rest string) {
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
			rest = strings.TrimLeftFunc(sql, unicode.IsLetter)
			return strings.ToUpper(sql[:len(sql)-len(rest)]), rest
		}
	}
	return "", ""
}
