// Calls ground.require through node-postgres for each amount in argv, and prints the outcomes.
"use strict";

const pg = require("pg");

async function main(connectionString, ...amounts) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  for (const amount of amounts) {
    const values = ["refund", { id: "o1", amount: Number(amount) }];
    const outcome = await client.query("SELECT * FROM ground.require($1, $2)", values).then(
      ({ rows }) => `${rows[0].verdict}:${rows[0].checks[0].outcome}`,
      (error) => error.code,
    );
    console.log(outcome);
  }
  await client.end();
}

main(...process.argv.slice(2));
