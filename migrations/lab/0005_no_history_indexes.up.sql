-- The console's indexes on history go for the same reason as those on effects.
DROP INDEX committed_newest, committed_of_job, committed_of_resource, committed_of_key, committed_of_tenant,
    uncommitted_newest, uncommitted_of_job, uncommitted_of_resource, uncommitted_of_key, uncommitted_of_tenant,
    uncommitted_by_state, uncommitted_by_job_state, uncommitted_by_reason, uncommitted_in_trouble;
