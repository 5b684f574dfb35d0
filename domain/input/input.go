// Package input reads what people type, and says what is wrong with it. It is not API.
package input

import (
	"fmt"
	"strconv"
	"strings"
)

// Error is a mistake in what a person typed. Its text says what would be valid.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf formats an Error.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// maxQuoted bounds how much of a bad value is repeated in an error.
const maxQuoted = 60

// Quote makes a person's text safe to repeat in a message: short, and with control characters escaped.
func Quote(text string) string {
	if runes := []rune(text); len(runes) > maxQuoted {
		text = string(runes[:maxQuoted]) + "…"
	}
	return strconv.Quote(text)
}

// QuotePath is Quote for a path. It keeps the end, which has the file's name.
func QuotePath(path string) string {
	if runes := []rune(path); len(runes) > maxQuoted {
		path = "…" + string(runes[len(runes)-maxQuoted:])
	}
	return strconv.Quote(path)
}

var separators = strings.NewReplacer("_", "-", " ", "-")

// Fold makes "lease-overrun", "Lease Overrun" and "LEASE_OVERRUN" one name.
func Fold(name string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(name))) }

// Choose finds text among the valid names of a kind of thing, however it is spelled.
func Choose[T ~string](kind, text string, valid []T) (T, error) {
	for _, name := range valid {
		if Fold(string(name)) == Fold(text) {
			return name, nil
		}
	}
	return "", Errorf("unknown %s %s; valid: %s", kind, Quote(text), Join(valid, ", "))
}

// Join is [strings.Join] for named strings.
func Join[T ~string](names []T, separator string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, separator)
}

// ParseNumber reads a whole number within bounds.
func ParseNumber(what, text string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < least || n > most {
		return 0, Errorf("%s must be a whole number from %d to %d, not %s", what, least, most, Quote(text))
	}
	return n, nil
}
