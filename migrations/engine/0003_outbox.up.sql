-- What providers still owe, and what they have confirmed.

CREATE TABLE effects (
    namespace     text        NOT NULL,
    operation_id  text        NOT NULL,
    id            bigint      GENERATED ALWAYS AS IDENTITY,
    owner         text        NOT NULL, -- the execution that enqueued it
    provider      text        NOT NULL,
    effect_key    text        NOT NULL,
    ordering_key  text,
    body          bytea       NOT NULL,
    state         text        NOT NULL DEFAULT 'PENDING'
        CHECK (state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'CONFIRMED', 'DECLINED', 'MANUAL_REVIEW')),
    attempts      integer     NOT NULL DEFAULT 0,
    due_at        timestamptz NOT NULL DEFAULT now(), -- the next try, or the end of a relay's claim
    first_sent_at timestamptz,                        -- NULL while certainly not applied
    last_reply    text,
    created_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, operation_id)
);

CREATE INDEX effects_due ON effects (namespace, due_at, id)
    WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN');
CREATE INDEX effects_in_order ON effects (namespace, provider, ordering_key, id)
    WHERE ordering_key IS NOT NULL AND state NOT IN ('CONFIRMED', 'DECLINED');
CREATE INDEX effects_of_execution ON effects (owner, namespace);

CREATE TABLE receipts (
    namespace    text        NOT NULL,
    operation_id text        NOT NULL,
    receipt      text        NOT NULL,
    received_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, operation_id),
    FOREIGN KEY (namespace, operation_id) REFERENCES effects ON DELETE CASCADE
);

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
