DROP TABLE audit_log, effect_attempts, providers;
DROP INDEX effects_final, effects_in_review, effects_due, effects_in_order;

UPDATE effects SET state = 'DECLINED' WHERE state = 'ABANDONED';
UPDATE effects SET state = 'MANUAL_REVIEW' WHERE directive = 'CONFIRM'; -- it must not be sent
ALTER TABLE effects
    DROP COLUMN directive,
    DROP COLUMN known_receipt,
    DROP CONSTRAINT effects_state_check,
    ADD CONSTRAINT effects_state_check
        CHECK (state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'CONFIRMED', 'DECLINED', 'MANUAL_REVIEW'));

CREATE INDEX effects_due ON effects (namespace, due_at, id)
    WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN');
CREATE INDEX effects_in_order ON effects (namespace, provider, ordering_key, id)
    WHERE ordering_key IS NOT NULL AND state NOT IN ('CONFIRMED', 'DECLINED');
