DROP FUNCTION require;
DROP TABLE executions, checkpoints, resources;
DROP DOMAIN execution_state;
