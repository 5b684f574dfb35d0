-- Stores what the engine used to infer: what became of each tick, who is running what,
-- what each effect was promised, and whether each provider is well.

DROP VIEW execution_states, executions;

-- Replicas and jobs ------------------------------------------------------------------------------

-- One row for each call of Run.
CREATE TABLE replicas (
    namespace     text        NOT NULL,
    id            text        NOT NULL,
    name          text        NOT NULL,
    build         text        NOT NULL,               -- its program's version, as far as Go recorded one
    release       text        NOT NULL,               -- a hash of its jobs, which release_jobs lists
    version       integer     NOT NULL,
    region        text        NOT NULL,
    allowed       boolean     NOT NULL,               -- the write home and the rollout markers let it run jobs
    rank          bigint      NOT NULL,               -- rises in the order in which replicas became allowed
    beat_interval interval    NOT NULL,
    beats         bigint      NOT NULL DEFAULT 1,
    started_at    timestamptz NOT NULL DEFAULT now(),
    seen_at       timestamptz NOT NULL DEFAULT now(),
    gone          text,                               -- why it no longer counts; NULL while it does
    PRIMARY KEY (namespace, id)
);

-- Written once, by the first replica of a release.
CREATE TABLE release_jobs (
    namespace    text     NOT NULL,
    release      text     NOT NULL,
    job          text     NOT NULL,
    name         text     NOT NULL,
    schedule     text     NOT NULL,
    time_zone    text     NOT NULL,
    resource     text     NOT NULL,
    per_tenant   boolean  NOT NULL,
    catch_up     integer  NOT NULL,
    max_attempts integer  NOT NULL,
    lease_ttl    interval NOT NULL,
    PRIMARY KEY (namespace, job, release)
);
CREATE INDEX release_jobs_of_release ON release_jobs (release COLLATE "C");

-- The releases, in order of rank, from which the table jobs was last derived.
CREATE TABLE lineups (
    namespace text PRIMARY KEY,
    releases  text   NOT NULL,
    revision  bigint NOT NULL DEFAULT 1 -- rises with every change of jobs or of the plans made from it
);

-- jobs holds the winning definition: that of the highest-ranking replica that has the job.
-- Its max_attempts is 0 for a job that is retried until its next tick.
ALTER TABLE jobs
    DROP COLUMN rosters,
    ADD COLUMN name             text,                               -- differs from job after a renaming
    ADD COLUMN catch_up         integer NOT NULL DEFAULT 1000,      -- 0 skips missed ticks
    ADD COLUMN since            timestamptz NOT NULL DEFAULT now(), -- when this schedule began to hold
    ADD COLUMN unplanned_from   text DEFAULT '',                    -- the tenant from which tick_queue may not match it yet
    ADD COLUMN unattended_since timestamptz;                        -- NULL while a replica has the job
UPDATE jobs SET name = job, unattended_since = seen_at;
ALTER TABLE jobs DROP COLUMN seen_at, ALTER COLUMN name SET NOT NULL, ALTER COLUMN catch_up DROP DEFAULT;
CREATE INDEX jobs_unplanned ON jobs (namespace, job) WHERE unplanned_from IS NOT NULL;

-- A renamed job stays stored under its first name, so both releases share its schedule, leases and keys.
CREATE TABLE job_aliases (
    namespace text NOT NULL,
    name      text NOT NULL,
    job       text NOT NULL,
    PRIMARY KEY (namespace, name)
);

-- Every job that has run. Each commit requires the revision that its claim read, so two executions
-- that disagree about a job's resource, or on whether a resource is split by tenant, exclude each other.
CREATE TABLE known_jobs (
    namespace         text    NOT NULL,
    job               text    NOT NULL,
    resource          text,                      -- NULL while another job uses it the other way
    per_tenant        boolean NOT NULL,
    revision          bigint  NOT NULL DEFAULT 1,
    forgotten_through timestamptz NOT NULL DEFAULT '-infinity', -- a tick up to here may have run, and left no record
    PRIMARY KEY (namespace, job)
);

-- Schema 7 kept the keys of ticks only as long as the history.
INSERT INTO known_jobs (namespace, job, per_tenant, forgotten_through)
SELECT namespace, job, false, coalesce(min(created_at) FILTER (WHERE done AND trigger_key LIKE 'tick:%'), now())
  FROM (SELECT namespace, job FROM jobs) j FULL JOIN checkpoints USING (namespace, job)
 GROUP BY namespace, job;

-- A tenant's ticks count from the moment that it was switched on, however much later a replica hears of it.
ALTER TABLE tenants ADD COLUMN changed_at timestamptz NOT NULL DEFAULT now();

CREATE TABLE tenant_changes (
    namespace text        NOT NULL,
    tenant    text        NOT NULL,
    id        bigint      GENERATED ALWAYS AS IDENTITY,
    active    boolean     NOT NULL,
    at        timestamptz NOT NULL,
    PRIMARY KEY (namespace, tenant, id)
);

CREATE FUNCTION log_tenant_change() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF coalesce(NEW.active, false) <> coalesce(OLD.active, false) THEN
        INSERT INTO tenant_changes (namespace, tenant, active, at)
        VALUES (coalesce(NEW.namespace, OLD.namespace), coalesce(NEW.tenant, OLD.tenant), coalesce(NEW.active, false),
                CASE WHEN NEW.changed_at <> OLD.changed_at OR TG_OP = 'INSERT' THEN NEW.changed_at ELSE now() END);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER log_tenant_change AFTER INSERT OR UPDATE OR DELETE ON tenants
    FOR EACH ROW EXECUTE FUNCTION log_tenant_change();

-- Ticks and executions ---------------------------------------------------------------------------

-- One record for each tick, trigger key or request. Its primary key is what makes a key commit once.
-- A key is 'tick:' and a time in UTC, 'trigger:' and the caller's key, 'request:' and the number of
-- an operator's "run now", or 'missed:' and the first of a run of missed ticks.
CREATE TABLE ticks (
    namespace   text        NOT NULL,
    job         text        NOT NULL,
    key         text        NOT NULL,
    tenant      text        NOT NULL,
    tick        timestamptz NOT NULL,
    outcome     text,                 -- COMMITTED, GAVE_UP or MISSED; NULL while it has none
    finished_at timestamptz,
    keep_until  timestamptz,          -- set by its writer; NULL keeps it, and -infinity is not known
    error       text,                 -- of the last failure, or what the job returned after its commit
    failures    integer NOT NULL DEFAULT 0,
    takeovers   integer NOT NULL DEFAULT 0,

    -- What its batches have left.
    owner              text,          -- of the last commit
    batches            integer NOT NULL DEFAULT 0,
    checkpoint         bytea,
    checkpoint_version integer NOT NULL DEFAULT 0,

    -- The execution that committed it.
    execution_id      bigint,
    conflict_key      text,
    token             bigint,
    execution_batches integer,
    started_at        timestamptz,
    replica           text,

    -- A run of missed ticks. One that is run by hand later gets a record of its own, which then holds for it.
    missed_last     timestamptz,
    missed_ticks    integer,
    missed_schedule text,
    missed_zone     text,

    PRIMARY KEY (namespace, job, key, tenant)
);

-- What replicas see through: an entry for each lane's schedule, and one for each request.
CREATE TABLE tick_queue (
    namespace text        NOT NULL,
    job       text        NOT NULL,
    tenant    text        NOT NULL,
    request   text        NOT NULL,                           -- its key; '' for the schedule
    stamp     uuid        NOT NULL DEFAULT gen_random_uuid(), -- a replica that holds an older one changes nothing
    queued_at timestamptz NOT NULL DEFAULT now(),
    due_at    timestamptz NOT NULL DEFAULT now(),             -- when a replica looks next: a tick, a retry, or a check on the owner
    parked    boolean     NOT NULL DEFAULT false,             -- paused or unattended, so polls of the shared line need not step over it

    -- The cursor, and the schedule by which it was computed.
    schedule  text          NOT NULL DEFAULT '',
    time_zone text          NOT NULL DEFAULT '',
    next_tick timestamptz,
    carried   timestamptz[] NOT NULL DEFAULT '{}',

    -- The tick that has started.
    key           text,
    tick          timestamptz,
    owner         text,        -- the execution that claimed it and has not reported back
    waits_because text,        -- an outage or a refusal
    waiting_for   text,        -- a resource that another execution holds
    waiting_since timestamptz,
    last_key      text,        -- of the last record that got an outcome

    oldest timestamptz GENERATED ALWAYS AS (coalesce(tick, carried[1], next_tick)) STORED,
    line   text        GENERATED ALWAYS AS (CASE WHEN request <> '' THEN job || '/requests' WHEN tenant <> '' THEN job ELSE '' END) STORED,
    PRIMARY KEY (namespace, job, tenant, request)
);

CREATE SEQUENCE request_ids;
GRANT USAGE ON SEQUENCE request_ids TO PUBLIC;
SELECT setval('request_ids', nextval(pg_get_serial_sequence('run_requests', 'id')));

-- Executions that no tick's record holds: those that did not commit, and the rare one whose key has committed again since.
ALTER TABLE uncommitted_executions RENAME TO other_executions;
ALTER TABLE other_executions DROP CONSTRAINT uncommitted_executions_state_check, ADD COLUMN replica text;
DO $$
DECLARE
    old text;
BEGIN
    FOR old IN SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = 'other_executions'::regclass LOOP
        EXECUTE format('ALTER INDEX %I RENAME TO %I', old, replace(old, 'uncommitted', 'other'));
    END LOOP;
END $$;

INSERT INTO ticks (namespace, job, key, tenant, tick, outcome, finished_at, keep_until, owner, checkpoint, checkpoint_version,
                   execution_id, conflict_key, token, execution_batches, started_at)
SELECT c.namespace, c.job, c.trigger_key, c.tenant,
       CASE WHEN c.trigger_key LIKE 'tick:%' THEN substr(c.trigger_key, 6)::timestamptz
            ELSE coalesce(q.requested_at, x.started_at, u.started_at, r.claimed_at, c.created_at) END,
       o.outcome, CASE WHEN o.outcome IS NOT NULL THEN coalesce(x.finished_at, c.created_at) END,
       CASE WHEN o.outcome IS NOT NULL THEN '-infinity'::timestamptz END, c.owner, c.position, c.schema_version,
       x.id, x.conflict_key, x.token, x.batches, x.started_at
  FROM checkpoints c
  LEFT JOIN committed_executions x   ON (x.namespace, x.owner) = (c.namespace, c.owner)
  LEFT JOIN other_executions u       ON (u.namespace, u.owner) = (c.namespace, c.owner)
  LEFT JOIN resources r              ON (r.namespace, r.claimed_owner) = (c.namespace, c.owner)
  LEFT JOIN run_requests q           ON (q.namespace, 'request:' || q.id) = (c.namespace, c.trigger_key)
  LEFT JOIN schedules s              ON (s.namespace, s.job, s.tenant) = (c.namespace, c.job, c.tenant)
 CROSS JOIN LATERAL (SELECT CASE
       WHEN c.done THEN 'COMMITTED'
       WHEN c.trigger_key LIKE 'request:%' AND q.id IS NULL THEN 'GAVE_UP'
       WHEN c.trigger_key LIKE 'tick:%' THEN CASE WHEN s.next_tick IS DISTINCT FROM substr(c.trigger_key, 6)::timestamptz THEN 'GAVE_UP' END
       END) o (outcome);

INSERT INTO other_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at, state)
SELECT x.*, 'COMMITTED' FROM committed_executions x
 WHERE NOT EXISTS (SELECT FROM checkpoints c WHERE (c.namespace, c.owner) = (x.namespace, x.owner))
ON CONFLICT DO NOTHING;

CREATE FUNCTION utc_text(t timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN to_char(t AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"');

-- Of a schedule's past, schema 7 knew the failures of its started tick, and the outcome of the one before.
INSERT INTO ticks (namespace, job, key, tenant, tick, failures, error)
SELECT namespace, job, 'tick:' || utc_text(next_tick), tenant, next_tick, failures, last_error FROM schedules WHERE failures > 0
ON CONFLICT (namespace, job, key, tenant) DO UPDATE SET failures = excluded.failures, error = excluded.error WHERE ticks.outcome IS NULL;

INSERT INTO ticks (namespace, job, key, tenant, tick, outcome, finished_at, keep_until, error)
SELECT namespace, job, 'tick:' || utc_text(last_tick), tenant, last_tick, last_outcome, last_tick, '-infinity',
       CASE WHEN failures = 0 THEN last_error END
  FROM schedules WHERE last_outcome IS NOT NULL
ON CONFLICT (namespace, job, key, tenant) DO UPDATE SET error = excluded.error WHERE ticks.outcome = 'GAVE_UP';

INSERT INTO tick_queue (namespace, job, tenant, request, due_at, parked, schedule, time_zone, next_tick, key, tick, last_key)
SELECT namespace, job, tenant, '', due_at, parked AND tenant = '', schedule, time_zone,
       CASE WHEN schedule = '' THEN NULL WHEN started THEN next_tick + interval '1 second' ELSE next_tick END,
       CASE WHEN started THEN 'tick:' || utc_text(next_tick) END, CASE WHEN started THEN next_tick END, 'tick:' || utc_text(last_tick)
  FROM schedules JOIN jobs USING (namespace, job);

INSERT INTO tick_queue (namespace, job, tenant, request, queued_at, due_at, key, tick)
SELECT namespace, job, tenant, 'request:' || id, requested_at, due_at, 'request:' || id, requested_at FROM run_requests;

DROP TABLE checkpoints, committed_executions, schedules, run_requests;

-- While a table is small, the planner finds any index that starts like the primary key as good as that, and a connection
-- that keeps such a plan later reads the whole namespace for each row. So every other index has a condition, or a
-- collation, that only the queries meant for it repeat.
CREATE INDEX ticks_to_prune    ON ticks (namespace, keep_until) WHERE keep_until IS NOT NULL;
CREATE INDEX ticks_lost        ON ticks (namespace, job, finished_at) WHERE outcome IN ('GAVE_UP', 'MISSED');
CREATE INDEX ticks_by_owner    ON ticks (owner) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_newest      ON ticks (namespace COLLATE "C", execution_id) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_of_job      ON ticks (job, namespace, execution_id) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_of_resource ON ticks (conflict_key, namespace, execution_id) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_of_tenant   ON ticks (tenant, namespace, execution_id) WHERE execution_id IS NOT NULL AND tenant <> '';

CREATE INDEX tick_queue_due     ON tick_queue (namespace, line, due_at) WHERE NOT parked;
CREATE INDEX tick_queue_oldest  ON tick_queue (namespace, job, oldest, tenant) WHERE request = '' AND oldest IS NOT NULL;
CREATE INDEX tick_queue_waiting ON tick_queue (namespace, waiting_for, waiting_since) WHERE waiting_for IS NOT NULL;
-- A lane has at most one "run now" waiting.
CREATE UNIQUE INDEX tick_queue_run_now ON tick_queue (namespace, job, tenant) WHERE request LIKE 'request:%';

-- Lists of running executions read only the resources that are not idle. A claim clears the mark and
-- a heartbeat sets it, so on a busy resource it never changes, and no update touches an index.
ALTER TABLE resources ADD COLUMN claimed_replica text, ADD COLUMN idle boolean NOT NULL DEFAULT true;
ALTER TABLE resources ALTER COLUMN idle SET DEFAULT false;
UPDATE resources SET idle = false WHERE claim_open AND claimed_owner IS NOT NULL;
CREATE INDEX resources_in_use ON resources (namespace) WHERE NOT idle;

CREATE OR REPLACE FUNCTION keep_execution() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO other_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, state, replica)
    VALUES (OLD.namespace, OLD.claimed_owner, OLD.claimed_id, OLD.claimed_job, OLD.claimed_tenant, OLD.claimed_key, OLD.conflict_key,
            OLD.claimed_token, CASE WHEN OLD.fence = OLD.claimed_token THEN OLD.fence_batch ELSE 0 END, OLD.claimed_at, 'RUNNING',
            OLD.claimed_replica)
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

-- The condition on id stands outside, because the planner reads a branch in index order only if the branch has none.
CREATE VIEW executions AS SELECT * FROM (
    SELECT * FROM other_executions
    UNION ALL
    SELECT namespace, owner, execution_id, job, tenant, key, conflict_key, token, execution_batches, started_at, finished_at,
           'COMMITTED'::text, CASE WHEN error IS NOT NULL THEN 'DOMAIN_FAILURE' END, error, replica
      FROM ticks
    UNION ALL
    SELECT namespace, claimed_owner, claimed_id, claimed_job, claimed_tenant, claimed_key, conflict_key, claimed_token,
           CASE WHEN fence = claimed_token THEN fence_batch ELSE 0 END, claimed_at, NULL::timestamptz,
           'RUNNING'::text, NULL::text, NULL::text, claimed_replica
      FROM resources r
     WHERE NOT idle AND claim_open AND claimed_owner IS NOT NULL
       -- A claim can land after its worker has given up on it, and recorded that.
       AND NOT EXISTS (SELECT FROM other_executions WHERE namespace = r.namespace AND owner = r.claimed_owner)
) x WHERE id IS NOT NULL;

-- Transactions -----------------------------------------------------------------------------------

-- Providers and effects --------------------------------------------------------------------------

-- The console ------------------------------------------------------------------------------------

-- The job returned without calling Commit, so the key is done and none of the job's writes was fenced.
ALTER TABLE ticks ADD COLUMN unfenced boolean NOT NULL DEFAULT false;

-- For a job's calendar. A tick that commits enters neither.
CREATE INDEX ticks_lost_by_time ON ticks (job COLLATE "C", namespace, coalesce(missed_last, tick))
    WHERE outcome IN ('GAVE_UP', 'MISSED') AND (key LIKE 'tick:%' OR key LIKE 'missed:%');
CREATE INDEX ticks_lost_by_tenant ON ticks (namespace COLLATE "C", tenant, job, coalesce(missed_last, tick))
    WHERE outcome IN ('GAVE_UP', 'MISSED') AND (key LIKE 'tick:%' OR key LIKE 'missed:%');

-- The end ----------------------------------------------------------------------------------------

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
