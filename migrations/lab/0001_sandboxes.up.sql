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
