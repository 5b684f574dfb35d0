# Run "go build -o bin/ ./..." first.
command: bin/broken "$JOBSAFETY_TICK"
schema: schema.sql
observe: SELECT total FROM summary
