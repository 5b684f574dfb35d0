package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

var (
	secretPart = regexp.MustCompile(`(:|password=).+`)
	endsInPort = regexp.MustCompile(`:\d+$`)
)

// usageError keeps the parser from quoting a stray word after a secret flag: it may be the rest of a password.
func usageError(err error) error {
	failure, ok := errors.AsType[*kong.ParseError](err)
	if !ok || failure.Context.Error == nil {
		return err
	}
	last := failure.Context.Path[len(failure.Context.Path)-1]
	if rest := last.Remainder(); last.Flag != nil && last.Flag.Tag.Has("secret") && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		return errors.New("unexpected argument after --" + last.Flag.Name + "; put a value with spaces in quotes")
	}
	return err
}

// withoutSecrets hides what a message repeats of a credential or a URL that was given in the wrong place.
func withoutSecrets(message string, args []string) string {
	flag := "" // the last one seen
	for _, arg := range args {
		if strings.HasPrefix(arg, "--") {
			flag, arg, _ = strings.Cut(arg, "=")
		}
		if hidden := secretPart.ReplaceAllString(arg, "$1***"); hidden != arg && (flag != "--listen" || !endsInPort.MatchString(arg)) {
			message = strings.NewReplacer(strconv.Quote(arg), strconv.Quote(hidden), arg, hidden).Replace(message)
		}
	}
	return message
}
