package servertest_test

import (
	"os"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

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
