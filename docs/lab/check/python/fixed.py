"""Bills each customer once a day, under a Redis lock. A unique key refuses a second invoice."""
import os
import sys

import psycopg2
import redis

day = sys.argv[1]
lock = redis.from_url(os.environ["REDIS_URL"]).lock("lock:billing", timeout=60)
if not lock.acquire(blocking=False):
    sys.exit(0)
try:
    with psycopg2.connect(os.environ["DATABASE_URL"]) as db, db.cursor() as sql:
        sql.execute("SELECT name, cents FROM customers WHERE name NOT IN (SELECT customer FROM invoices WHERE day = %s)", [day])
        for name, cents in sql.fetchall():
            sql.execute("INSERT INTO invoices (customer, day, cents) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING", [name, day, cents])
finally:
    lock.release()
