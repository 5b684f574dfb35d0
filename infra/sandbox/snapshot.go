package sandbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

var errLost = errors.New("a server has lost part of the sandbox")

// Snapshot implements [lab.World].
func (w *world) Snapshot(ctx context.Context) (lab.Snapshot, error) {
	return attempt(ctx, w, func(ctx context.Context) (lab.Snapshot, error) {
		snapshot, err := w.readRows(ctx)
		if err != nil {
			return snapshot, err
		}
		keys, err := w.readKeys(ctx)
		for _, k := range keys {
			snapshot.Keys = append(snapshot.Keys, k.RedisKey)
		}
		snapshot.Ledger, snapshot.DropsReply = w.account.Ledger(), w.account.DropsNextReply()
		snapshot.Actors, snapshot.DropsCommitReply, snapshot.Nonces = w.actorStates(), w.dropsCommitReply, w.nonces
		return snapshot, err
	})
}

func (w *world) actorStates() (states []lab.ActorState) {
	for _, name := range w.Scenario.Actors(scenario.RunTo) {
		switch a := w.actors[name]; {
		case a.underway():
			states = append(states, lab.ActorState{Name: name, At: a.at, Owner: a.owner, Memory: a.memory})
		case a != nil && name != scenario.RelayName:
			states = append(states, lab.ActorState{Name: name, At: a.at, Owner: a.owner, Committed: a.committed})
		}
	}
	return states
}

func (w *world) readRows(ctx context.Context) (snapshot lab.Snapshot, err error) {
	var document []byte
	err = w.host.reader.GetContext(ctx, &document, snapshotSQL, w.namespace)
	if errors.Is(err, sql.ErrNoRows) {
		return snapshot, errLost
	}
	if err == nil {
		err = json.Unmarshal(document, &snapshot)
	}
	return snapshot, err
}

func (w *world) readKeys(ctx context.Context) ([]redisKey, error) {
	pipeline := w.host.redis.Pipeline()
	canary := pipeline.Exists(ctx, w.canaryKey())
	keys := slices.Clone(*w.keys.Load())
	replies := make([]*redis.SliceCmd, len(keys))
	for i, k := range keys {
		if k.Kind == "" {
			replies[i] = pipeline.MGet(ctx, k.key)
		} else {
			replies[i] = pipeline.HMGet(ctx, k.key, "token", "owner")
		}
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, err
	}
	if canary.Val() == 0 {
		return nil, errLost
	}
	for i, reply := range replies {
		fields := append(reply.Val(), nil) // what does not exist stays zero
		token, _ := fields[0].(string)
		owner, _ := fields[1].(string)
		number, _ := strconv.ParseInt(token, 10, 64)
		keys[i].Token, keys[i].Owner = engine.Token(number), engine.Owner(owner)
	}
	return keys, nil
}

// One statement, so one round trip and one consistent view. The aliases are lab.Snapshot's fields.
const snapshotSQL = `SELECT to_json(snapshot) FROM (SELECT
  (SELECT json_agg(t ORDER BY resource) FROM (
     SELECT conflict_key AS resource, value, writers
       FROM jobsafety_lab.summaries WHERE namespace = $1) t) AS summaries,
  (SELECT json_agg(t ORDER BY resource) FROM (
     SELECT conflict_key AS resource, claimed_token AS claimedToken, claimed_owner AS claimedOwner, fence
       FROM jobsafety_lab.resources WHERE namespace = $1) t) AS resources,
  (SELECT json_agg(t ORDER BY id) FROM (
     SELECT id, owner, job, trigger_key AS key, conflict_key AS resource, token, current_state AS state, reason
       FROM jobsafety_lab.execution_states WHERE namespace = $1) t) AS executions,
  (SELECT json_agg(t ORDER BY job, key) FROM (
     SELECT job, key, owner, outcome IS NOT NULL AS done
       FROM jobsafety_lab.ticks WHERE namespace = $1 AND owner IS NOT NULL) t) AS checkpoints,
  (SELECT json_agg(t ORDER BY id) FROM (
     SELECT id, effect_key AS key, owner, state, attempts, receipt,
            state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN') AND due_at <= now() AS due,
            state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN') AND due_at > now() AS waiting, place
       FROM jobsafety_lab.effects LEFT JOIN (
         SELECT id, row_number() OVER (ORDER BY scheduled_at, id) AS place
           FROM jobsafety_lab.effect_queue WHERE namespace = $1 AND id > 0) queue USING (id)
      WHERE namespace = $1) t) AS effects,
  (SELECT to_json(t) FROM (
     SELECT active, revision, home_region AS home, region_epoch AS regionEpoch,
            min_writer AS minWriter, checkpoint_schema AS checkpointSchema, epoch
       FROM jobsafety_lab.namespaces JOIN jobsafety_lab.tenants USING (namespace)
      WHERE namespace = $1) t) AS authority
  FROM jobsafety_lab.canaries WHERE namespace = $1) snapshot`
