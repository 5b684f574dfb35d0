-- The lab's first released schema, on top of the engine's schema 7. It never changes.

-- Every live sandbox, so that any server can clear up after one that crashed.
CREATE TABLE sandboxes (
    namespace  text PRIMARY KEY,
    redis_keys text[]      NOT NULL,
    expires_at timestamptz NOT NULL -- its server keeps moving this forward
);

-- A crash of PostgreSQL empties this table. It may also have undone a sandbox's
-- last claim, so a sandbox without its canary is replayed rather than trusted.
CREATE UNLOGGED TABLE canaries (namespace text PRIMARY KEY);

-- The business state that the scenarios' jobs fight over.
CREATE TABLE summaries (
    namespace    text   NOT NULL,
    conflict_key text   NOT NULL,
    value        bigint NOT NULL DEFAULT 0,
    writers      text[] NOT NULL DEFAULT '{}', -- the owner behind each write that landed
    PRIMARY KEY (namespace, conflict_key)
);

-- Finished runs. A row holds what rebuilds the run, and how it came out.
CREATE TABLE recent_runs (
    id                 bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scenario           text        NOT NULL,
    mode               text        NOT NULL,
    first_token        bigint      NOT NULL,
    expected           bigint      NOT NULL,
    final              bigint      NOT NULL,
    verdict            text        NOT NULL,
    finished_at        timestamptz NOT NULL DEFAULT now(),
    without_safeguards text        NOT NULL DEFAULT '' -- empty in an UNSAFE run means its scenario's own
);

-- The console never reads this schema, and the explorer pays for every index on each row that it writes.
DROP INDEX effects_newest, effects_by_key, effects_by_state, effects_open;
DROP INDEX committed_newest, committed_of_job, committed_of_resource, committed_of_key, committed_of_tenant,
    uncommitted_newest, uncommitted_of_job, uncommitted_of_resource, uncommitted_of_key, uncommitted_of_tenant,
    uncommitted_by_state, uncommitted_by_job_state, uncommitted_by_reason, uncommitted_in_trouble;

-- Only here can an execution commit after it has lost its claim. The evidence must then show it once, as committed,
-- and must go on showing the successor whose claim it closed.
CREATE FUNCTION account_for_stale_commit() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM uncommitted_executions WHERE namespace = NEW.namespace AND owner = NEW.owner;
    IF FOUND THEN
        UPDATE resources r SET claim_open = true
         WHERE namespace = NEW.namespace AND conflict_key = NEW.conflict_key
           AND NOT EXISTS (SELECT FROM committed_executions WHERE namespace = NEW.namespace AND owner = r.claimed_owner);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER account_for_stale_commit AFTER INSERT ON committed_executions FOR EACH ROW
    EXECUTE FUNCTION account_for_stale_commit();
