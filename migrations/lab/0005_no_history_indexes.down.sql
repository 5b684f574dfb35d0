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
