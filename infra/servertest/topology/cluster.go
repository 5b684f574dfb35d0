package topology

import (
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

const slots = 16384

// Cluster is three masters, which start with a third of the slots each.
type Cluster struct {
	Nodes []*Node

	site *Site
}

// StartCluster returns once every node serves.
func (s *Site) StartCluster() *Cluster {
	s.t.Helper()
	const size = 3
	c := &Cluster{site: s}
	for i := range size {
		c.join(func(n *Node) {
			n.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
			n.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/size, (i+1)*slots/size-1)
		})
	}
	c.awaitServing(c.Nodes)
	return c
}

// join starts a node, and introduces it once it has been prepared.
func (c *Cluster) join(prepare func(*Node)) *Node {
	c.site.t.Helper()
	var bus string
	n := c.site.start(c.site.Password, func() []string {
		bus = freePort(c.site.t)
		return []string{
			"cluster-enabled yes", "cluster-port " + bus, "cluster-announce-ip 127.0.0.1",
			"masterauth " + c.site.Password, "repl-diskless-sync-delay 0", "cluster-allow-replica-migration no",
		}
	})
	prepare(n)
	for _, earlier := range c.Nodes {
		earlier.Do("CLUSTER", "MEET", "127.0.0.1", n.port(), bus)
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

func (c *Cluster) awaitServing(nodes []*Node) {
	c.site.t.Helper()
	for _, n := range nodes {
		servertest.Eventually(n.t, "the cluster to serve", func() bool {
			return strings.Contains(n.Admin.ClusterInfo(n.t.Context()).Val(), "cluster_state:ok")
		})
	}
}

// FailOver gives a master a replica, kills the master, and waits until the others have promoted the replica, which it returns.
func (c *Cluster) FailOver(master *Node) *Node {
	t := c.site.t
	t.Helper()
	replica, id := c.join(func(*Node) {}), master.Do("CLUSTER", "MYID").Val()
	servertest.Eventually(t, "the new node to know its master", func() bool {
		return replica.Admin.Do(t.Context(), "CLUSTER", "REPLICATE", id).Err() == nil
	})
	replica.catchUp(master)
	c.Nodes = slices.DeleteFunc(c.Nodes, func(n *Node) bool { return n == master })
	for _, n := range c.Nodes {
		servertest.Eventually(t, "a node to know the replica", func() bool {
			known, _ := n.Admin.Do(t.Context(), "CLUSTER", "REPLICAS", id).Slice()
			return len(known) == 1
		})
	}
	c.awaitServing(c.Nodes)
	master.Kill()
	for _, n := range c.Nodes { // impatient only now, or a busy machine would pass for a dead master
		n.Do("CONFIG", "SET", "cluster-node-timeout", 1000, "cluster-replica-validity-factor", 0)
	}
	servertest.Eventually(t, "the replica to be promoted", func() bool { return replica.Info("Replication", "role") == "master" })
	for _, n := range c.Nodes {
		n.Do("CONFIG", "SET", "cluster-node-timeout", 15_000)
	}
	c.awaitServing(c.Nodes)
	return replica
}

// URL is the command's address for it.
func (c *Cluster) URL() string { return c.site.URL("+cluster", "", c.Nodes...) }

// NewClient returns a client that the caller must close.
func (c *Cluster) NewClient() redis.UniversalClient {
	return redis.NewClusterClient(&redis.ClusterOptions{Addrs: Addrs(c.Nodes), Password: c.site.Password, TLSConfig: c.site.TLS.Client()})
}

// Holder is the node that has key, or nil.
func (c *Cluster) Holder(key string) *Node {
	for _, n := range c.Nodes {
		if n.Admin.Exists(c.site.t.Context(), key).Val() == 1 { // the others redirect
			return n
		}
	}
	return nil
}

// Migrate moves the slot of an existing key to the next node, as resharding does, and returns
// that node. It calls midway when the keys have moved and the slot has not.
func (c *Cluster) Migrate(key string, midway func()) *Node {
	t, ctx := c.site.t, c.site.t.Context()
	t.Helper()
	from := c.Holder(key)
	if from == nil {
		t.Fatalf("no node has %s", key)
		return nil
	}
	to := c.Nodes[(slices.Index(c.Nodes, from)+1)%len(c.Nodes)]
	slot, toID := from.Admin.ClusterKeySlot(ctx, key).Val(), to.Do("CLUSTER", "MYID").Val()

	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID").Val())
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	const timeoutMS, maxKeys = 10_000, 100
	migrate := []any{"MIGRATE", "127.0.0.1", to.port(), "", 0, timeoutMS, "AUTH", c.site.Password, "KEYS"}
	for _, key := range from.Admin.ClusterGetKeysInSlot(ctx, int(slot), maxKeys).Val() {
		migrate = append(migrate, key)
	}
	from.Do(migrate...)
	midway()
	for _, n := range append([]*Node{to}, c.Nodes...) {
		n.Do("CLUSTER", "SETSLOT", slot, "NODE", toID)
	}
	return to
}
