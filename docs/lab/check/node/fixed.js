// Charges a daily fee under a Redis lock, and then records the payment. Every attempt has the same key.
const { randomUUID } = require("node:crypto");
const Redis = require("ioredis");
const { Client } = require("pg");

async function main(day) {
  const redis = new Redis(process.env.REDIS_URL);
  if (!(await redis.set("lock:fee", randomUUID(), "EX", 60, "NX"))) return;
  const db = new Client(process.env.DATABASE_URL);
  await db.connect();
  const paid = await db.query("SELECT FROM payments WHERE day = $1", [day]);
  if (paid.rowCount === 0) {
    const response = await fetch(`${process.env.PAYMENTS_API}/charges`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "Idempotency-Key": `fee:${day}` },
      body: JSON.stringify({ day, cents: 500 }),
    });
    const charge = await response.json();
    await db.query("INSERT INTO payments VALUES ($1, $2) ON CONFLICT DO NOTHING", [day, charge.id]);
  }
  await redis.del("lock:fee");
}

main(process.argv[2]).then(() => process.exit(0));
