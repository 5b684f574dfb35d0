-- Follows the engine's schema 8.

-- The console never reads this schema, nothing in it is pruned or planned, and the explorer pays for each index and trigger.
DROP INDEX ticks_to_prune, ticks_lost, ticks_by_owner, ticks_newest, ticks_of_job, ticks_of_resource, ticks_of_tenant;
DROP TRIGGER log_tenant_change ON tenants;

-- Only here can an execution commit after it has lost its claim, or commit a key a second time. The evidence
-- must then show each execution once, and must go on showing the successor whose claim the commit closed.
CREATE OR REPLACE FUNCTION account_for_stale_commit() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF OLD.execution_id IS NOT NULL THEN
        INSERT INTO other_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at, state)
        VALUES (OLD.namespace, OLD.owner, OLD.execution_id, OLD.job, OLD.tenant, OLD.key, OLD.conflict_key, OLD.token,
                OLD.execution_batches, OLD.started_at, OLD.finished_at, 'COMMITTED');
    END IF;
    DELETE FROM other_executions WHERE namespace = NEW.namespace AND owner = NEW.owner;
    IF FOUND THEN
        UPDATE resources r SET claim_open = true
         WHERE namespace = NEW.namespace AND conflict_key = NEW.conflict_key
           AND NOT EXISTS (SELECT FROM ticks WHERE namespace = NEW.namespace AND owner = r.claimed_owner AND outcome = 'COMMITTED');
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER account_for_stale_commit AFTER INSERT OR UPDATE OF execution_id ON ticks FOR EACH ROW
    WHEN (NEW.execution_id IS NOT NULL) EXECUTE FUNCTION account_for_stale_commit();
