// Prints a new session for the member whose id is given.
const db = require("./db");

(async () => {
  const token = require("crypto").randomBytes(16).toString("hex");
  const made = await db.query("insert into session select ?, id from member where id = ?", token, process.argv[2]);
  if (!made.affectedRows) throw new Error("There is no such member.");
  console.log(JSON.stringify({ headers: { Authorization: `Bearer ${token}` } }));
  await db.end();
})();
