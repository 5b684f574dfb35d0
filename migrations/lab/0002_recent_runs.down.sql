DROP TABLE recent_runs;
