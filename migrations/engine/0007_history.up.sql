-- Writing history is the dearest part of a short job, so an execution that commits is written there once, at its end.
-- Until then its claim is its record. executions becomes a view that puts the two together.

-- Every lock is taken before the long copy, so that a reader who arrives during it only waits.
DROP VIEW execution_states;
LOCK TABLE executions, resources;

CREATE SEQUENCE execution_ids;
GRANT USAGE ON SEQUENCE execution_ids TO PUBLIC; -- as with an identity column, the right to write the tables is enough

-- The primary key stays the only index, so that no update has to touch one.
ALTER TABLE resources
    ADD COLUMN claim_open     boolean NOT NULL DEFAULT false, -- its execution, described below, has made no final commit
    ADD COLUMN claimed_id     bigint,
    ADD COLUMN claimed_job    text,
    ADD COLUMN claimed_tenant text,
    ADD COLUMN claimed_key    text,
    ADD COLUMN claimed_at     timestamptz,
    ALTER COLUMN claimed_id SET DEFAULT nextval('execution_ids');

CREATE TABLE committed_executions (
    namespace    text        NOT NULL,
    owner        text        NOT NULL,
    id           bigint      NOT NULL DEFAULT nextval('execution_ids'),
    job          text        NOT NULL,
    tenant       text        NOT NULL,
    trigger_key  text        NOT NULL,
    conflict_key text        NOT NULL,
    token        bigint,
    batches      integer     NOT NULL DEFAULT 0,
    started_at   timestamptz NOT NULL DEFAULT now(),
    finished_at  timestamptz,
    PRIMARY KEY (namespace, owner)
);

-- Those that never will commit. RUNNING is one that has lost its claim, and has not reported back.
CREATE TABLE uncommitted_executions (
    LIKE committed_executions INCLUDING ALL,
    state  text NOT NULL CHECK (state IN ('RUNNING', 'SKIPPED', 'REJECTED', 'FAILED')),
    reason text,
    detail text
);

INSERT INTO committed_executions
SELECT namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at
  FROM executions WHERE state = 'COMMITTED';
INSERT INTO uncommitted_executions
SELECT namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at, state, reason, detail
  FROM executions WHERE state <> 'COMMITTED';
SELECT setval('execution_ids', max(id)) FROM executions;

DROP TABLE executions;
DROP DOMAIN execution_state;

CREATE FUNCTION keep_execution() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO uncommitted_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, state)
    VALUES (OLD.namespace, OLD.claimed_owner, OLD.claimed_id, OLD.claimed_job, OLD.claimed_tenant, OLD.claimed_key, OLD.conflict_key,
            OLD.claimed_token, CASE WHEN OLD.fence = OLD.claimed_token THEN OLD.fence_batch ELSE 0 END, OLD.claimed_at, 'RUNNING')
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

-- An open claim that is taken over or revoked leaves its execution to history.
CREATE TRIGGER keep_execution AFTER UPDATE OF claimed_owner ON resources FOR EACH ROW
    WHEN (OLD.claim_open AND OLD.claimed_owner IS NOT NULL)
    EXECUTE FUNCTION keep_execution();

CREATE VIEW executions AS
SELECT * FROM uncommitted_executions
UNION ALL
SELECT *, 'COMMITTED'::text, NULL::text, NULL::text FROM committed_executions
UNION ALL
SELECT namespace, claimed_owner, claimed_id, claimed_job, claimed_tenant, claimed_key, conflict_key, claimed_token,
       CASE WHEN fence = claimed_token THEN fence_batch ELSE 0 END, claimed_at, NULL::timestamptz, 'RUNNING'::text, NULL::text, NULL::text
  FROM resources r
 WHERE claim_open AND claimed_owner IS NOT NULL
   -- A claim can land after its worker has given up on it, and recorded that.
   AND NOT EXISTS (SELECT FROM uncommitted_executions WHERE namespace = r.namespace AND owner = r.claimed_owner);

-- The states after COMMITTED are derived from the effects, so the two cannot disagree.
CREATE VIEW execution_states AS
SELECT x.*,
       CASE WHEN x.state <> 'COMMITTED' THEN x.state ELSE (
           SELECT CASE
               WHEN count(*) = 0                                 THEN 'COMMITTED'
               WHEN bool_or(e.state = 'MANUAL_REVIEW')           THEN 'MANUAL_REVIEW'
               WHEN bool_or(e.state = 'UNKNOWN')                 THEN 'RECONCILIATION_REQUIRED'
               WHEN bool_or(e.state IN ('PENDING', 'IN_FLIGHT')) THEN 'EFFECT_PENDING'
               ELSE 'COMPLETED' END
           FROM effects e WHERE e.namespace = x.namespace AND e.owner = x.owner)
       END AS current_state
FROM executions x;

-- As in 0006_console, no index but a key may serve a search by namespace alone. PostgreSQL prepares an index's
-- condition again for each insert, so where every job inserts, a collation takes its place:
-- only a query that repeats COLLATE "C" can use the index.
DROP INDEX checkpoints_by_age;
CREATE INDEX checkpoints_by_age ON checkpoints (namespace COLLATE "C", created_at);
CREATE INDEX committed_by_age   ON committed_executions (namespace COLLATE "C", started_at);
CREATE INDEX uncommitted_by_age ON uncommitted_executions (namespace COLLATE "C", started_at);

CREATE INDEX committed_newest      ON committed_executions (namespace COLLATE "C", id);
CREATE INDEX committed_of_job      ON committed_executions (job, namespace, id);
CREATE INDEX committed_of_resource ON committed_executions (conflict_key, namespace, id);
CREATE INDEX committed_of_key      ON committed_executions (trigger_key, namespace, id);
CREATE INDEX committed_of_tenant   ON committed_executions (tenant, namespace, id);

CREATE INDEX uncommitted_newest       ON uncommitted_executions (namespace, id) WHERE id > 0;
CREATE INDEX uncommitted_of_job       ON uncommitted_executions (job, namespace, id);
CREATE INDEX uncommitted_of_resource  ON uncommitted_executions (conflict_key, namespace, id);
CREATE INDEX uncommitted_of_key       ON uncommitted_executions (trigger_key, namespace, id);
CREATE INDEX uncommitted_of_tenant    ON uncommitted_executions (tenant, namespace, id) WHERE tenant <> '';
CREATE INDEX uncommitted_by_state     ON uncommitted_executions (state, namespace, id);
CREATE INDEX uncommitted_by_job_state ON uncommitted_executions (job, state, namespace, id);
CREATE INDEX uncommitted_by_reason    ON uncommitted_executions (reason, namespace, id);
CREATE INDEX uncommitted_in_trouble   ON uncommitted_executions (conflict_key, namespace, id) WHERE state <> 'SKIPPED';

CREATE FUNCTION refuse(reason text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'JS001', MESSAGE = reason;
END $$;

-- Every check raises through this, so that a whole commit can travel as one batch. A missing row
-- gives NULL, which fails too. The planner inlines it, so a check that holds calls no function.
DROP FUNCTION require;
CREATE FUNCTION require(reason text, holds boolean) RETURNS boolean LANGUAGE sql
RETURN CASE WHEN holds THEN true ELSE refuse(reason) END;
