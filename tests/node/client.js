// Uses node-postgres against the URL in argv, and prints what it saw as JSON.
"use strict";

const pg = require("pg");
const Cursor = require("pg-cursor");

const LOOKUP = "SELECT customer_id, status, refundable_balance FROM orders WHERE order_id = $1";

// The rows of a query, or the SQLSTATE of its error.
async function outcome(client, text, values, name) {
  try {
    const { rows } = await client.query({ text, values, name });
    return rows.map((row) => [row.customer_id, row.status, Number(row.refundable_balance)]);
  } catch (error) {
    return error.code ?? error.message;
  }
}

// pg-cursor fetches with Flush, outside any transaction, and sends no Sync until it closes.
async function pages(client) {
  const cursor = client.query(
    new Cursor("SELECT * FROM orders WHERE customer_id = $1 ORDER BY order_id", ["c1"]),
  );
  const seen = [];
  for (let rows; (rows = await cursor.read(1)).length; ) seen.push(rows[0].order_id);
  await cursor.close();
  return seen;
}

async function main(connectionString) {
  const pool = new pg.Pool({ connectionString, max: 2, statement_timeout: 20000 });
  const client = await pool.connect();
  const seen = { repeated: [] };

  seen.own = await outcome(client, LOOKUP, ["o1"]);
  seen.other = await outcome(client, LOOKUP, ["o3"]);
  seen.write = await outcome(client, "DELETE FROM orders WHERE order_id = $1", ["o1"]);
  seen.repeated.push(await outcome(client, LOOKUP.replace("$1", "'o1'")));
  await client.query("BEGIN");
  for (let i = 0; i < 3; i++) seen.repeated.push(await outcome(client, LOOKUP, ["o1"], "lookup"));
  await client.query("COMMIT");
  seen.pages = await pages(client);
  client.release();

  seen.repeated.push(...(await Promise.all([1, 2, 3, 4].map(() => outcome(pool, LOOKUP, ["o1"])))));
  await pool.end();
  console.log(JSON.stringify(seen));
}

main(process.argv[2]);
