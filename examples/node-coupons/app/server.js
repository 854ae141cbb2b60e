import express from "express";

const discounts = new Map([["WELCOME10", 10]]);
const redemptions = [];

const app = express().use(express.json());

app.get("/redemptions", (request, response) => response.json(redemptions));

app.post("/redemptions", (request, response) => {
  const typed = String(request.body?.code);
  const code = typed.toUpperCase();
  if (!discounts.has(code)) return response.status(404).json({ error: "unknown_coupon" });
  if (redemptions.some((each) => each.code === typed)) return response.status(409).json({ error: "already_used" });
  redemptions.push({ code, discount: discounts.get(code) });
  response.status(201).json(redemptions.at(-1));
});

app.listen(process.env.PORT, "127.0.0.1");
