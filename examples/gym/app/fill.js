// Fills a migrated database with invented members, to stand for production. One lesson has lost its coach.
const db = require("./db");

const NAMES = ["Marguerite Oyelaran", "Tobiah Lindqvist", "Perpetua Achterberg", "Ignatius Wetherby"];

(async () => {
  await db.transaction(async (query) => {
    for (const name of NAMES) await query("insert into coach (name) values (?)", name);
    for (let n = 1; n <= 300; n++) {
      const name = NAMES[n % NAMES.length];
      const email = `${name.replace(" ", ".").toLowerCase()}${n}@gym-post.test`;
      await query("insert into member (name, email, plan_id) values (?, ?, ?)", name, email, 1 + (n % 2));
      await query("insert into lesson (title, coach_id, places) values (?, ?, 9)", `Spin ${n}`, n === 41 ? null : 1 + (n % 4));
      await query("insert into booking values (?, ?)", 1 + ((n - 1) % 5), n);
    }
  });
  await db.end();
})();
