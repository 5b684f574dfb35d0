command: python3 broken.py "$JOBSAFETY_TICK"
schema: schema.sql
observe: SELECT customer, day, cents FROM invoices
