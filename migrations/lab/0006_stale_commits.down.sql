DROP FUNCTION account_for_stale_commit CASCADE;
