package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	secretFlags = []string{"--viewer", "--operator", "--database-url", "--redis-url"}
	endsInPort  = regexp.MustCompile(`:\d+$`)
)

// withoutSecrets hides what an error would repeat of a credential or a URL in the wrong place.
func withoutSecrets(message string, args []string) string {
	flag := "" // the last one seen
	for _, arg := range args {
		if strings.HasPrefix(arg, "--") {
			flag, arg, _ = strings.Cut(arg, "=")
		}
		if slices.Contains(secretFlags, flag) && arg != "" && strings.HasPrefix(message, "unexpected argument "+arg) {
			return "unexpected argument after " + flag + "; put a value with spaces in quotes"
		}
		if name, secret, _ := strings.Cut(arg, ":"); secret != "" && (flag != "--listen" || !endsInPort.MatchString(arg)) {
			message = strings.NewReplacer(strconv.Quote(arg), strconv.Quote(name+":***"), arg, name+":***").Replace(message)
		}
	}
	return message
}
