-- Follows the engine's schema 8.

-- The console never reads this schema, nothing in it is pruned or planned, and the explorer pays for each index and trigger.
DROP INDEX jobsafety_lab.ticks_to_prune, jobsafety_lab.ticks_lost, jobsafety_lab.ticks_by_owner, jobsafety_lab.ticks_newest,
    jobsafety_lab.ticks_of_job, jobsafety_lab.ticks_of_resource, jobsafety_lab.ticks_of_tenant;
DROP TRIGGER log_tenant_change ON jobsafety_lab.tenants;

-- Only here can an execution commit after it has lost its claim, or commit a key a second time. The evidence
-- must then show each execution once, and must go on showing the successor whose claim the commit closed.
CREATE OR REPLACE FUNCTION jobsafety_lab.account_for_stale_commit() RETURNS trigger LANGUAGE plpgsql SET search_path = jobsafety_lab AS $$
BEGIN
    IF OLD.execution_id IS NOT NULL THEN
        INSERT INTO jobsafety_lab.other_executions
            (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at, state)
        VALUES (OLD.namespace, OLD.owner, OLD.execution_id, OLD.job, OLD.tenant, OLD.key, OLD.conflict_key, OLD.token,
                OLD.execution_batches, OLD.started_at, OLD.finished_at, 'COMMITTED');
    END IF;
    DELETE FROM jobsafety_lab.other_executions WHERE namespace = NEW.namespace AND owner = NEW.owner;
    IF FOUND THEN
        UPDATE jobsafety_lab.resources r SET claim_open = true
         WHERE namespace = NEW.namespace AND conflict_key = NEW.conflict_key
           AND NOT EXISTS (SELECT FROM jobsafety_lab.ticks WHERE namespace = NEW.namespace AND owner = r.claimed_owner AND outcome = 'COMMITTED');
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER account_for_stale_commit AFTER INSERT OR UPDATE OF execution_id ON jobsafety_lab.ticks FOR EACH ROW
    WHEN (NEW.execution_id IS NOT NULL) EXECUTE FUNCTION jobsafety_lab.account_for_stale_commit();
