# Run "go build -o bin/ ./..." first.
command: bin/fixed "$JOBSAFETY_TICK"
schema: schema.sql
observe: SELECT total FROM summary
