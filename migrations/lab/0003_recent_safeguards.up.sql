-- A run may leave out any safeguards. Empty in an UNSAFE run means its scenario's own.
ALTER TABLE recent_runs ADD COLUMN without_safeguards text NOT NULL DEFAULT '';
