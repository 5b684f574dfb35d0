command: sh fixed.sh "$JOBSAFETY_TICK"
schema: schema.sql
observe: SELECT cents FROM account
