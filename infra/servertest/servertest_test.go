package servertest_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

// CI sets the two variables, so that a run on 15 and 7 cannot quietly use 18 and 8.
func TestVersions(t *testing.T) {
	shared := servertest.Shared(t)
	servers, err := backend.Open(t.Context(), shared.DatabaseURL, shared.RedisURL)
	if err != nil {
		t.Fatal(err)
	}
	defer servers.Close()
	servertest.Eventually(t, "both versions", func() bool { return servers.Health(t.Context()).Err() == nil })
	for i, expected := range []struct {
		variable string
		oldest   int
	}{{"JOBSAFETY_TEST_POSTGRES_MAJOR", 15}, {"JOBSAFETY_TEST_REDIS_MAJOR", 7}} {
		major, _, _ := strings.Cut(servers.Health(t.Context())[i].Version, ".")
		if n, err := strconv.Atoi(major); err != nil || n < expected.oldest {
			t.Errorf("got major version %q, want %d or later", major, expected.oldest)
		}
		if want := os.Getenv(expected.variable); want != "" && major != want {
			t.Errorf("%s is %s, but the server's major version is %s", expected.variable, want, major)
		}
	}
}

func TestSharedServersOutliveTheTestThatStartedThem(t *testing.T) {
	var pid int
	t.Run("first", func(t *testing.T) { pid = servertest.Shared(t).Postgres.PID() })
	if again := servertest.Shared(t).Postgres.PID(); pid == 0 || again != pid {
		t.Errorf("PostgreSQL was process %d and is now %d", pid, again)
	}
}

func TestPrivateServersAreSeparateAndEndWithTheTest(t *testing.T) {
	t.Setenv("JOBSAFETY_DATABASE_URL", "must not be read")
	t.Setenv("JOBSAFETY_REDIS_URL", "must not be read")
	shared := servertest.Shared(t)
	var redisPID func() int
	t.Run("user", func(t *testing.T) {
		private := servertest.Private(t)
		redisPID = private.Redis.PID
		if private.DatabaseURL == shared.DatabaseURL || private.RedisURL == shared.RedisURL {
			t.Error("private servers have the shared servers' address")
		}
	})
	if redisPID != nil && redisPID() != 0 {
		t.Error("a private Redis outlived its test")
	}
}

func TestEventuallyPollsUntilTheConditionHolds(t *testing.T) {
	calls := 0
	servertest.Eventually(t, "the third call", func() bool { calls++; return calls == 3 })
	if calls != 3 {
		t.Errorf("the condition was asked %d times, want 3", calls)
	}
}
