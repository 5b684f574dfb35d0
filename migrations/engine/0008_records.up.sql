-- Stores what the engine used to infer: what became of each tick, who is running what,
-- what each effect was promised, and whether each provider is well.

DROP VIEW jobsafety.execution_states, jobsafety.executions;

-- Replicas and jobs ------------------------------------------------------------------------------

-- One row for each call of Run.
CREATE TABLE jobsafety.replicas (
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

-- What the clock showed when the namespace was last pruned.
CREATE TABLE jobsafety.prunings (
    namespace text        PRIMARY KEY,
    pruned_at timestamptz NOT NULL,
    leap      tstzrange            -- a long gap between two prunings, while it may still turn out to be the clock's error
);

-- Written once, by the first replica of a release.
CREATE TABLE jobsafety.release_jobs (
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
CREATE INDEX release_jobs_of_release ON jobsafety.release_jobs (release COLLATE "C");

-- The releases, in order of rank, from which the table jobs was last derived.
CREATE TABLE jobsafety.lineups (
    namespace text PRIMARY KEY,
    releases  text   NOT NULL,
    revision  bigint NOT NULL DEFAULT 1 -- rises with every change of jobs or of the plans made from it
);

-- jobs holds the winning definition: that of the highest-ranking replica that has the job.
-- Its max_attempts is 0 for a job that is retried until its next tick.
ALTER TABLE jobsafety.jobs
    DROP COLUMN rosters,
    ADD COLUMN name             text,                               -- differs from job after a renaming
    ADD COLUMN catch_up         integer NOT NULL DEFAULT 1000,      -- 0 skips missed ticks
    ADD COLUMN since            timestamptz NOT NULL DEFAULT now(), -- when this schedule began to hold
    ADD COLUMN unplanned_from   text DEFAULT '',                    -- the tenant from which tick_queue may not match it yet
    ADD COLUMN unattended_since timestamptz;                        -- NULL while a replica has the job
UPDATE jobsafety.jobs SET name = job, unattended_since = seen_at;
ALTER TABLE jobsafety.jobs DROP COLUMN seen_at, ALTER COLUMN name SET NOT NULL, ALTER COLUMN catch_up DROP DEFAULT;
CREATE INDEX jobs_unplanned ON jobsafety.jobs (namespace, job) WHERE unplanned_from IS NOT NULL;

-- Every name that a job has had. It stays stored under its first, so all releases share its schedule, leases and keys.
CREATE TABLE jobsafety.job_aliases (
    namespace text NOT NULL,
    name      text NOT NULL,
    job       text NOT NULL,
    PRIMARY KEY (namespace, name)
);
CREATE INDEX job_aliases_renamed ON jobsafety.job_aliases (namespace) WHERE name <> job;

-- Every job that has run. Each commit requires the revision that its claim read, so two executions
-- that disagree about a job's resource, or on whether a resource is split by tenant, exclude each other.
CREATE TABLE jobsafety.known_jobs (
    namespace         text    NOT NULL,
    job               text    NOT NULL,
    resource          text,                      -- NULL while another release has renamed it, or uses it the other way
    per_tenant        boolean NOT NULL,
    revision          bigint  NOT NULL DEFAULT 1,
    forgotten_through timestamptz NOT NULL DEFAULT '-infinity', -- a tick up to here may have run, and left no record
    PRIMARY KEY (namespace, job)
);

-- Schema 7 kept the keys of ticks only as long as the history.
INSERT INTO jobsafety.known_jobs (namespace, job, per_tenant, forgotten_through)
SELECT namespace, job, false, coalesce(min(created_at) FILTER (WHERE done AND trigger_key LIKE 'tick:%'), now())
  FROM (SELECT namespace, job FROM jobsafety.jobs) j FULL JOIN jobsafety.checkpoints USING (namespace, job)
 GROUP BY namespace, job;

-- A tenant's ticks count from the moment that it was switched on, however much later a replica hears of it.
ALTER TABLE jobsafety.tenants ADD COLUMN changed_at timestamptz NOT NULL DEFAULT now();

CREATE TABLE jobsafety.tenant_changes (
    namespace text        NOT NULL,
    tenant    text        NOT NULL,
    id        bigint      GENERATED ALWAYS AS IDENTITY,
    active    boolean     NOT NULL,
    at        timestamptz NOT NULL,
    PRIMARY KEY (namespace, tenant, id)
);

CREATE FUNCTION jobsafety.log_tenant_change() RETURNS trigger LANGUAGE plpgsql SET search_path = jobsafety AS $$
BEGIN
    IF coalesce(NEW.active, false) <> coalesce(OLD.active, false) THEN
        INSERT INTO jobsafety.tenant_changes (namespace, tenant, active, at)
        VALUES (coalesce(NEW.namespace, OLD.namespace), coalesce(NEW.tenant, OLD.tenant), coalesce(NEW.active, false),
                CASE WHEN NEW.changed_at <> OLD.changed_at OR TG_OP = 'INSERT' THEN NEW.changed_at ELSE now() END);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER log_tenant_change AFTER INSERT OR UPDATE OR DELETE ON jobsafety.tenants
    FOR EACH ROW EXECUTE FUNCTION jobsafety.log_tenant_change();

-- Ticks and executions ---------------------------------------------------------------------------

-- One record for each tick, trigger key or request. Its primary key is what makes a key commit once.
-- A key is 'tick:' and a time in UTC, 'trigger:' and the caller's key, 'request:' and the number of
-- an operator's "run now", or 'missed:' and the first of a run of missed ticks.
CREATE TABLE jobsafety.ticks (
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
CREATE TABLE jobsafety.tick_queue (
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

CREATE SEQUENCE jobsafety.request_ids;
GRANT USAGE ON SEQUENCE jobsafety.request_ids TO PUBLIC;
SELECT setval('jobsafety.request_ids', nextval(pg_get_serial_sequence('jobsafety.run_requests', 'id')));

-- Executions that no tick's record holds: those that did not commit, and the rare one whose key has committed again since.
ALTER TABLE jobsafety.uncommitted_executions RENAME TO other_executions;
ALTER TABLE jobsafety.other_executions DROP CONSTRAINT uncommitted_executions_state_check, ADD COLUMN replica text;
DO $$
DECLARE
    old text;
BEGIN
    FOR old IN SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = 'jobsafety.other_executions'::regclass LOOP
        EXECUTE format('ALTER INDEX jobsafety.%I RENAME TO %I', old, replace(old, 'uncommitted', 'other'));
    END LOOP;
END $$;

INSERT INTO jobsafety.ticks (namespace, job, key, tenant, tick, outcome, finished_at, keep_until, owner, checkpoint, checkpoint_version,
                   execution_id, conflict_key, token, execution_batches, started_at)
SELECT c.namespace, c.job, c.trigger_key, c.tenant,
       CASE WHEN c.trigger_key LIKE 'tick:%' THEN substr(c.trigger_key, 6)::timestamptz
            ELSE coalesce(q.requested_at, x.started_at, u.started_at, r.claimed_at, c.created_at) END,
       o.outcome, CASE WHEN o.outcome IS NOT NULL THEN coalesce(x.finished_at, c.created_at) END,
       CASE WHEN o.outcome IS NOT NULL THEN '-infinity'::timestamptz END, c.owner, c.position, c.schema_version,
       x.id, x.conflict_key, x.token, x.batches, x.started_at
  FROM jobsafety.checkpoints c
  LEFT JOIN jobsafety.committed_executions x   ON (x.namespace, x.owner) = (c.namespace, c.owner)
  LEFT JOIN jobsafety.other_executions u       ON (u.namespace, u.owner) = (c.namespace, c.owner)
  LEFT JOIN jobsafety.resources r              ON (r.namespace, r.claimed_owner) = (c.namespace, c.owner)
  LEFT JOIN jobsafety.run_requests q           ON (q.namespace, 'request:' || q.id) = (c.namespace, c.trigger_key)
  LEFT JOIN jobsafety.schedules s              ON (s.namespace, s.job, s.tenant) = (c.namespace, c.job, c.tenant)
 CROSS JOIN LATERAL (SELECT CASE
       WHEN c.done THEN 'COMMITTED'
       WHEN c.trigger_key LIKE 'request:%' AND q.id IS NULL THEN 'GAVE_UP'
       WHEN c.trigger_key LIKE 'tick:%' THEN CASE WHEN s.next_tick IS DISTINCT FROM substr(c.trigger_key, 6)::timestamptz THEN 'GAVE_UP' END
       END) o (outcome);

INSERT INTO jobsafety.other_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at, state)
SELECT x.*, 'COMMITTED' FROM jobsafety.committed_executions x
 WHERE NOT EXISTS (SELECT FROM jobsafety.checkpoints c WHERE (c.namespace, c.owner) = (x.namespace, x.owner))
ON CONFLICT DO NOTHING;

CREATE FUNCTION jobsafety.utc_text(t timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN to_char(t AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"');

-- Of a schedule's past, schema 7 knew the failures of its started tick, and the outcome of the one before.
INSERT INTO jobsafety.ticks (namespace, job, key, tenant, tick, failures, error)
SELECT namespace, job, 'tick:' || jobsafety.utc_text(next_tick), tenant, next_tick, failures, last_error FROM jobsafety.schedules WHERE failures > 0
ON CONFLICT (namespace, job, key, tenant) DO UPDATE SET failures = excluded.failures, error = excluded.error WHERE ticks.outcome IS NULL;

INSERT INTO jobsafety.ticks (namespace, job, key, tenant, tick, outcome, finished_at, keep_until, error)
SELECT namespace, job, 'tick:' || jobsafety.utc_text(last_tick), tenant, last_tick, last_outcome, last_tick, '-infinity',
       CASE WHEN failures = 0 THEN last_error END
  FROM jobsafety.schedules WHERE last_outcome IS NOT NULL
ON CONFLICT (namespace, job, key, tenant) DO UPDATE SET error = excluded.error WHERE ticks.outcome = 'GAVE_UP';

INSERT INTO jobsafety.tick_queue (namespace, job, tenant, request, due_at, parked, schedule, time_zone, next_tick, key, tick, last_key)
SELECT namespace, job, tenant, '', due_at, parked AND tenant = '', schedule, time_zone,
       CASE WHEN schedule = '' THEN NULL WHEN started THEN next_tick + interval '1 second' ELSE next_tick END,
       CASE WHEN started THEN 'tick:' || jobsafety.utc_text(next_tick) END, CASE WHEN started THEN next_tick END,
       'tick:' || jobsafety.utc_text(last_tick)
  FROM jobsafety.schedules JOIN jobsafety.jobs USING (namespace, job);

INSERT INTO jobsafety.tick_queue (namespace, job, tenant, request, queued_at, due_at, key, tick)
SELECT namespace, job, tenant, 'request:' || id, requested_at, due_at, 'request:' || id, requested_at FROM jobsafety.run_requests;

DROP TABLE jobsafety.checkpoints, jobsafety.committed_executions, jobsafety.schedules, jobsafety.run_requests;

-- While a table is small, the planner finds any index that starts like the primary key as good as that, and a connection
-- that keeps such a plan later reads the whole namespace for each row. So every other index has a condition, or a
-- collation, that only the queries meant for it repeat.
CREATE INDEX ticks_to_prune    ON jobsafety.ticks (namespace, keep_until) WHERE keep_until IS NOT NULL;
CREATE INDEX ticks_lost        ON jobsafety.ticks (namespace, job, finished_at) WHERE outcome IN ('GAVE_UP', 'MISSED');
CREATE INDEX ticks_by_owner    ON jobsafety.ticks (owner) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_newest      ON jobsafety.ticks (namespace COLLATE "C", execution_id) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_of_job      ON jobsafety.ticks (job, namespace, execution_id) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_of_resource ON jobsafety.ticks (conflict_key, namespace, execution_id) WHERE execution_id IS NOT NULL;
CREATE INDEX ticks_of_tenant   ON jobsafety.ticks (tenant, namespace, execution_id) WHERE execution_id IS NOT NULL AND tenant <> '';

CREATE INDEX tick_queue_due     ON jobsafety.tick_queue (namespace, line, due_at) WHERE NOT parked;
CREATE INDEX tick_queue_oldest  ON jobsafety.tick_queue (namespace, job, oldest, tenant) WHERE request = '' AND oldest IS NOT NULL;
CREATE INDEX tick_queue_waiting ON jobsafety.tick_queue (namespace, waiting_for, waiting_since) WHERE waiting_for IS NOT NULL;
CREATE INDEX tick_queue_requests ON jobsafety.tick_queue (namespace COLLATE "C", queued_at) WHERE request <> '';
-- A lane has at most one "run now" waiting.
CREATE UNIQUE INDEX tick_queue_run_now ON jobsafety.tick_queue (namespace, job, tenant) WHERE request LIKE 'request:%';

-- Lists of running executions read only the resources that are not idle. A claim clears the mark and
-- a heartbeat sets it, so on a busy resource it never changes, and no update touches an index.
ALTER TABLE jobsafety.resources ADD COLUMN claimed_replica text, ADD COLUMN idle boolean NOT NULL DEFAULT true;
ALTER TABLE jobsafety.resources ALTER COLUMN idle SET DEFAULT false;
UPDATE jobsafety.resources SET idle = false WHERE claim_open AND claimed_owner IS NOT NULL;
CREATE INDEX resources_in_use ON jobsafety.resources (namespace) WHERE NOT idle;

CREATE OR REPLACE FUNCTION jobsafety.keep_execution() RETURNS trigger LANGUAGE plpgsql SET search_path = jobsafety AS $$
BEGIN
    INSERT INTO jobsafety.other_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, state, replica)
    VALUES (OLD.namespace, OLD.claimed_owner, OLD.claimed_id, OLD.claimed_job, OLD.claimed_tenant, OLD.claimed_key, OLD.conflict_key,
            OLD.claimed_token, CASE WHEN OLD.fence = OLD.claimed_token THEN OLD.fence_batch ELSE 0 END, OLD.claimed_at, 'RUNNING',
            OLD.claimed_replica)
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

-- The condition on id stands outside, because the planner reads a branch in index order only if the branch has none.
CREATE VIEW jobsafety.executions AS SELECT * FROM (
    SELECT * FROM jobsafety.other_executions
    UNION ALL
    SELECT namespace, owner, execution_id, job, tenant, key, conflict_key, token, execution_batches, started_at, finished_at,
           'COMMITTED'::text, CASE WHEN error IS NOT NULL THEN 'DOMAIN_FAILURE' END, error, replica
      FROM jobsafety.ticks
    UNION ALL
    SELECT namespace, claimed_owner, claimed_id, claimed_job, claimed_tenant, claimed_key, conflict_key, claimed_token,
           CASE WHEN fence = claimed_token THEN fence_batch ELSE 0 END, claimed_at, NULL::timestamptz,
           'RUNNING'::text, NULL::text, NULL::text, claimed_replica
      FROM jobsafety.resources r
     WHERE NOT idle AND claim_open AND claimed_owner IS NOT NULL
       -- A claim can land after its worker has given up on it, and recorded that.
       AND NOT EXISTS (SELECT FROM jobsafety.other_executions WHERE namespace = r.namespace AND owner = r.claimed_owner)
) x WHERE id IS NOT NULL;

-- Providers and effects --------------------------------------------------------------------------

-- Promoting a standby, or restoring to a point in time, starts a new timeline. Commits may have been lost with the old one.
CREATE FUNCTION jobsafety.timeline() RETURNS bigint LANGUAGE sql
RETURN CASE WHEN NOT pg_is_in_recovery() THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint END;

ALTER TABLE jobsafety.namespaces
    ADD COLUMN timeline       bigint NOT NULL DEFAULT jobsafety.timeline(), -- the one that epoch accounts for
    ADD COLUMN failed_over_at timestamptz;                        -- when a replica last found another

-- A provider as one configuration has it. Each effect names the route of the client that enqueued it. Rows never change,
-- and id is a hash of the other columns. It is not unique, so that a caller's transaction can add one without blocking others.
CREATE TABLE jobsafety.routes (
    namespace   text    NOT NULL,
    provider    text    NOT NULL,
    id          text    NOT NULL,
    destination text    NOT NULL, -- a webhook's host and a hash of its URL, or a provider's Go type; '' is not known
    credentials text    NOT NULL, -- 16 bits each of the hashes of an account and of the signing secrets, with a slash between; '' is not known
    jobs        text[]  NOT NULL, -- which tell one service from another
    on_receipt  boolean NOT NULL,
    on_declined boolean NOT NULL,
    has_run     boolean NOT NULL DEFAULT false -- this row was written by a replica, and not with an effect
);
CREATE INDEX routes_of_provider ON jobsafety.routes (namespace, provider, id);
ALTER TABLE jobsafety.replicas ADD COLUMN routes text[] NOT NULL DEFAULT '{}';

ALTER TABLE jobsafety.providers
    ADD COLUMN repeat_is_harmless boolean NOT NULL DEFAULT false,
    ADD COLUMN held_at            timestamptz; -- by an operator
ALTER TABLE jobsafety.providers ALTER COLUMN repeat_is_harmless DROP DEFAULT;

-- A row for each destination whose latest calls have all failed.
CREATE TABLE jobsafety.provider_waits (
    namespace   text        NOT NULL,
    provider    text        NOT NULL,
    destination text        NOT NULL,
    failures    bigint      NOT NULL,
    since       timestamptz NOT NULL,
    failed_at   timestamptz NOT NULL,
    last_reply  text        NOT NULL,
    until       timestamptz,          -- no call before this, and then one at a time; NULL while the fault may be the effects' own
    PRIMARY KEY (namespace, provider, destination)
);

CREATE VIEW jobsafety.provider_states AS
SELECT p.namespace, p.provider,
       CASE WHEN held_at IS NOT NULL OR failed_at >= since + interval '1 minute' THEN 'HELD'
            WHEN until IS NOT NULL THEN 'BACKING_OFF' ELSE 'WORKING' END AS state,
       held_at, since AS failing_since, until AS next_try, last_reply
  FROM jobsafety.providers p LEFT JOIN LATERAL (
       SELECT * FROM jobsafety.provider_waits w WHERE (w.namespace, w.provider) = (p.namespace, p.provider) AND until IS NOT NULL
        ORDER BY failed_at DESC LIMIT 1) w ON true;

-- One record for each effect, written when it is enqueued and again when it becomes final.
CREATE TABLE jobsafety.effect_records (
    id            bigint      GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    namespace     text        NOT NULL,
    operation_id  text        NOT NULL,
    owner         text        NOT NULL, -- the execution that enqueued it; '' for a caller's own transaction
    tenant        text        NOT NULL,
    source        text        NOT NULL, -- what enqueued it, in words
    provider      text        NOT NULL,
    route         text        NOT NULL,
    effect_key    text        NOT NULL,
    ordering_key  text,
    body          bytea       NOT NULL,
    trace_parent  text,
    created_at    timestamptz NOT NULL,
    keep_for      interval,             -- its writer's KeepKeys, if that is known

    outcome       text,                 -- CONFIRMED, DECLINED or ABANDONED; NULL while it is in effect_queue
    finished_at   timestamptz,
    keep_until    timestamptz,          -- -infinity is not known
    attempts      integer,
    first_sent_at timestamptz,
    reply         text                  -- for CONFIRMED, the receipt
);

-- The open effects. The table stays small, so autovacuum comes to it however many records are kept.
--
-- A directive replaces the relay's own choice at the next attempt:
--   LOOKUP   ask the provider, and send nothing.
--   RESEND   send once, whatever the window. Reserving the effect uses it up.
--   RETRY    the same, but only if it still cannot duplicate the effect.
--   CONFIRM, DECLINE, ABANDON   the outcome is known, and waits for its callback. The provider is not called.
CREATE TABLE jobsafety.effect_queue (
    id           bigint      PRIMARY KEY,
    namespace    text        NOT NULL,
    operation_id text        NOT NULL,
    provider     text        NOT NULL,
    route        text        NOT NULL,
    state        text        NOT NULL DEFAULT 'PENDING', -- or IN_FLIGHT, UNKNOWN, MANUAL_REVIEW
    due_at       timestamptz,          -- the next try, or the end of a reservation; NULL in review, and while parked
    scheduled_at timestamptz NOT NULL, -- when due_at was set
    attempts     integer     NOT NULL DEFAULT 0,
    spent        integer     NOT NULL DEFAULT 0, -- those that count towards the limit
    claimed_at   timestamptz,
    refused_at   timestamptz,
    last_reply   text,
    directive    text,
    known_reply  bytea,                -- for the callback; in UTF-8, whatever the database's encoding

    -- An entry is parked while an older one with its ordering key is open. The end of that one makes it due.
    ordering_key text,
    follows      bigint,                         -- the previous one of its commit
    is_first     boolean NOT NULL DEFAULT false, -- so it need not look for an older one

    -- What held at the first send that may have been applied. The rest means nothing while first_sent_at is NULL.
    first_sent_at      timestamptz,
    sent_to            text,
    deduplicates_for   interval,
    repeat_is_harmless boolean,

    -- A replica reads only the lines that it can serve, and so steps over nothing.
    line text GENERATED ALWAYS AS (route || CASE WHEN directive = 'CONFIRM' THEN '/receipt'
                                                 WHEN directive IN ('DECLINE', 'ABANDON') THEN '/decline' ELSE '' END) STORED
);

-- Schema 7 did not store where an effect was meant to go, so any replica with its provider may send it.
INSERT INTO jobsafety.routes (namespace, provider, id, destination, credentials, jobs, on_receipt, on_declined)
SELECT DISTINCT namespace, provider, 'any:' || provider, '', '', '{}'::text[], false, false FROM jobsafety.effects;

INSERT INTO jobsafety.effect_records (id, namespace, operation_id, owner, tenant, source, provider, route, effect_key, ordering_key, body, created_at,
                            outcome, finished_at, keep_until, attempts, first_sent_at, reply)
SELECT e.id, e.namespace, e.operation_id, e.owner, coalesce(x.tenant, ''), coalesce('job "' || x.job || '"', 'a job'),
       provider, 'any:' || provider, effect_key, ordering_key, body, created_at,
       f.state, f.due_at, f.keep_until, f.attempts, f.first_sent_at, coalesce(receipt, f.last_reply)
  FROM jobsafety.effects e
  LEFT JOIN jobsafety.receipts USING (namespace, operation_id)
  LEFT JOIN jobsafety.executions x USING (namespace, owner)
  LEFT JOIN LATERAL (SELECT e.state, e.due_at, '-infinity'::timestamptz AS keep_until, e.attempts, e.first_sent_at, e.last_reply
                      WHERE e.state IN ('CONFIRMED', 'DECLINED', 'ABANDONED')) f ON true
ON CONFLICT DO NOTHING;
SELECT setval(pg_get_serial_sequence('jobsafety.effect_records', 'id'), nextval(pg_get_serial_sequence('jobsafety.effects', 'id')));

INSERT INTO jobsafety.effect_queue (id, namespace, operation_id, provider, route, state, due_at, scheduled_at, attempts, spent, last_reply,
                          directive, known_reply, ordering_key, first_sent_at, sent_to, deduplicates_for, repeat_is_harmless)
SELECT id, namespace, operation_id, provider, 'any:' || provider, state, CASE WHEN state <> 'MANUAL_REVIEW' THEN due_at END,
       least(due_at, now()), attempts, CASE WHEN first_sent_at IS NULL THEN 0 ELSE attempts END, last_reply,
       directive, convert_to(known_receipt, 'UTF8'), ordering_key, first_sent_at, '', coalesce(deduplicates_for, '0'), false
  FROM jobsafety.effects LEFT JOIN jobsafety.providers USING (namespace, provider)
 WHERE state NOT IN ('CONFIRMED', 'DECLINED', 'ABANDONED');

-- From now on an attempt gets its row when it reports back, or when the next attempt finds that it never did.
DROP TABLE jobsafety.receipts, jobsafety.effects CASCADE;

-- Effects from schema 7 have ids without the namespace, so it is this index that keeps their keys taken.
CREATE UNIQUE INDEX effects_by_key       ON jobsafety.effect_records (namespace, effect_key COLLATE "C", provider);
CREATE INDEX        effects_by_operation ON jobsafety.effect_records (operation_id, namespace);
CREATE INDEX        effects_of_execution ON jobsafety.effect_records (owner, namespace);
CREATE INDEX        effects_newest       ON jobsafety.effect_records (namespace, id) WHERE id > 0;
CREATE INDEX        effects_unconfirmed  ON jobsafety.effect_records (namespace, outcome, id) WHERE outcome <> 'CONFIRMED';
CREATE INDEX        effects_to_prune     ON jobsafety.effect_records (namespace, keep_until) WHERE keep_until IS NOT NULL;

CREATE INDEX effect_queue_due       ON jobsafety.effect_queue (namespace, line, due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX effect_queue_in_order  ON jobsafety.effect_queue (ordering_key, provider, namespace, id) WHERE ordering_key IS NOT NULL;
CREATE INDEX effect_queue_newest    ON jobsafety.effect_queue (namespace, id) WHERE id > 0;
CREATE INDEX effect_queue_in_review ON jobsafety.effect_queue (namespace, id) WHERE state = 'MANUAL_REVIEW';

CREATE FUNCTION jobsafety.refuse_key(message text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'JS003', MESSAGE = message;
END $$;

CREATE FUNCTION jobsafety.readable(utf8 bytea) RETURNS text LANGUAGE sql STABLE
RETURN CASE getdatabaseencoding() WHEN 'UTF8' THEN convert_from(utf8, 'UTF8') ELSE encode(utf8, 'escape') END;

-- These views are for reading. A replica of schema 7 that writes to them fails.
CREATE VIEW jobsafety.effects AS
SELECT r.id, r.namespace, r.operation_id, owner, tenant, source, r.provider, effect_key, r.ordering_key, body, created_at,
       coalesce(q.route, r.route) AS route,
       (SELECT destination FROM jobsafety.routes
         WHERE (namespace, provider, id) = (r.namespace, r.provider, coalesce(q.route, r.route)) LIMIT 1) AS destination,
       coalesce(outcome, state) AS state, outcome, finished_at, coalesce(q.attempts, r.attempts) AS attempts,
       coalesce(due_at, scheduled_at, finished_at) AS due_at, coalesce(due_at IS NULL AND state <> 'MANUAL_REVIEW', false) AS behind,
       directive, jobsafety.readable(known_reply) AS known_receipt, coalesce(last_reply, left(reply, 4096)) AS last_reply,
       CASE WHEN outcome = 'CONFIRMED' THEN reply END AS receipt,
       coalesce(q.first_sent_at, r.first_sent_at) AS first_sent_at, sent_to, deduplicates_for, repeat_is_harmless
  FROM jobsafety.effect_records r LEFT JOIN jobsafety.effect_queue q ON q.id = r.id;

-- The open rows of effects, found through the queue.
CREATE VIEW jobsafety.open_effects AS
SELECT q.id, q.namespace, q.operation_id, owner, tenant, source, q.provider, effect_key, q.ordering_key, body, created_at, q.route,
       (SELECT destination FROM jobsafety.routes WHERE (namespace, provider, id) = (q.namespace, q.provider, q.route) LIMIT 1) AS destination,
       state, outcome, finished_at, q.attempts,
       coalesce(due_at, scheduled_at) AS due_at, due_at IS NULL AND state <> 'MANUAL_REVIEW' AS behind,
       directive, jobsafety.readable(known_reply) AS known_receipt, last_reply, NULL::text AS receipt,
       q.first_sent_at, sent_to, deduplicates_for, repeat_is_harmless
  FROM jobsafety.effect_queue q JOIN jobsafety.effect_records r ON r.id = q.id;

CREATE VIEW jobsafety.receipts AS
SELECT namespace, operation_id, reply || '' AS receipt, finished_at AS received_at FROM jobsafety.effect_records WHERE outcome = 'CONFIRMED';

-- The console ------------------------------------------------------------------------------------

-- The job returned without calling Commit, so the key is done and none of the job's writes was fenced.
ALTER TABLE jobsafety.ticks ADD COLUMN unfenced boolean NOT NULL DEFAULT false;

-- For a job's calendar. A tick that commits enters neither.
CREATE INDEX ticks_lost_by_time ON jobsafety.ticks (job COLLATE "C", namespace, coalesce(missed_last, tick))
    WHERE outcome IN ('GAVE_UP', 'MISSED') AND (key LIKE 'tick:%' OR key LIKE 'missed:%');
CREATE INDEX ticks_lost_by_tenant ON jobsafety.ticks (namespace COLLATE "C", tenant, job, coalesce(missed_last, tick))
    WHERE outcome IN ('GAVE_UP', 'MISSED') AND (key LIKE 'tick:%' OR key LIKE 'missed:%');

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
