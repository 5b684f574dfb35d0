package servertest_test

import (
	"context"
	"sync"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestKeepAliveRestartsAKilledServer(t *testing.T) {
	servers := servertest.Private(t)
	ctx, stop := context.WithCancel(t.Context())
	var keeping sync.WaitGroup
	keeping.Go(func() { servers.KeepAlive(ctx, t.Output()) })
	defer keeping.Wait()
	defer stop()

	for _, server := range []*localserver.Process{servers.Redis, servers.Postgres} {
		killed := server.PID()
		if err := syscall.Kill(killed, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		servertest.Eventually(t, "a new process", func() bool { pid := server.PID(); return pid != 0 && pid != killed })
	}
	// Start only asks servers whose URLs are given.
	if _, err := localserver.Start(t.Context(), localserver.Options{DatabaseURL: servers.DatabaseURL, RedisURL: servers.RedisURL}); err != nil {
		t.Error(err)
	}
}
