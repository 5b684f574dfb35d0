ALTER TABLE recent_runs DROP COLUMN without_safeguards;
