-- What an operator needs to see of the outbox, and may do to it.

-- What each provider declares. Replicas write it with their heartbeat.
CREATE TABLE providers (
    namespace        text        NOT NULL,
    provider         text        NOT NULL,
    deduplicates_for interval    NOT NULL, -- 0 is not at all; an effect's window ends at first_sent_at plus this
    can_look_up      boolean     NOT NULL,
    seen_at          timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, provider)
);

-- ABANDONED is final, and only an operator sets it. Like the other final states it holds
-- up no later effect, counts as COMPLETED in execution_states, and leaves its time in due_at.
--
-- A directive replaces the relay's own choice at the next attempt:
--   LOOKUP   by an operator: ask the provider, and send nothing.
--   RESEND   by an operator: send once, whatever the window. Claiming it uses it up.
--   RETRY    by an operator: the same, but only if it still cannot duplicate the effect.
--   CONFIRM  by an operator, or by a relay whose receipt callback failed: the effect was applied,
--            so store known_receipt and run the callback, without calling the provider.
ALTER TABLE effects
    DROP CONSTRAINT effects_state_check,
    ADD CONSTRAINT effects_state_check
        CHECK (state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'CONFIRMED', 'DECLINED', 'MANUAL_REVIEW', 'ABANDONED')),
    ADD COLUMN directive text CHECK (directive IN ('LOOKUP', 'RESEND', 'RETRY', 'CONFIRM')),
    ADD COLUMN known_receipt text;

DROP INDEX effects_in_order;
CREATE INDEX effects_in_order ON effects (namespace, provider, ordering_key, id)
    WHERE ordering_key IS NOT NULL AND state NOT IN ('CONFIRMED', 'DECLINED', 'ABANDONED');

-- Each provider has relays of its own, which must not wade through another's backlog.
DROP INDEX effects_due;
CREATE INDEX effects_due ON effects (namespace, provider, due_at, id)
    WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN');
CREATE INDEX effects_in_review ON effects (namespace, provider) WHERE state = 'MANUAL_REVIEW';
CREATE INDEX effects_final ON effects (namespace, due_at) WHERE state IN ('CONFIRMED', 'DECLINED', 'ABANDONED');

-- A relay inserts a row when it claims an effect, and fills in the rest when it reports back,
-- even too late to change the effect. A relay that died leaves those columns NULL.
CREATE TABLE effect_attempts (
    namespace    text        NOT NULL,
    operation_id text        NOT NULL,
    attempt      integer     NOT NULL,
    directive    text,        -- the one that it followed, if any
    started_at   timestamptz NOT NULL DEFAULT now(),
    finished_at  timestamptz,
    looked_up    boolean,     -- both are true for a resend after a lookup that found nothing,
    sent         boolean,     -- and neither if the provider was not called
    outcome      text,        -- the state that the attempt gave, or would have given, the effect
    reply        text,
    PRIMARY KEY (namespace, operation_id, attempt),
    FOREIGN KEY (namespace, operation_id) REFERENCES effects ON DELETE CASCADE
);

-- The console writes a row in the transaction of each change. Nothing prunes it.
CREATE TABLE audit_log (
    namespace text        NOT NULL,
    id        bigint      GENERATED ALWAYS AS IDENTITY,
    at        timestamptz NOT NULL DEFAULT now(),
    actor     text        NOT NULL,
    action    text        NOT NULL,
    subject   text        NOT NULL, -- the job, tenant, marker or operation id
    reason    text        NOT NULL,
    PRIMARY KEY (namespace, id)
);
