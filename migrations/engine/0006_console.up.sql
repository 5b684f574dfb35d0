-- What the console needs: each of its lists reads one page from an index, however long the history.
--
-- No index but a primary key may serve a search by namespace alone. While a table is small the planner finds such an
-- index as good as the key, and a connection that keeps that plan later reads the whole namespace for each row. So the
-- namespace comes second, or the index has a condition that is always true, and that only the queries meant for it repeat.

CREATE INDEX executions_newest      ON executions (namespace, id) WHERE id > 0;
CREATE INDEX executions_of_job      ON executions (job, namespace, id);
CREATE INDEX executions_of_resource ON executions (conflict_key, namespace, id);
CREATE INDEX executions_of_key      ON executions (trigger_key, namespace, id);
CREATE INDEX executions_of_tenant   ON executions (namespace, tenant, id) WHERE tenant <> '';

-- Most executions commit, and so leave these.
CREATE INDEX executions_by_state     ON executions (namespace, state, id) WHERE state <> 'COMMITTED';
CREATE INDEX executions_by_job_state ON executions (namespace, job, state, id) WHERE state <> 'COMMITTED';
CREATE INDEX executions_by_reason    ON executions (namespace, reason, id) WHERE reason IS NOT NULL;
CREATE INDEX executions_in_trouble   ON executions (namespace, conflict_key, id) WHERE state IN ('RUNNING', 'REJECTED', 'FAILED');

CREATE INDEX effects_newest   ON effects (namespace, id) WHERE id > 0;
CREATE INDEX effects_by_key   ON effects (namespace, effect_key COLLATE "C", id) WHERE id > 0;
CREATE INDEX effects_by_state ON effects (namespace, state, id) WHERE state <> 'CONFIRMED';
CREATE INDEX effects_open     ON effects (namespace, id) WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'MANUAL_REVIEW');

-- A confirmation page carries a random submission, so sending it twice changes nothing twice.
ALTER TABLE audit_log
    ADD COLUMN detail     text NOT NULL DEFAULT '',
    ADD COLUMN submission text;
CREATE UNIQUE INDEX audit_log_once ON audit_log (namespace, submission);
CREATE INDEX audit_log_of_subject ON audit_log (namespace, subject, id);
