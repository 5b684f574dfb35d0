package redislease_test

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestScriptsRunOnRedisCluster(t *testing.T) {
	t.Parallel()
	ctx, options := t.Context(), startCluster(t)
	for kind, client := range map[string]redis.UniversalClient{
		"a cluster client": redis.NewClusterClient(options.Cluster()), "a client that takes it for one server": redis.NewClient(options.Simple()),
	} {
		defer client.Close()
		et.WantText(t, client.Eval(ctx, "return 1", []string{"a", "b"}).Err(), "CROSSSLOT")

		leases := redislease.Leases{Client: client, Prefix: "jobsafety"}
		for _, name := range []string{"summary:tenant-a", "", "}", "{}", "a{b}c", "}{"} {
			leader := engine.Lease{Kind: engine.LeaderLease, Name: name, Owner: engine.RandomOwner(), TTL: time.Minute}
			resource := leader
			resource.Kind = engine.ResourceLease

			_, acquired := leases.Acquire(ctx, leader, resource)
			_, raised := leases.Raise(ctx, resource, 41)
			if err := errors.Join(acquired, raised, leases.Renew(ctx, resource), leases.Renew(ctx, leader), leases.Release(ctx, resource, leader)); err != nil {
				t.Errorf("%s, name %q: %v", kind, name, err)
			}
			et.WantError(t, leases.Renew(ctx, leader), engine.ErrLeaseLost)
			et.WantError(t, leases.Renew(ctx, resource), engine.ErrLeaseLost)
		}
	}
}

// startCluster runs the shared server's program as a cluster of one node that owns every slot.
func startCluster(t *testing.T) *redis.UniversalOptions {
	ctx := t.Context()
	program := et.New(t).Redis.InfoMap(ctx, "server").Item("Server", "executable")
	ports, password := freePorts(t), rand.Text()

	server := exec.CommandContext(ctx, program, "-")
	server.Stdin = strings.NewReader(strings.Join([]string{
		"bind 127.0.0.1", "port " + ports[0], "requirepass " + password, `save ""`, "loglevel warning",
		"cluster-enabled yes", "cluster-port " + ports[1], "cluster-announce-ip 127.0.0.1",
	}, "\n"))
	server.Dir, server.Stdout, server.Stderr = t.TempDir(), t.Output(), t.Output()
	server.Env = append(os.Environ(), "LD_LIBRARY_PATH="+librariesBeside(program))
	et.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it

	address := "127.0.0.1:" + ports[0]
	servertest.Eventually(t, "the node to listen", func() bool {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return err == nil && conn.Close() == nil
	})
	node := redis.NewClient(&redis.Options{Addr: address, Password: password})
	defer node.Close()
	et.Must(t, node.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", 0, 16383).Err())
	servertest.Eventually(t, "the cluster", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })

	return &redis.UniversalOptions{Addrs: []string{address}, Password: password}
}

func freePorts(t *testing.T) (ports [2]string) {
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		et.Must(t, err)
		defer listener.Close() // not before both are chosen
		_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports
}

// librariesBeside is the library path for a Debian package that was unpacked and not installed.
func librariesBeside(program string) string {
	inUsr, _ := filepath.Glob(filepath.Join(program, "../../lib/*-linux-*"))
	inRoot, _ := filepath.Glob(filepath.Join(program, "../../../lib/*-linux-*"))
	return strings.Join(slices.Concat(inUsr, inRoot, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))), ":")
}
