const { Client } = require("pg");

(async () => {
  const db = new Client(process.env.URL);
  await db.connect();
  await db.query("CREATE TEMP TABLE t (n int)");
  await db.query("BEGIN");
  await db.query({ name: "insert", text: "INSERT INTO t VALUES ($1)", values: [42] });
  await db.query("COMMIT");
  await db.query("SELECT 1/0 + $1", [1]).catch(() => {});
  console.log((await db.query("SELECT n FROM t")).rows[0].n);
  await db.end();
})();
