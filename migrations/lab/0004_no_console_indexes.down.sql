CREATE INDEX effects_newest   ON effects (namespace, id) WHERE id > 0;
CREATE INDEX effects_by_key   ON effects (namespace, effect_key COLLATE "C", id) WHERE id > 0;
CREATE INDEX effects_by_state ON effects (namespace, state, id) WHERE state <> 'CONFIRMED';
CREATE INDEX effects_open     ON effects (namespace, id) WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'MANUAL_REVIEW');
