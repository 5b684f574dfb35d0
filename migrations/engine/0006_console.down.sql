DROP INDEX committed_newest, committed_of_job, committed_of_resource, committed_of_key, committed_of_tenant,
    uncommitted_newest, uncommitted_of_job, uncommitted_of_resource, uncommitted_of_key, uncommitted_of_tenant,
    uncommitted_by_state, uncommitted_by_job_state, uncommitted_by_reason, uncommitted_in_trouble,
    effects_newest, effects_by_key, effects_by_state, effects_open, audit_log_once, audit_log_of_subject;
ALTER TABLE audit_log DROP COLUMN detail, DROP COLUMN submission;
