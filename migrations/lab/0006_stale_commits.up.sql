-- Only here can an execution commit after it has lost its claim. The evidence must then show it once, as committed,
-- and must go on showing the successor whose claim it closed.
CREATE FUNCTION account_for_stale_commit() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM uncommitted_executions WHERE namespace = NEW.namespace AND owner = NEW.owner;
    IF FOUND THEN
        UPDATE resources r SET claim_open = true
         WHERE namespace = NEW.namespace AND conflict_key = NEW.conflict_key
           AND NOT EXISTS (SELECT FROM committed_executions WHERE namespace = NEW.namespace AND owner = r.claimed_owner);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER account_for_stale_commit AFTER INSERT ON committed_executions FOR EACH ROW
    EXECUTE FUNCTION account_for_stale_commit();
