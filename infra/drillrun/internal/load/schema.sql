-- The business data. No constraint guards it, so that every mistake is kept for the judge.

CREATE TABLE counters (
    number  integer PRIMARY KEY,
    value   integer NOT NULL DEFAULT 0, -- one more than the last writer read
    version integer NOT NULL DEFAULT 0  -- how many have written
);

CREATE TABLE commits (
    attempt text    NOT NULL,
    worker  text    NOT NULL,
    request text    NOT NULL,
    part    integer NOT NULL,
    effect  text    NOT NULL,
    careful boolean NOT NULL, -- its effect is for the provider that deduplicates
    counter integer NOT NULL,
    read    integer NOT NULL,
    wrote   integer NOT NULL,
    token   bigint  NOT NULL,

    -- The authority with which it read.
    tenant   text    NOT NULL,
    revision bigint  NOT NULL,
    version  integer NOT NULL
);

CREATE INDEX ON commits (request);

CREATE FUNCTION authority(of text) RETURNS TABLE (active boolean, revision bigint, min_writer integer, checkpoint_schema integer)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(active, false), coalesce(revision, 0), min_writer, checkpoint_schema
      FROM jobsafety.namespaces n LEFT JOIN jobsafety.tenants t ON t.namespace = n.namespace AND t.tenant = of
$$;

-- The authority that held as each row committed. The trigger is deferred, so it reads after everything else in the transaction.
CREATE TABLE authorities AS SELECT ''::text AS attempt, * FROM authority('') WITH NO DATA;

CREATE FUNCTION note_authority() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO authorities SELECT NEW.attempt, * FROM authority(NEW.tenant);
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER note_authority AFTER INSERT ON commits INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note_authority();
