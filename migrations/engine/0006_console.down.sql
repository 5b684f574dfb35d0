DROP INDEX executions_newest, executions_of_job, executions_of_resource, executions_of_key, executions_of_tenant,
    executions_by_state, executions_by_job_state, executions_by_reason, executions_in_trouble,
    effects_newest, effects_by_key, effects_by_state, effects_open, audit_log_once, audit_log_of_subject;
ALTER TABLE audit_log DROP COLUMN detail, DROP COLUMN submission;
