// Uses a pool of pg or mysql2, with prepared statements, and prints what it met.
const url = process.argv[2];
const postgres = url.startsWith("postgres");
const pool = postgres ? new (require("pg").Pool)({ connectionString: url }) : require("mysql2/promise").createPool(url);
const run = async (on, text, ...values) =>
  postgres ? (await on.query(text.replace("?", "$1"), values)).rows : (await on.execute(text, values))[0];

(async () => {
  const one = await (postgres ? pool.connect() : pool.getConnection());
  await one.query("begin");
  await run(one, "insert into entry (amount) values (?)", 5);
  await one.query("commit");
  one.release();
  const read = () => run(pool, "select amount from entry where amount > ?", 0);
  const refused = await read().catch((error) => error.sqlState ?? error.code);
  const rows = await read();
  const lost = await run(pool, "insert into entry (amount) values (?)", 6).then(() => false, () => true);
  console.log(JSON.stringify({ refused, rows, lost }));
  process.exit();
})();
