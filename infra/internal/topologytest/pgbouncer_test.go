package topologytest

import (
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

func TestPgBouncerHasFewerConnectionsThanReplicas(t *testing.T) {
	t.Parallel()
	const connections = replicas - 1
	server, pooled := topology.StartPgBouncer(t, topology.TransactionMode, connections)
	s := newService(t, server.URL()+"&application_name=direct", plainRedis(t))
	s.databaseURL = pooled + "&default_query_exec_mode=exec"

	load := s.startLoad()
	s.overrun()
	load.awaitProgress()
	et.Want(t, "PgBouncer's connections", s.number(`SELECT count(*) FROM pg_stat_activity
 WHERE backend_type = 'client backend' AND application_name <> 'direct'`), connections)
	load.end()
}
