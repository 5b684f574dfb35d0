-- The lab's first released schema, on top of the engine's schema 7. It never changes.

-- Every live sandbox, so that any server can clear up after one that crashed.
CREATE TABLE jobsafety_lab.sandboxes (
    namespace  text PRIMARY KEY,
    redis_keys text[]      NOT NULL,
    expires_at timestamptz NOT NULL -- its server keeps moving this forward
);

-- A crash of PostgreSQL empties this table. It may also have undone a sandbox's
-- last claim, so a sandbox without its canary is replayed rather than trusted.
CREATE UNLOGGED TABLE jobsafety_lab.canaries (namespace text PRIMARY KEY);

-- The business state that the scenarios' jobs fight over.
CREATE TABLE jobsafety_lab.summaries (
    namespace    text   NOT NULL,
    conflict_key text   NOT NULL,
    value        bigint NOT NULL DEFAULT 0,
    writers      text[] NOT NULL DEFAULT '{}', -- the owner behind each write that landed
    PRIMARY KEY (namespace, conflict_key)
);

-- Finished runs. A row holds what rebuilds the run, and how it came out.
CREATE TABLE jobsafety_lab.recent_runs (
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
DROP INDEX jobsafety_lab.effects_newest, jobsafety_lab.effects_by_key, jobsafety_lab.effects_by_state, jobsafety_lab.effects_open;
DROP INDEX jobsafety_lab.committed_newest, jobsafety_lab.committed_of_job, jobsafety_lab.committed_of_resource,
    jobsafety_lab.committed_of_key, jobsafety_lab.committed_of_tenant, jobsafety_lab.uncommitted_newest,
    jobsafety_lab.uncommitted_of_job, jobsafety_lab.uncommitted_of_resource, jobsafety_lab.uncommitted_of_key,
    jobsafety_lab.uncommitted_of_tenant, jobsafety_lab.uncommitted_by_state, jobsafety_lab.uncommitted_by_job_state,
    jobsafety_lab.uncommitted_by_reason, jobsafety_lab.uncommitted_in_trouble;

-- Only here can an execution commit after it has lost its claim. The evidence must then show it once, as committed,
-- and must go on showing the successor whose claim it closed.
CREATE FUNCTION jobsafety_lab.account_for_stale_commit() RETURNS trigger LANGUAGE plpgsql SET search_path = jobsafety_lab AS $$
BEGIN
    DELETE FROM uncommitted_executions WHERE namespace = NEW.namespace AND owner = NEW.owner;
    IF FOUND THEN
        UPDATE resources r SET claim_open = true
         WHERE namespace = NEW.namespace AND conflict_key = NEW.conflict_key
           AND NOT EXISTS (SELECT FROM committed_executions WHERE namespace = NEW.namespace AND owner = r.claimed_owner);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER account_for_stale_commit AFTER INSERT ON jobsafety_lab.committed_executions FOR EACH ROW
    EXECUTE FUNCTION jobsafety_lab.account_for_stale_commit();
