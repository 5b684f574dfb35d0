-- Whose write is current, and what became of each attempt.

CREATE TABLE resources (
    namespace     text    NOT NULL,
    conflict_key  text    NOT NULL,
    claimed_token bigint  NOT NULL,
    claimed_owner text,                       -- NULL once revoked
    fence         bigint  NOT NULL DEFAULT 0, -- the last accepted token; 0 is none
    fence_batch   integer NOT NULL DEFAULT 0,
    PRIMARY KEY (namespace, conflict_key)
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

-- A domain, because PostgreSQL parses a table's CHECK again for every statement.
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

-- Every check raises through this, so that a whole commit can travel as one batch.
-- A missing row gives NULL, which fails too.
CREATE FUNCTION require(reason text, holds boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF holds IS NOT TRUE THEN
        RAISE EXCEPTION USING ERRCODE = 'JS001', MESSAGE = reason;
    END IF;
END $$;
