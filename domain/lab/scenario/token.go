package scenario

import (
	"strconv"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/input"
)

// MaxFirstToken leaves room for a run's later tokens below 2^53, past which
// many JSON readers round. The engine itself counts to 2^63-1.
const MaxFirstToken = 9_000_000_000_000_000

// ParseFirstToken reads a replacement for a scenario's first token. Empty text gives 0, which keeps it.
func ParseFirstToken(text string) (engine.Token, error) {
	if text == "" {
		return 0, nil
	}
	n, err := input.ParseNumber("the first token", text, 1, MaxFirstToken)
	return engine.Token(n), err
}

// None stands for a row or key that does not exist.
const None = "none"

// TokenText is a token, or None.
func TokenText(token engine.Token) string {
	if token == 0 {
		return None
	}
	return strconv.FormatInt(int64(token), 10)
}
