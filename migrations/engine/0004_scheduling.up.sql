-- What is scheduled, and how far each schedule has come.
--
-- A trigger_key in checkpoints and executions says where it came from:
-- 'tick:2026-07-01T02:00:00Z', 'trigger:' and the caller's key, or 'request:' and a run request's id.

-- Replicas write every column but paused: when they start, and then as a heartbeat.
CREATE TABLE jobs (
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
CREATE TABLE schedules (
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
    FOREIGN KEY (namespace, job) REFERENCES jobs ON DELETE CASCADE
);

CREATE INDEX schedules_due ON schedules (namespace, due_at) WHERE NOT parked;

-- "Run now". An operator inserts a row; a replica runs it and deletes it once it has
-- committed or failed. The primary key bounds the table.
CREATE TABLE run_requests (
    namespace    text        NOT NULL,
    job          text        NOT NULL,
    tenant       text        NOT NULL,
    id           bigint      GENERATED ALWAYS AS IDENTITY,
    requested_at timestamptz NOT NULL DEFAULT now(),
    due_at       timestamptz NOT NULL DEFAULT now(), -- by replicas: when one looks next
    PRIMARY KEY (namespace, job, tenant),
    FOREIGN KEY (namespace, job) REFERENCES jobs ON DELETE CASCADE
);

-- The conditions of these indexes are always true. 0006_console says why they are there.
CREATE INDEX run_requests_due ON run_requests (namespace, due_at) WHERE id > 0;

-- Retention finds old rows through these.
ALTER TABLE checkpoints ADD COLUMN created_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX checkpoints_by_age ON checkpoints (namespace, created_at) WHERE created_at < 'infinity';
CREATE INDEX executions_by_age ON executions (namespace, started_at) WHERE id > 0;
