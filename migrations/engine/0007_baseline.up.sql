-- The first released schema. It never changes: a test compares it with what that release built.
--
-- A note on the indexes. Only a primary key may serve a search by namespace alone. While a table is small, the planner
-- finds any index that begins with the namespace as good as the key, and a connection that keeps such a plan later reads
-- the whole namespace for each row. So an index has the namespace second, or has a condition that is always true, or has
-- COLLATE "C". Only the queries that are meant for it repeat the condition or the collation.

-- Who may write. Every commit rereads these two tables --------------------------------------------

CREATE TABLE jobsafety.namespaces (
    namespace         text PRIMARY KEY,
    epoch             bigint  NOT NULL DEFAULT 1,
    home_region       text    NOT NULL DEFAULT '',
    region_epoch      bigint  NOT NULL DEFAULT 1,
    min_writer        integer NOT NULL DEFAULT 1,
    checkpoint_schema integer NOT NULL DEFAULT 1,
    CONSTRAINT min_writer_within_checkpoint_schema CHECK (min_writer <= checkpoint_schema)
);

CREATE TABLE jobsafety.tenants (
    namespace text    NOT NULL,
    tenant    text    NOT NULL,
    active    boolean NOT NULL DEFAULT true,
    revision  bigint  NOT NULL DEFAULT 1,
    PRIMARY KEY (namespace, tenant)
);

-- A commit holds this lock shared from before its recheck until it ends, so no
-- change of authority can land in between, whoever makes it and however.
CREATE FUNCTION jobsafety.lock_authority() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(TG_TABLE_SCHEMA || '.' || coalesce(OLD.namespace, NEW.namespace), 0));
    RETURN coalesce(NEW, OLD);
END $$;

CREATE TRIGGER lock_authority BEFORE INSERT OR UPDATE OR DELETE ON jobsafety.namespaces
    FOR EACH ROW EXECUTE FUNCTION jobsafety.lock_authority();
CREATE TRIGGER lock_authority BEFORE INSERT OR UPDATE OR DELETE ON jobsafety.tenants
    FOR EACH ROW EXECUTE FUNCTION jobsafety.lock_authority();

-- A marker that went down would give a refused worker its authority back.
CREATE FUNCTION jobsafety.refuse_rewind() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = 'epochs, revisions and rollout markers never go down';
END $$;

CREATE TRIGGER refuse_rewind BEFORE UPDATE ON jobsafety.namespaces FOR EACH ROW
    WHEN (NEW.epoch < OLD.epoch OR NEW.region_epoch < OLD.region_epoch
        OR NEW.min_writer < OLD.min_writer OR NEW.checkpoint_schema < OLD.checkpoint_schema)
    EXECUTE FUNCTION jobsafety.refuse_rewind();
CREATE TRIGGER refuse_rewind BEFORE UPDATE ON jobsafety.tenants FOR EACH ROW
    WHEN (NEW.revision < OLD.revision)
    EXECUTE FUNCTION jobsafety.refuse_rewind();

-- Whose write is current, and what became of each execution ---------------------------------------

CREATE FUNCTION jobsafety.refuse(reason text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'JS001', MESSAGE = reason;
END $$;

-- Every check raises through this, so that a whole commit can travel as one batch. A missing row
-- gives NULL, which fails too. The planner inlines it, so a check that holds calls no function.
CREATE FUNCTION jobsafety.require(reason text, holds boolean) RETURNS boolean LANGUAGE sql
RETURN CASE WHEN holds THEN true ELSE jobsafety.refuse(reason) END;

CREATE SEQUENCE jobsafety.execution_ids;
GRANT USAGE ON SEQUENCE jobsafety.execution_ids TO PUBLIC; -- as with an identity column, the right to write the tables is enough

-- The primary key is the only index, so that no update has to touch one.
CREATE TABLE jobsafety.resources (
    namespace      text    NOT NULL,
    conflict_key   text    NOT NULL,
    claimed_token  bigint  NOT NULL,
    claimed_owner  text,                           -- NULL once revoked
    fence          bigint  NOT NULL DEFAULT 0,     -- the last accepted token; 0 is none
    fence_batch    integer NOT NULL DEFAULT 0,
    claim_open     boolean NOT NULL DEFAULT false, -- its execution, described below, has made no final commit
    claimed_id     bigint  DEFAULT nextval('jobsafety.execution_ids'),
    claimed_job    text,
    claimed_tenant text,
    claimed_key    text,
    claimed_at     timestamptz,
    PRIMARY KEY (namespace, conflict_key)
);

-- One row for each tick or trigger key. Its primary key is what makes a key commit once.
-- A trigger_key is 'tick:2026-07-01T02:00:00Z', 'trigger:' and the caller's key, or 'request:' and a run request's id.
CREATE TABLE jobsafety.checkpoints (
    namespace      text        NOT NULL,
    job            text        NOT NULL,
    tenant         text        NOT NULL,
    trigger_key    text        NOT NULL,
    owner          text        NOT NULL,
    schema_version integer     NOT NULL,
    position       bytea,
    done           boolean     NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, job, tenant, trigger_key)
);

-- An execution that commits is written here once, at its end. Until then its claim is its record.
CREATE TABLE jobsafety.committed_executions (
    namespace    text        NOT NULL,
    owner        text        NOT NULL,
    id           bigint      NOT NULL DEFAULT nextval('jobsafety.execution_ids'),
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
CREATE TABLE jobsafety.uncommitted_executions (
    LIKE jobsafety.committed_executions INCLUDING ALL,
    state  text NOT NULL CHECK (state IN ('RUNNING', 'SKIPPED', 'REJECTED', 'FAILED')),
    reason text,
    detail text
);

CREATE FUNCTION jobsafety.keep_execution() RETURNS trigger LANGUAGE plpgsql SET search_path = jobsafety AS $$
BEGIN
    INSERT INTO uncommitted_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, state)
    VALUES (OLD.namespace, OLD.claimed_owner, OLD.claimed_id, OLD.claimed_job, OLD.claimed_tenant, OLD.claimed_key, OLD.conflict_key,
            OLD.claimed_token, CASE WHEN OLD.fence = OLD.claimed_token THEN OLD.fence_batch ELSE 0 END, OLD.claimed_at, 'RUNNING')
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

-- An open claim that is taken over or revoked leaves its execution to history.
CREATE TRIGGER keep_execution AFTER UPDATE OF claimed_owner ON jobsafety.resources FOR EACH ROW
    WHEN (OLD.claim_open AND OLD.claimed_owner IS NOT NULL)
    EXECUTE FUNCTION jobsafety.keep_execution();

CREATE VIEW jobsafety.executions AS
SELECT * FROM jobsafety.uncommitted_executions
UNION ALL
SELECT *, 'COMMITTED'::text, NULL::text, NULL::text FROM jobsafety.committed_executions
UNION ALL
SELECT namespace, claimed_owner, claimed_id, claimed_job, claimed_tenant, claimed_key, conflict_key, claimed_token,
       CASE WHEN fence = claimed_token THEN fence_batch ELSE 0 END, claimed_at, NULL::timestamptz, 'RUNNING'::text, NULL::text, NULL::text
  FROM jobsafety.resources r
 WHERE claim_open AND claimed_owner IS NOT NULL
   -- A claim can land after its worker has given up on it, and recorded that.
   AND NOT EXISTS (SELECT FROM jobsafety.uncommitted_executions WHERE namespace = r.namespace AND owner = r.claimed_owner);

CREATE INDEX checkpoints_by_age ON jobsafety.checkpoints (namespace COLLATE "C", created_at);
CREATE INDEX committed_by_age   ON jobsafety.committed_executions (namespace COLLATE "C", started_at);
CREATE INDEX uncommitted_by_age ON jobsafety.uncommitted_executions (namespace COLLATE "C", started_at);

CREATE INDEX committed_newest      ON jobsafety.committed_executions (namespace COLLATE "C", id);
CREATE INDEX committed_of_job      ON jobsafety.committed_executions (job, namespace, id);
CREATE INDEX committed_of_resource ON jobsafety.committed_executions (conflict_key, namespace, id);
CREATE INDEX committed_of_key      ON jobsafety.committed_executions (trigger_key, namespace, id);
CREATE INDEX committed_of_tenant   ON jobsafety.committed_executions (tenant, namespace, id);

CREATE INDEX uncommitted_newest       ON jobsafety.uncommitted_executions (namespace, id) WHERE id > 0;
CREATE INDEX uncommitted_of_job       ON jobsafety.uncommitted_executions (job, namespace, id);
CREATE INDEX uncommitted_of_resource  ON jobsafety.uncommitted_executions (conflict_key, namespace, id);
CREATE INDEX uncommitted_of_key       ON jobsafety.uncommitted_executions (trigger_key, namespace, id);
CREATE INDEX uncommitted_of_tenant    ON jobsafety.uncommitted_executions (tenant, namespace, id) WHERE tenant <> '';
CREATE INDEX uncommitted_by_state     ON jobsafety.uncommitted_executions (state, namespace, id);
CREATE INDEX uncommitted_by_job_state ON jobsafety.uncommitted_executions (job, state, namespace, id);
CREATE INDEX uncommitted_by_reason    ON jobsafety.uncommitted_executions (reason, namespace, id);
CREATE INDEX uncommitted_in_trouble   ON jobsafety.uncommitted_executions (conflict_key, namespace, id) WHERE state <> 'SKIPPED';

-- What is scheduled, and how far each schedule has come -------------------------------------------

-- Replicas write every column but paused: when they start, and then as a heartbeat.
CREATE TABLE jobsafety.jobs (
    namespace    text        NOT NULL,
    job          text        NOT NULL,
    schedule     text        NOT NULL,               -- cron or @every; '' runs only on demand
    time_zone    text        NOT NULL,
    resource     text        NOT NULL,               -- a tenant's conflict key is resource || ':' || tenant
    per_tenant   boolean     NOT NULL,
    lease_ttl    interval    NOT NULL,
    max_attempts integer     NOT NULL,               -- failures after which a tick is given up
    rosters      bigint[]    NOT NULL DEFAULT '{}',  -- hashes of the sets of jobs that define it this way, latest first
    paused       boolean     NOT NULL DEFAULT false, -- by an operator; it stops ticks, not runs on demand
    seen_at      timestamptz NOT NULL DEFAULT now(), -- the last heartbeat; they are 15 s apart by default
    PRIMARY KEY (namespace, job)
);

-- One row for each scheduled job and active tenant, written by replicas alone.
-- A tick before next_tick never starts again, even once its checkpoint is pruned.
CREATE TABLE jobsafety.schedules (
    namespace    text        NOT NULL,
    job          text        NOT NULL,
    tenant       text        NOT NULL,               -- '' unless the job is per tenant
    next_tick    timestamptz NOT NULL,               -- the oldest tick that is not settled; overdue once it is past
    started      boolean     NOT NULL DEFAULT false, -- next_tick has been claimed, so no later tick replaces it
    failures     integer     NOT NULL DEFAULT 0,     -- of next_tick
    due_at       timestamptz NOT NULL,               -- when a replica looks next: the tick, a retry, or a check on its holder
    parked       boolean     NOT NULL DEFAULT false, -- its job is paused or long unseen, so polls need not step over it
    last_tick    timestamptz,                        -- the last one settled
    last_outcome text CHECK (last_outcome IN ('COMMITTED', 'GAVE_UP', 'MISSED')),
    last_error   text,                               -- of the latest failure; NULL after a commit
    PRIMARY KEY (namespace, job, tenant),
    FOREIGN KEY (namespace, job) REFERENCES jobsafety.jobs ON DELETE CASCADE
);

CREATE INDEX schedules_due ON jobsafety.schedules (namespace, due_at) WHERE NOT parked;

-- "Run now". An operator inserts a row; a replica runs it and deletes it once it has
-- committed or failed. The primary key bounds the table.
CREATE TABLE jobsafety.run_requests (
    namespace    text        NOT NULL,
    job          text        NOT NULL,
    tenant       text        NOT NULL,
    id           bigint      GENERATED ALWAYS AS IDENTITY,
    requested_at timestamptz NOT NULL DEFAULT now(),
    due_at       timestamptz NOT NULL DEFAULT now(), -- by replicas: when one looks next
    PRIMARY KEY (namespace, job, tenant),
    FOREIGN KEY (namespace, job) REFERENCES jobsafety.jobs ON DELETE CASCADE
);

CREATE INDEX run_requests_due ON jobsafety.run_requests (namespace, due_at) WHERE id > 0;

-- What providers still owe, and what they have confirmed ------------------------------------------

-- What each provider declares. Replicas write it with their heartbeat.
CREATE TABLE jobsafety.providers (
    namespace        text        NOT NULL,
    provider         text        NOT NULL,
    deduplicates_for interval    NOT NULL, -- 0 is not at all; an effect's window ends at first_sent_at plus this
    can_look_up      boolean     NOT NULL,
    seen_at          timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, provider)
);

-- ABANDONED is final, and only an operator sets it. Like the other final states it holds
-- up no later effect, counts as COMPLETED in execution_states, and leaves its time in due_at.
--
-- A directive replaces the relay's own choice at the next attempt:
--   LOOKUP   by an operator: ask the provider, and send nothing.
--   RESEND   by an operator: send once, whatever the window. Claiming it uses it up.
--   RETRY    by an operator: the same, but only if it still cannot duplicate the effect.
--   CONFIRM  by an operator, or by a relay whose receipt callback failed: the effect was applied,
--            so store known_receipt and run the callback, without calling the provider.
CREATE TABLE jobsafety.effects (
    namespace     text        NOT NULL,
    operation_id  text        NOT NULL,
    id            bigint      GENERATED ALWAYS AS IDENTITY,
    owner         text        NOT NULL, -- the execution that enqueued it
    provider      text        NOT NULL,
    effect_key    text        NOT NULL,
    ordering_key  text,
    body          bytea       NOT NULL,
    state         text        NOT NULL DEFAULT 'PENDING'
        CHECK (state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'CONFIRMED', 'DECLINED', 'MANUAL_REVIEW', 'ABANDONED')),
    attempts      integer     NOT NULL DEFAULT 0,
    due_at        timestamptz NOT NULL DEFAULT now(), -- the next try, or the end of a relay's claim
    first_sent_at timestamptz,                        -- NULL while certainly not applied
    last_reply    text,
    created_at    timestamptz NOT NULL DEFAULT now(),
    directive     text CHECK (directive IN ('LOOKUP', 'RESEND', 'RETRY', 'CONFIRM')),
    known_receipt text,
    PRIMARY KEY (namespace, operation_id)
);

CREATE INDEX effects_in_order ON jobsafety.effects (namespace, provider, ordering_key, id)
    WHERE ordering_key IS NOT NULL AND state NOT IN ('CONFIRMED', 'DECLINED', 'ABANDONED');

-- Each provider has relays of its own, which must not wade through another's backlog.
CREATE INDEX effects_due ON jobsafety.effects (namespace, provider, due_at, id)
    WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN');
CREATE INDEX effects_in_review ON jobsafety.effects (namespace, provider) WHERE state = 'MANUAL_REVIEW';
CREATE INDEX effects_final ON jobsafety.effects (namespace, due_at) WHERE state IN ('CONFIRMED', 'DECLINED', 'ABANDONED');
CREATE INDEX effects_of_execution ON jobsafety.effects (owner, namespace);

-- For the console's lists.
CREATE INDEX effects_newest   ON jobsafety.effects (namespace, id) WHERE id > 0;
CREATE INDEX effects_by_key   ON jobsafety.effects (namespace, effect_key COLLATE "C", id) WHERE id > 0;
CREATE INDEX effects_by_state ON jobsafety.effects (namespace, state, id) WHERE state <> 'CONFIRMED';
CREATE INDEX effects_open     ON jobsafety.effects (namespace, id) WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'MANUAL_REVIEW');

CREATE TABLE jobsafety.receipts (
    namespace    text        NOT NULL,
    operation_id text        NOT NULL,
    receipt      text        NOT NULL,
    received_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, operation_id),
    FOREIGN KEY (namespace, operation_id) REFERENCES jobsafety.effects ON DELETE CASCADE
);

-- A relay inserts a row when it claims an effect, and fills in the rest when it reports back,
-- even too late to change the effect. A relay that died leaves those columns NULL.
CREATE TABLE jobsafety.effect_attempts (
    namespace    text        NOT NULL,
    operation_id text        NOT NULL,
    attempt      integer     NOT NULL,
    directive    text,        -- the one that it followed, if any
    started_at   timestamptz NOT NULL DEFAULT now(),
    finished_at  timestamptz,
    looked_up    boolean,     -- both are true for a resend after a lookup that found nothing,
    sent         boolean,     -- and neither if the provider was not called
    outcome      text,        -- the state that the attempt gave, or would have given, the effect
    reply        text,
    PRIMARY KEY (namespace, operation_id, attempt),
    FOREIGN KEY (namespace, operation_id) REFERENCES jobsafety.effects ON DELETE CASCADE
);

-- The states after COMMITTED are derived from the effects, so the two cannot disagree.
CREATE VIEW jobsafety.execution_states AS
SELECT x.*,
       CASE WHEN x.state <> 'COMMITTED' THEN x.state ELSE (
           SELECT CASE
               WHEN count(*) = 0                                 THEN 'COMMITTED'
               WHEN bool_or(e.state = 'MANUAL_REVIEW')           THEN 'MANUAL_REVIEW'
               WHEN bool_or(e.state = 'UNKNOWN')                 THEN 'RECONCILIATION_REQUIRED'
               WHEN bool_or(e.state IN ('PENDING', 'IN_FLIGHT')) THEN 'EFFECT_PENDING'
               ELSE 'COMPLETED' END
           FROM jobsafety.effects e WHERE e.namespace = x.namespace AND e.owner = x.owner)
       END AS current_state
FROM jobsafety.executions x;

-- What operators did ------------------------------------------------------------------------------

-- The console writes a row in the transaction of each change. Nothing prunes it.
CREATE TABLE jobsafety.audit_log (
    namespace  text        NOT NULL,
    id         bigint      GENERATED ALWAYS AS IDENTITY,
    at         timestamptz NOT NULL DEFAULT now(),
    actor      text        NOT NULL,
    action     text        NOT NULL,
    subject    text        NOT NULL, -- the job, tenant, marker or operation id
    reason     text        NOT NULL,
    detail     text        NOT NULL DEFAULT '',
    submission text,                 -- random for each confirmation page, so that sending one twice changes nothing twice
    PRIMARY KEY (namespace, id)
);

CREATE UNIQUE INDEX audit_log_once ON jobsafety.audit_log (namespace, submission);
CREATE INDEX audit_log_of_subject ON jobsafety.audit_log (namespace, subject, id);
