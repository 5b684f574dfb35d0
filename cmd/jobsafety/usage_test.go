package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestHelpAndVersion(t *testing.T) {
	t.Setenv("JOBSAFETY_OPERATOR", "otto:s3cret")
	jobsafety(t, "--help").expect(0, "serve", "run <scenario>", "diff <scenario>", "migrate", "version")
	jobsafety(t, "run", "--help").expect(0, "--first-token", "$JOBSAFETY_REDIS_URL")
	jobsafety(t, "serve", "-h").expect(0, "127.0.0.1:8080").expectNoSecret()
	if r := jobsafety(t, "version").expect(0); !regexp.MustCompile(`^jobsafety \S+\n$`).MatchString(r.stdout) {
		t.Errorf("the version is %q", r.stdout)
	}
}

func TestBadUsageIsNamedBeforeAnyServerStarts(t *testing.T) {
	for line, cause := range map[string]string{
		"":                                    `"serve"`,
		"serv":                                `did you mean "serve"`,
		"run":                                 "<scenario>",
		"run lease-overrn":                    "valid: CROSS_JOB_COLLISION, LEASE_OVERRUN",
		"run lease-overrun again":             "unexpected argument again",
		"run lease-overrun --jsn":             `did you mean "--json"`,
		"run lease-overrun --mode risky":      "valid: SAFE, UNSAFE",
		"run lease-overrun --first-token 0":   "from 1 to",
		"run lease-overrun --first-token=-1":  "from 1 to",
		"run lease-overrun --first-token 4.5": `"4.5"`,
		"serve --listen localhost":            "HOST:PORT",
		"serve --listen 127.0.0.1:99999":      `"127.0.0.1:99999" is not HOST:PORT`,
		"serve --listen=0 --operator=":        "--operator is empty",
		"serve --viewer vera":                 "--viewer: write name:password",
		"serve --viewer a:x --operator a:y":   "one name is given twice",
		"serve --allowed-hosts a/b":           "is not a host name",
		"migrate --from 7":                    "--from needs --print",
		"migrate --print --from 3":            "no schema version 3",
		"migrate --profile prod":              "--database-url",
	} {
		if r := jobsafety(t, strings.Fields(line)...).expectFailure(cause); strings.Contains(r.stderr, "Starting") {
			t.Errorf("%q started a server before it failed", line)
		}
	}
}

func TestErrorsRepeatNoSecret(t *testing.T) {
	useSharedServers(t)
	nowhere := t.TempDir()
	for _, line := range []string{
		"serve --operator s3cret",
		"serve --operator :s3cret",
		"serve --operator otto s3cret",
		"serve --operator otto:two s3cret",
		"serve --operator=otto:two s3cret",
		"serve --operator -otto:s3cret",
		"serve --operater otto:s3cret",
		"serve --viewer vera:one otto:s3cret",
		"serve otto:s3cret",
		`serve --workshop=otto:"s3cret`,
		"serve --profile otto:s3cret",
		"serve --listen otto:s3cret",
		"serve --database-url user=otto password=s3cret",
		"run --database-url user=otto password=s3cret",
		"migrate postgres://otto:s3cret@localhost/db",
		"run postgres://otto:s3cret@localhost/db",
	} {
		jobsafety(t, strings.Fields(line)...).expectFailure().expectNoSecret()
	}

	// By variable, which withoutSecrets cannot help with.
	for variable, urls := range map[string][]string{
		"JOBSAFETY_DATABASE_URL": {"postgres://otto:s3cret@/db?host=" + nowhere, "postgres://otto:s3cret@%/", "password='s3cret"},
		"JOBSAFETY_REDIS_URL":    {"unix://:s3cret@" + nowhere + "/socket", "redis://:s3cret@%/", "s3cret://"},
	} {
		flag := "--" + strings.ToLower(strings.Split(variable, "_")[1]) + "-url"
		for _, url := range urls {
			useSharedServers(t)
			t.Setenv(variable, url)
			jobsafety(t, "run", "lease-overrun").expectFailure(flag).expectNoSecret()
			jobsafety(t, "serve", anyPort).expectFailure(flag).expectNoSecret()
			if flag == "--database-url" {
				jobsafety(t, "migrate").expectFailure().expectNoSecret()
			}
		}
	}
}
