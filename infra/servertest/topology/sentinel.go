package topology

import (
	"net/url"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// MasterName is what the Sentinels call the master.
const MasterName = "leases"

// Sentinel is a master and its replica, watched by three Sentinels that have another password.
type Sentinel struct {
	Master, Replica  *Node
	Sentinels        []*Node
	SentinelPassword string

	site *Site
}

// StartSentinel returns once a failover is possible.
func (s *Site) StartSentinel() *Sentinel {
	s.t.Helper()
	g := &Sentinel{site: s, SentinelPassword: newPassword(), Master: s.Start("repl-diskless-sync-delay 0")}
	g.Replica = s.Start("replicaof 127.0.0.1 "+g.Master.port(), "masterauth "+s.Password)
	g.Replica.catchUp(g.Master)

	for range 3 {
		g.Sentinels = append(g.Sentinels, s.start(g.SentinelPassword, func() []string {
			return []string{
				"sentinel monitor " + MasterName + " 127.0.0.1 " + g.Master.port() + " 2",
				"sentinel auth-pass " + MasterName + " " + s.Password,
				"sentinel failover-timeout " + MasterName + " 2000", // a split vote is retried after twice this
			}
		}, "--sentinel"))
	}
	for _, n := range g.Sentinels {
		servertest.Eventually(s.t, "a Sentinel to find the others", func() bool {
			view := redis.NewMapStringStringCmd(s.t.Context(), "sentinel", "master", MasterName)
			return n.Admin.Process(s.t.Context(), view) == nil && view.Val()["num-other-sentinels"] == "2" && view.Val()["num-slaves"] == "1"
		})
	}
	return g
}

// URL is the command's address for it.
func (g *Sentinel) URL() string {
	return g.site.URL("+sentinel", "/"+MasterName, g.Sentinels...) + "&sentinel_password=" + url.QueryEscape(g.SentinelPassword)
}

// NewClient returns a client that the caller must close.
func (g *Sentinel) NewClient() redis.UniversalClient {
	return redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: MasterName, SentinelAddrs: Addrs(g.Sentinels),
		Password: g.site.Password, SentinelPassword: g.SentinelPassword, TLSConfig: g.site.TLS.Client(),
	})
}

// CutReplication lets the replica catch up, and makes it miss every later write. Sentinel passes
// over a replica that was cut off for long, so FailOver must follow within 10 seconds.
func (g *Sentinel) CutReplication() {
	g.site.t.Helper()
	g.Replica.catchUp(g.Master)
	g.Replica.Do("CONFIG", "SET", "masterauth", "wrong")
	g.Replica.Do("CLIENT", "KILL", "TYPE", "master")
}

// FailOver kills the master, and waits until the Sentinels have promoted the replica.
func (g *Sentinel) FailOver() {
	t := g.site.t
	t.Helper()
	g.Master.Kill()
	for _, n := range g.Sentinels { // impatient only now, or a busy machine would pass for a dead master
		n.Do("SENTINEL", "SET", MasterName, "down-after-milliseconds", 1000)
	}
	for _, n := range g.Sentinels {
		servertest.Eventually(t, "a Sentinel to name the new master", func() bool {
			master, _ := n.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterName).StringSlice()
			return len(master) == 2 && master[1] == g.Replica.port()
		})
	}
}
