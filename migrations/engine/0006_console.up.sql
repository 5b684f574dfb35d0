-- What the console needs: each of its lists reads one page from an index, however long the history.
--
-- No index but a primary key may serve a search by namespace alone. While a table is small the planner finds such an
-- index as good as the key, and a connection that keeps that plan later reads the whole namespace for each row. So the
-- namespace comes second, or the index has a condition that is always true, and that only the queries meant for it repeat.
-- PostgreSQL prepares a condition again for each insert, so where every job inserts a collation serves that purpose.

CREATE INDEX committed_newest      ON committed_executions (namespace COLLATE "C", id);
CREATE INDEX committed_of_job      ON committed_executions (job, namespace, id);
CREATE INDEX committed_of_resource ON committed_executions (conflict_key, namespace, id);
CREATE INDEX committed_of_key      ON committed_executions (trigger_key, namespace, id);
CREATE INDEX committed_of_tenant   ON committed_executions (tenant, namespace, id);

CREATE INDEX uncommitted_newest       ON uncommitted_executions (namespace, id) WHERE id > 0;
CREATE INDEX uncommitted_of_job       ON uncommitted_executions (job, namespace, id);
CREATE INDEX uncommitted_of_resource  ON uncommitted_executions (conflict_key, namespace, id);
CREATE INDEX uncommitted_of_key       ON uncommitted_executions (trigger_key, namespace, id);
CREATE INDEX uncommitted_of_tenant    ON uncommitted_executions (tenant, namespace, id) WHERE tenant <> '';
CREATE INDEX uncommitted_by_state     ON uncommitted_executions (state, namespace, id);
CREATE INDEX uncommitted_by_job_state ON uncommitted_executions (job, state, namespace, id);
CREATE INDEX uncommitted_by_reason    ON uncommitted_executions (reason, namespace, id);
CREATE INDEX uncommitted_in_trouble   ON uncommitted_executions (conflict_key, namespace, id) WHERE state <> 'SKIPPED';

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
