package lab

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// InputError is a mistake in what a person typed. Its text says what would be valid.
type InputError string

func (e InputError) Error() string { return string(e) }

func inputErrorf(format string, args ...any) error { return InputError(fmt.Sprintf(format, args...)) }

// maxQuoted bounds how much of a bad value is repeated in an error.
const maxQuoted = 60

// Quote makes a person's text safe to repeat in a message: short, and with control characters escaped.
func Quote(text string) string {
	if runes := []rune(text); len(runes) > maxQuoted {
		text = string(runes[:maxQuoted]) + "…"
	}
	return strconv.Quote(text)
}

var separators = strings.NewReplacer("_", "-", " ", "-")

// fold makes "lease-overrun", "Lease Overrun" and "LEASE_OVERRUN" one name.
func fold(name string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(name))) }

// Choose finds text among the valid names of a kind of thing, however it is spelled.
func Choose[T ~string](kind, text string, valid []T) (T, error) {
	for _, name := range valid {
		if fold(string(name)) == fold(text) {
			return name, nil
		}
	}
	return "", inputErrorf("unknown %s %s; valid: %s", kind, Quote(text), join(valid, ", "))
}

func join[T ~string](names []T, separator string) string {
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
		return 0, inputErrorf("%s must be a whole number from %d to %d, not %s", what, least, most, Quote(text))
	}
	return n, nil
}

// MaxFirstToken leaves room for a run's later tokens below 2^53, past which
// many JSON readers round. The engine itself counts to 2^63-1.
const MaxFirstToken = 9_000_000_000_000_000

// ParseFirstToken reads a replacement for a scenario's first token. Empty text gives 0, which keeps it.
func ParseFirstToken(text string) (engine.Token, error) {
	if text == "" {
		return 0, nil
	}
	n, err := ParseNumber("the first token", text, 1, MaxFirstToken)
	return engine.Token(n), err
}
