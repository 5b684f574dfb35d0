command: python3 fixed.py "$JOBSAFETY_TICK"
schema: fixed.sql
observe: SELECT customer, day, cents FROM invoices
