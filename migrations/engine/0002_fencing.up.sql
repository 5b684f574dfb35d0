-- Whose write is current, and what became of each attempt.
--
-- Writing history is the dearest part of a short job, so an execution that commits is written there once, at its end.
-- Until then its claim is its record. The view executions puts the two together.

CREATE SEQUENCE execution_ids;
GRANT USAGE ON SEQUENCE execution_ids TO PUBLIC; -- as with an identity column, the right to write the tables is enough

CREATE TABLE resources (
    namespace      text    NOT NULL,
    conflict_key   text    NOT NULL,
    claimed_token  bigint  NOT NULL,
    claimed_owner  text,                           -- NULL once revoked
    fence          bigint  NOT NULL DEFAULT 0,     -- the last accepted token; 0 is none
    fence_batch    integer NOT NULL DEFAULT 0,
    claim_open     boolean NOT NULL DEFAULT false, -- its execution, described below, has made no final commit
    claimed_id     bigint  DEFAULT nextval('execution_ids'),
    claimed_job    text,
    claimed_tenant text,
    claimed_key    text,
    claimed_at     timestamptz,
    PRIMARY KEY (namespace, conflict_key)          -- the only index, so that no update has to touch one
);

-- One row for each tick or trigger key. Its primary key is what makes a key commit once.
CREATE TABLE checkpoints (
    namespace      text    NOT NULL,
    job            text    NOT NULL,
    tenant         text    NOT NULL,
    trigger_key    text    NOT NULL,
    owner          text    NOT NULL,
    schema_version integer NOT NULL,
    position       bytea,
    done           boolean NOT NULL,
    PRIMARY KEY (namespace, job, tenant, trigger_key)
);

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
   AND (SELECT true FROM uncommitted_executions WHERE namespace = r.namespace AND owner = r.claimed_owner) IS NULL;

CREATE FUNCTION refuse(reason text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'JS001', MESSAGE = reason;
END $$;

-- Every check raises through this, so that a whole commit can travel as one batch. A missing row
-- gives NULL, which fails too. The planner inlines it, so a check that holds calls no function.
CREATE FUNCTION require(reason text, holds boolean) RETURNS boolean LANGUAGE sql
RETURN CASE WHEN holds THEN true ELSE refuse(reason) END;
