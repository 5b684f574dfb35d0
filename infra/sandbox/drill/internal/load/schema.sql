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
    effect  text    NOT NULL,
    careful boolean NOT NULL, -- its effect is for the provider that deduplicates
    counter integer NOT NULL,
    read    integer NOT NULL,
    wrote   integer NOT NULL,
    token   bigint  NOT NULL
);

CREATE INDEX ON commits (request);
