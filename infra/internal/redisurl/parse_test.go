package redisurl

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// describe makes no client, so nothing here is dialled.
func describe(a Address) string {
	var text string
	var secure *tls.Config
	switch a.mode {
	case sentinel:
		o := a.failover
		secure = o.TLSConfig
		text = fmt.Sprintf("%v %s:%s → %s %s:%s db %d", a.hosts, o.SentinelUsername, o.SentinelPassword, o.MasterName, o.Username, o.Password, o.DB)
	case cluster:
		secure = a.cluster.TLSConfig
		text = fmt.Sprintf("%v %s:%s", a.hosts, a.cluster.Username, a.cluster.Password)
	default:
		secure = a.single.TLSConfig
		text = fmt.Sprintf("%s %s:%s db %d", a.single.Addr, a.single.Username, a.single.Password, a.single.DB)
	}
	if secure != nil {
		text += fmt.Sprintf(" TLS %q", secure.ServerName)
	}
	return text
}

func TestForms(t *testing.T) {
	for url, want := range map[string]string{
		"redis://a": "a:6379 : db 0",
		"REDIS://u:p%2F@q,r@a:1/2?dial_timeout=1s":                                    "a:1 u:p/@q,r db 2",
		"rediss://:p@[::1]":                                                           `[::1]:6379 :p db 0 TLS ""`,
		"unix://:p@/run/redis@1.sock?db=3":                                            "/run/redis@1.sock :p db 3",
		"redis+sentinel://a,b:1,[::1],[::2]:2/main":                                   "[a:26379 b:1 [::1]:26379 [::2]:2] : → main : db 0",
		"rediss+sentinel://u:p@a/main/4?sentinel_username=su&sentinel_password=s%26p": `[a:26379] su:s&p → main u:p db 4 TLS ""`,
		"redis+cluster://u:p@a,[fe80::1%25eth0]:7000/0?max_redirects=5":               "[a:6379 [fe80::1%eth0]:7000] u:p",
		"rediss+cluster://a?tls_server_name=b":                                        `[a:6379] : TLS "b"`,
	} {
		if a, err := Parse(url); err != nil {
			t.Errorf("%s: %v", url, err)
		} else if got := describe(a); got != want {
			t.Errorf("%s:\n got %s\nwant %s", url, got, want)
		}
	}
}

func TestErrorsNameTheCauseAndNoPassword(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty.pem")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for url, cause := range map[string]string{
		"s3cret":                             "must begin with",
		"redis-sentinel://:s3cret@a/main":    "must begin with",
		"unix://:s3cret@/%zz":                "unix://",
		"redis://:s3cret/x@a":                "percent-encode",
		"redis://s3cret:1#x@a":               "percent-encode",
		"redis://:s3cret%@a":                 "percent-encode",
		"redis://u:s3cret":                   "host 1 is not name:port",
		"redis://:s3cret@a,b":                "several hosts need redis+sentinel://",
		"redis://:s3cret@a/main":             "invalid database number",
		"redis://:s3cret@a?dial_timeout=x":   "dial_timeout",
		"redis://a?sentinel_password=s3cret": "sentinel_password",
		"redis://a?pool_size=1":              `"pool_size"`,
		"rediss://a?skip_verify=true":        `"skip_verify"`,
		"redis://a?tls_server_name=b":        "begins with rediss",

		"redis+sentinel://:s3cret@a":                         "master's name is missing; the form is redis+sentinel://",
		"redis+sentinel://a/main/1/2":                        "invalid URL path",
		"redis+sentinel://a/main?password=s3cret":            `"password"`,
		"redis+sentinel://a/main?route_randomly=1":           `"route_randomly"`,
		"redis+sentinel://a/main?sentinel_password=x&s3cret": "%26",
		"redis+cluster://":                                   "host 1 is not",
		"redis+cluster://a,,b":                               "host 2 is not",
		"redis+cluster://a,b:x":                              "host 2 is not",
		"redis+cluster://a,::1":                              "IPv6",
		"redis+cluster://a/1":                                "database 0 only",
		"redis+cluster://a?read_only=true":                   `"read_only"`,

		"rediss://:s3cret@a?tls_ca_cert_file=" + empty + ".gone":       "no such file",
		"rediss://:s3cret@a?tls_ca_cert_file=" + empty:                 "has no certificate",
		"rediss://:s3cret@a?tls_cert_file=" + empty:                    "need each other",
		"rediss://a?tls_cert_file=" + empty + "&tls_key_file=" + empty: "PEM",
	} {
		if _, err := Parse(url); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want an error with %q and no password", url, err, cause)
		}
	}
}

// A password that is misread could end up in an error, or in the address that a later error shows.
func TestAPasswordThatIsNotEscapedIsRefusedOrStaysAPassword(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringMatching(`([@/?#%&=:,; \[\]1]|s3cret){1,6}`).Draw(t, "password")
		form := rapid.SampledFrom([]string{"redis://u:%s@a", "rediss+cluster://:%s@a,b", "redis+sentinel://:%s@a/main"}).Draw(t, "form")
		a, err := Parse(fmt.Sprintf(form, password))
		switch {
		case err != nil && strings.Contains(err.Error(), "s3cret"):
			t.Fatalf("the error shows it: %v", err)
		case err == nil && !strings.HasPrefix(a.hosts[0], "a:"):
			t.Fatalf("the host is %s", a.hosts[0])
		}
	})
}
