"""A small chat server: it stores a message, delivers it to open streams and asks a push service to notify the rest.

With --no-dedup it ignores Idempotency-Key, so a client that retries after a lost answer posts its message twice.
"""

import argparse
import configparser
import hashlib
import json
import os
import queue
import re
import secrets
import sqlite3
import threading
import urllib.request
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SCHEMA = """
create table if not exists user (
    id integer primary key, name text not null unique, email text, password text not null,
    token text not null unique, device text
);
create table if not exists conversation (id text primary key, topic text not null);
create table if not exists member (
    conversation text references conversation, user integer references user, primary key (conversation, user)
);
create table if not exists message (
    id integer primary key, conversation text not null references conversation,
    sender integer not null references user, key text, body text not null, sent_at text not null
);
"""
Json = dict[str, Any]
Answer = tuple[int, Json]


class Refused(Exception):
    def __init__(self, status: int, error: str) -> None:
        self.answer = status, {"error": error}


def text(fields: Json, name: str, default: str | None = None) -> str:
    value = fields.get(name, default)
    if not isinstance(value, str):
        raise Refused(400, f"{name} must be text")
    return value


class Chat:
    def __init__(self, dedup: bool, push_url: str | None) -> None:
        self.dedup = dedup
        self.push_url = push_url
        self.lock = threading.Lock()
        self.streams: dict[int, list[queue.SimpleQueue[Json]]] = defaultdict(list)
        self.db = sqlite3.connect("chat.db", check_same_thread=False)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SCHEMA)

    def query(self, sql: str, *values: object) -> list[Json]:
        with self.lock, self.db:
            return [dict(row) for row in self.db.execute(sql, values)]

    def user_with(self, authorization: str) -> Json:
        for user in self.query("select * from user where token = ?", authorization.removeprefix("Bearer ")):
            return user
        raise Refused(401, "sign in first")

    def members(self, conversation: str, user: Json) -> list[Json]:
        members = self.query("select user.* from member join user on id = user where conversation = ?", conversation)
        if user not in members:
            raise Refused(404, "no such conversation")
        return members

    def register(self, fields: Json) -> Answer:
        token, salt = secrets.token_hex(16), os.urandom(8)
        hashed = hashlib.scrypt(text(fields, "password").encode(), salt=salt, n=1024, r=8, p=1)
        row = text(fields, "name"), text(fields, "email", ""), (salt + hashed).hex(), token, text(fields, "device", "")
        for user in self.query("insert or ignore into user values (null, ?, ?, ?, ?, ?) returning id, name", *row):
            return 201, {**user, "token": token}
        raise Refused(409, "that name is taken")

    def start_conversation(self, user: Json, fields: Json) -> Answer:
        conversation, topic = secrets.token_hex(8), text(fields, "topic", "")
        self.query("insert into conversation values (?, ?)", conversation, topic)
        self.query(
            "insert into member select ?, id from user where id = ? or name in (select value from json_each(?))",
            *(conversation, user["id"], json.dumps(fields.get("members", []))),
        )
        return 201, {"id": conversation, "topic": topic}

    def history(self, user: Json, conversation: str) -> Answer:
        self.members(conversation, user)
        sql = "select id, sender, body, sent_at from message where conversation = ? order by id"
        return 200, {"messages": self.query(sql, conversation)}

    def send(self, user: Json, conversation: str, fields: Json, key: str | None) -> Answer:
        others = [member for member in self.members(conversation, user) if member != user]
        identity = conversation, user["id"], key
        earlier = "from message where conversation = ?1 and sender = ?2 and key = ?3"
        stored = self.query(
            f"insert into message select null, ?1, ?2, ?3, ?4, ?5 where not (?6 and exists (select 1 {earlier}))"
            " returning id, sender, body, sent_at",
            *(*identity, text(fields, "body"), datetime.now(UTC).isoformat(), self.dedup),
        )
        if not stored:
            return 201, self.query(f"select id, sender, body, sent_at {earlier}", *identity)[0]
        for member in others:
            for stream in self.streams[member["id"]]:
                stream.put(stored[0])
            self.push(member["device"], stored[0]["id"])
        return 201, stored[0]

    def push(self, device: str, message: int) -> None:
        if not (self.push_url and device):
            return
        intent = json.dumps({"device": device, "message": message}).encode()
        request = urllib.request.Request(f"{self.push_url}/notify", intent, {"Content-Type": "application/json"})
        try:
            urllib.request.urlopen(request, timeout=5).close()
        except OSError as error:
            print(f"push failed: {error}", flush=True)


class Handler(BaseHTTPRequestHandler):
    chat: Chat

    def route(self) -> Answer | None:
        call = f"{self.command} {self.path.partition('?')[0]}"
        if call == "GET /health":
            return 200, {"ok": True}
        if call == "POST /users":
            return self.chat.register(self.fields())
        user = self.chat.user_with(self.headers.get("Authorization", ""))
        if call == "GET /me":
            return 200, {name: user[name] for name in ("id", "name", "email")}
        if call == "GET /events":
            self.stream_to(user)
            return None
        if call == "POST /conversations":
            return self.chat.start_conversation(user, self.fields())
        if match := re.fullmatch(r"GET /conversations/(\w+)/messages", call):
            return self.chat.history(user, match[1])
        if match := re.fullmatch(r"POST /conversations/(\w+)/messages", call):
            return self.chat.send(user, match[1], self.fields(), self.headers.get("Idempotency-Key"))
        raise Refused(404, "no such route")

    def fields(self) -> Json:
        try:
            return dict(json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        except (ValueError, TypeError):
            raise Refused(400, "the body must be a JSON object") from None

    def stream_to(self, user: Json) -> None:
        stream: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self.chat.streams[user["id"]].append(stream)
        try:
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            while True:
                self.wfile.write(f"event: message\ndata: {json.dumps(stream.get())}\n\n".encode())
        finally:
            self.chat.streams[user["id"]].remove(stream)

    def respond(self) -> None:
        try:
            answer = self.route()
        except Refused as refused:
            answer = refused.answer
        if answer:
            body = json.dumps(answer[1]).encode()
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = respond


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dedup", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("config")
    args = parser.parse_args()
    config = configparser.ConfigParser()
    config.read(args.config)
    Handler.chat = Chat(args.dedup, os.environ.get("PUSH_URL"))
    Server(("127.0.0.1", config.getint("chat", "port")), Handler).serve_forever()


if __name__ == "__main__":
    main()
