// A gym's memberships and lessons. It has four bugs, unless FIXED is set.
const { randomBytes } = require("crypto");
const db = require("./db");

const FIXED = process.env.FIXED === "true";
const newToken = () => randomBytes(16).toString("hex");

function inAMonth(from) {
  const until = new Date(from);
  until.setUTCMonth(until.getUTCMonth() + 1); // From 31 January this is "31 February", and so in March.
  if (FIXED && until.getUTCDate() !== from.getUTCDate()) until.setUTCDate(0);
  return until.toISOString().slice(0, 10);
}

async function join(_, { name, email }) {
  const { insertId } = await db.query("insert into member (name, email, plan_id) values (?, ?, 1)", name, email);
  const token = newToken();
  await db.query("insert into session values (?, ?)", token, insertId);
  return [201, { token }];
}

async function renew(member) {
  const reference = newToken();
  const until = inAMonth(new Date());
  const pay = () =>
    db.transaction(async (query) => {
      if (FIXED && (await query("select id from payment where reference = ?", reference)).length) return;
      await query("insert into payment (member_id, cents, reference) values (?, ?, ?)", member.id, member.cents, reference);
      await query("update member set paid_until = ? where id = ?", until, member.id);
    });
  await pay().catch(pay); // A connection that broke may have committed first.
  return [201, { paid_until: until }];
}

async function offer(_, { title, places }) {
  return [201, { id: (await db.query("insert into lesson (title, places) values (?, ?)", title, places)).insertId }];
}

function book(member, { lesson }) {
  return db.transaction(async (query) => {
    const [{ places }] = await query(`select places from lesson where id = ? ${FIXED ? "for update" : ""}`, lesson);
    if (places < 1) return [409, { error: "The lesson is full." }];
    await query("update lesson set places = ? where id = ?", places - 1, lesson);
    await query("insert into booking values (?, ?)", member.id, lesson);
    return [201, {}];
  });
}

function describeLesson({ title, coach }) {
  return FIXED && coach === null ? title : `${title} with ${coach.split(" ")[0]}`;
}

async function bookings(member) {
  const booked = await db.query(
    `select l.title, c.name as coach from booking b join lesson l on l.id = b.lesson_id
     left join coach c on c.id = l.coach_id where b.member_id = ? order by l.id`,
    member.id,
  );
  return [200, booked.map(describeLesson)];
}

const ROUTES = {
  "POST /members": join,
  "POST /renewals": renew,
  "POST /lessons": offer,
  "POST /bookings": book,
  "GET /bookings": bookings,
};

async function answer(request) {
  const route = ROUTES[`${request.method} ${request.url}`];
  if (!route) return [404, {}];
  const [member] = await db.query(
    "select m.id, p.cents from session s join member m on m.id = s.member_id join plan p on p.id = m.plan_id where s.token = ?",
    (request.headers.authorization ?? "").replace("Bearer ", ""),
  );
  if (!member && route !== join) return [401, {}];
  request.member = member;
  return route(member, JSON.parse((await require("stream/consumers").text(request)) || "{}"));
}

require("http")
  .createServer(async (request, response) => {
    const [status, body] = await answer(request).catch((error) => {
      console.error(error);
      process.emit("request failed", error, request);
      return [500, {}];
    });
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  })
  .listen(process.env.PORT, "127.0.0.1");
