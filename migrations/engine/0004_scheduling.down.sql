DROP INDEX executions_by_age;
ALTER TABLE checkpoints DROP COLUMN created_at;
DROP TABLE run_requests, schedules, jobs;
