const db = require("./db");

const MIGRATIONS = {
  "001_members": [
    "create table plan (id int primary key, name varchar(40) not null, cents int not null)",
    "insert into plan values (1, 'Monthly', 3900), (2, 'Off-peak', 2500)",
    `create table member (id int auto_increment primary key, name varchar(80) not null, email varchar(120) not null unique,
      plan_id int not null, paid_until date, foreign key (plan_id) references plan (id))`,
    "create table session (token char(32) primary key, member_id int not null)",
    `create table payment (id int auto_increment primary key, member_id int not null, cents int not null,
      reference char(32) not null, foreign key (member_id) references member (id))`,
  ],
  "002_lessons": [
    "create table coach (id int auto_increment primary key, name varchar(80) not null)",
    `create table lesson (id int auto_increment primary key, title varchar(80) not null, coach_id int, places int not null,
      foreign key (coach_id) references coach (id))`,
    `create table booking (member_id int, lesson_id int, primary key (member_id, lesson_id),
      foreign key (member_id) references member (id), foreign key (lesson_id) references lesson (id))`,
  ],
};

(async () => {
  await db.query("create table if not exists migration (name varchar(40) primary key)");
  const applied = (await db.query("select name from migration")).map((row) => row.name);
  for (const [name, statements] of Object.entries(MIGRATIONS).filter(([name]) => !applied.includes(name))) {
    for (const statement of statements) await db.query(statement);
    await db.query("insert into migration values (?)", name);
  }
  await db.end();
})();
