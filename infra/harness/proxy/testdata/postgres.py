import importlib
import os
import sys

driver = importlib.import_module(sys.argv[1])
db = driver.connect(os.environ["URL"])
sql = db.cursor()
sql.execute("CREATE TEMP TABLE t (n int)")
sql.executemany("INSERT INTO t VALUES (%s)", [[42]])  # psycopg 3 sends this as a pipeline
db.commit()
try:
    sql.execute("SELECT 1/0")
except driver.DataError:
    db.rollback()
sql.execute("SELECT n FROM t")
print(sql.fetchone()[0])
