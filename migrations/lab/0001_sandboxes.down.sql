DROP TABLE summaries, canaries, sandboxes;
