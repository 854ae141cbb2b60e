"""A small refund service. To decide a refund, it sends an order's terms to the `lookup_policy` tool.

It sends at most CLAUSE_LIMIT clauses. At 2 the refund clause is dropped, so the tool is asked another question.
"""

import json
import os
import secrets
import sqlite3
import sys
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

TERMS = ["ships_in_2_days", "warranty_12_months", "refund_within_30_days"]
Json = dict[str, Any]


def query(sql: str, *values: object) -> list[Json]:
    with closing(sqlite3.connect("refunds.db")) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql, values)]


def place_order(asked: Json) -> tuple[int, Json]:
    order = f"ord_{secrets.token_hex(6)}"
    query("insert into orders values (?, ?, ?)", order, str(asked["item"]), int(asked["cents"]))
    return 201, {"id": order, "terms": TERMS}


def lookup_policy(order: str) -> int:
    """For how many days the order can be refunded."""
    question = {"order": order, "clauses": TERMS[: int(os.environ["CLAUSE_LIMIT"])]}
    request = urllib.request.Request(
        f"{os.environ['POLICY_URL']}/lookup", json.dumps(question).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=30) as answer:
        return int(json.load(answer)["refund_days"])


def refund(asked: Json) -> tuple[int, Json]:
    orders = query("select * from orders where id = ?", str(asked["order"]))
    if not orders:
        return 404, {"error": "no such order"}
    age = int(asked["days_since_delivery"])
    try:
        refund_days = lookup_policy(orders[0]["id"])
    except (OSError, ValueError, KeyError, TypeError):
        return 502, {"error": "the refund policy could not be read"}
    if age > refund_days:
        return 200, {"decision": "refused", "refund_days": refund_days}
    query("insert or ignore into refunds values (?, ?)", orders[0]["id"], orders[0]["cents"])
    return 200, {"decision": "refunded", "refund_days": refund_days}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        action = {"/orders": place_order, "/refunds": refund}.get(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, answer = action(json.loads(body)) if action else (404, {"error": "no such path"})
        except (ValueError, KeyError, TypeError):
            status, answer = 400, {"error": "a field is missing or has the wrong type"}
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    query("create table if not exists orders (id text primary key, item text, cents integer)")
    query("create table if not exists refunds (order_id text primary key, cents integer)")
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
