LOCK TABLE execution_states; -- and all that it reads, so that the copy misses nothing
CREATE TEMPORARY TABLE history ON COMMIT DROP AS SELECT namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, state, reason, detail, started_at, finished_at
  FROM executions;

DROP VIEW execution_states, executions;
DROP FUNCTION require, refuse, keep_execution CASCADE;
DROP TABLE committed_executions, uncommitted_executions;
ALTER TABLE resources DROP COLUMN claim_open, DROP COLUMN claimed_id, DROP COLUMN claimed_job,
    DROP COLUMN claimed_tenant, DROP COLUMN claimed_key, DROP COLUMN claimed_at;
DROP SEQUENCE execution_ids;

CREATE DOMAIN execution_state AS text CHECK (VALUE IN ('RUNNING', 'COMMITTED', 'SKIPPED', 'REJECTED', 'FAILED'));

CREATE TABLE executions (
    namespace    text            NOT NULL,
    owner        text            NOT NULL,
    id           bigint          GENERATED ALWAYS AS IDENTITY,
    job          text            NOT NULL,
    tenant       text            NOT NULL,
    trigger_key  text            NOT NULL,
    conflict_key text            NOT NULL,
    token        bigint,
    batches      integer         NOT NULL DEFAULT 0,
    state        execution_state NOT NULL,
    reason       text,
    detail       text,
    started_at   timestamptz     NOT NULL DEFAULT now(),
    finished_at  timestamptz,
    PRIMARY KEY (namespace, owner)
);

INSERT INTO executions OVERRIDING SYSTEM VALUE TABLE history;
SELECT setval(pg_get_serial_sequence('executions', 'id'), max(id)) FROM executions;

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

CREATE FUNCTION require(reason text, holds boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF holds IS NOT TRUE THEN
        RAISE EXCEPTION USING ERRCODE = 'JS001', MESSAGE = reason;
    END IF;
END $$;

DROP INDEX checkpoints_by_age;
CREATE INDEX checkpoints_by_age ON checkpoints (namespace, created_at) WHERE created_at < 'infinity';
CREATE INDEX executions_by_age ON executions (namespace, started_at) WHERE id > 0;
CREATE INDEX executions_newest      ON executions (namespace, id) WHERE id > 0;
CREATE INDEX executions_of_job      ON executions (job, namespace, id);
CREATE INDEX executions_of_resource ON executions (conflict_key, namespace, id);
CREATE INDEX executions_of_key      ON executions (trigger_key, namespace, id);
CREATE INDEX executions_of_tenant   ON executions (namespace, tenant, id) WHERE tenant <> '';
CREATE INDEX executions_by_state     ON executions (namespace, state, id) WHERE state <> 'COMMITTED';
CREATE INDEX executions_by_job_state ON executions (namespace, job, state, id) WHERE state <> 'COMMITTED';
CREATE INDEX executions_by_reason    ON executions (namespace, reason, id) WHERE reason IS NOT NULL;
CREATE INDEX executions_in_trouble   ON executions (namespace, conflict_key, id) WHERE state IN ('RUNNING', 'REJECTED', 'FAILED');
