package engine

import (
	"regexp"
	"strings"
)

// MaxErrorText bounds the bytes of an error that are stored or logged.
const MaxErrorText = 4096

const (
	hidden  = "xxxxx"
	clipped = " [clipped]"
)

var (
	userinfo = regexp.MustCompile(`://[^\s"/?#]*@`)
	// A password with a slash or the like that nobody escaped. A port has only digits.
	unescaped = regexp.MustCompile(`://[^\s"/?#:\[]*:(?:\d*[^\s"/?#\d]|[/?#])[^\s"]*@`)
	// The address of a database or a queue has no @ in its path, so all up to the last one is a login.
	login = regexp.MustCompile(`(?i)\b((?:postgres|postgresql|mysql|rediss?|amqps?|mongodb(?:\+srv)?|nats|smtps?|sqlserver)://)[^\s"]*@`)
	// Nobody can tell where the secret is in a URL that net/url refuses, and its error quotes a part again.
	unparsed = regexp.MustCompile(`\bparse "[^"\s]*://(?:[^"\\]|\\.)*"(: invalid [\w ]+ )?(?:"(?:[^"\\]|\\.)*")?`)
	// Named values are found even after a bare path, or after a space or a quote in the query.
	values = regexp.MustCompile(`([?&])([\w.%\[\]&-]+=[^\s"]*)`)
	query  = regexp.MustCompile(`(://[^\s"?#]*[?#])([^\s"]+)`)
	path   = regexp.MustCompile(`(\w*://[^\s"/?#]+)(/[^\s"?#]*)`)
	// In a store of files the path is only a name.
	fileStore = regexp.MustCompile(`^(?:s3a?|gs|hdfs|s?ftp|file)://`)
	// Chat and monitoring services put their token in the path. Only a segment that is short, or made of words and dates, cannot be one.
	harmless = regexp.MustCompile(`^(?:.{0,11}|(?:(?:[a-z]{1,14}|\d{4}-\d\d(?:-\d\d)?)(?:[-_.]|$))+)$`)
)

// punctuation belongs to the sentence around a URL.
const punctuation = ":,.;)'>"

// Redact makes an error's text fit to store and to log. It hides the user, the password, the query values and
// any token in the path of every URL, and clips the rest to [MaxErrorText] bytes of valid UTF-8.
func Redact(text string) string {
	const searched = 4 * MaxErrorText
	suffix := ""
	if len(text) > searched {
		text, suffix = text[:searched], clipped
		// A URL that was cut before its @ would keep its password.
		if at := strings.LastIndex(text, "://"); at >= 0 && !strings.ContainsAny(text[at:], " \n\"") {
			text = text[:at]
		}
	}
	text = strings.ReplaceAll(text, `\/`, "/") // as JSON may have it
	text = unparsed.ReplaceAllStringFunc(text, func(match string) string {
		return strings.TrimSpace(`parse "` + hidden + `"` + unparsed.FindStringSubmatch(match)[1])
	})
	// An @ may end a password or be part of a query's value. What either reading takes for a secret is hidden.
	text = hideQueries(values, text)
	text = login.ReplaceAllString(text, "${1}"+hidden+"@")
	text = unescaped.ReplaceAllString(text, "://"+hidden+"@")
	text = userinfo.ReplaceAllString(text, "://"+hidden+"@")
	text = hideQueries(query, text)
	text = path.ReplaceAllStringFunc(text, func(match string) string {
		if fileStore.MatchString(match) {
			return match
		}
		parts := path.FindStringSubmatch(match)
		return parts[1] + hideTokens(parts[2])
	})
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD") + suffix
	if len(text) > MaxErrorText {
		text = strings.ToValidUTF8(text[:MaxErrorText-len(clipped)], "") + clipped
	}
	return text
}

func hideQueries(pattern *regexp.Regexp, text string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		parts := pattern.FindStringSubmatch(match)
		return parts[1] + hideValues(parts[2])
	})
}

func hideTokens(path string) string {
	bare := strings.TrimRight(path, punctuation)
	segments := strings.Split(bare, "/")
	for i, segment := range segments {
		if !harmless.MatchString(segment) {
			segments[i] = hidden
		}
	}
	return strings.Join(segments, "/") + path[len(bare):]
}

// hideValues keeps a query's names, and shows where there was an @.
func hideValues(query string) string {
	bare := strings.TrimRight(query, punctuation)
	pairs := strings.Split(bare, "&")
	for i, pair := range pairs {
		pairs[i] = hidden
		if name, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" { // else it may be a token in base64
			pairs[i], pair = name+"="+hidden, value
		}
		if strings.Contains(pair, "@") {
			pairs[i] += "@" + hidden
		}
	}
	return strings.Join(pairs, "&") + query[len(bare):]
}
