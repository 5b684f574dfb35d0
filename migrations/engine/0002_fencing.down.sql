DROP FUNCTION require;
DROP TABLE executions, checkpoints, resources;
