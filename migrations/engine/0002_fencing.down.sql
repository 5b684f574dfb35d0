DROP VIEW executions;
DROP TABLE uncommitted_executions, committed_executions, checkpoints, resources;
DROP FUNCTION require, refuse, keep_execution;
DROP SEQUENCE execution_ids;
