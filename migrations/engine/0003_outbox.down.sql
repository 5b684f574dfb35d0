DROP VIEW execution_states;
DROP TABLE receipts, effects;
