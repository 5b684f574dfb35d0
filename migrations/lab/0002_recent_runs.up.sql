-- Finished runs. A row holds what rebuilds the run, and how it came out.
CREATE TABLE recent_runs (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scenario    text        NOT NULL,
    mode        text        NOT NULL,
    first_token bigint      NOT NULL,
    expected    bigint      NOT NULL,
    final       bigint      NOT NULL,
    verdict     text        NOT NULL,
    finished_at timestamptz NOT NULL DEFAULT now()
);
