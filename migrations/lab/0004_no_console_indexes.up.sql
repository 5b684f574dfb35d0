-- The console never reads this schema, and the explorer pays for every index on each row that it writes.
DROP INDEX effects_newest, effects_by_key, effects_by_state, effects_open;
