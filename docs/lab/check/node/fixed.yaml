# Run "npm install pg ioredis" first.
command: node fixed.js "$JOBSAFETY_TICK"
schema: schema.sql
observe: SELECT day, charge FROM payments
env:
  PAYMENTS_API: $PROVIDER_URL
