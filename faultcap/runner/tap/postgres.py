"""PostgreSQL's wire protocol, version 3."""

import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import Format

from faultcap.runner.tap.connection import INJECTED, Closed, Connection, Sent, decoded, encoded
from faultcap.sql import Statement, statements_in

CANCEL, TLS, GSS = 80877102, 80877103, 80877104
LONGEST_OPENING = 10_000
PARSE, BIND, DESCRIBE, EXECUTE, CLOSE, SYNC, FLUSH, QUERY, CALL = b"PBDECSHQF"
COPY_ENDS = b"cf"
DATA_ROW, COMPLETE, EMPTY, SUSPENDED, ERROR, READY, KEY, PARAMETERS, COPY_IN = b"DCIsEZKtG"
ENDS = {PARSE: b"1", BIND: b"2", CLOSE: b"3", DESCRIBE: b"Tn", EXECUTE: b"CIs"}
"""The messages that end the server's answer to each of the client's."""
OWN_NAME = b"faultcap_fault\0"
TEXT_NUMBERS = (20, 21, 23)
SIZES = {"bool": 1, "int2": 2, "int4": 4, "int8": 8, "oid": 4, "float4": 4, "float8": 8, "uuid": 16}
SIZES |= {"date": 4, "time": 8, "timestamp": 8, "timestamptz": 8, "interval": 16}
TEXTS = ("text", "varchar", "bpchar", "name", "json", "jsonb")
_SIZE = struct.Struct("!xI")


@dataclass
class Prepared:
    statement: Statement | None
    types: tuple[int, ...]


@dataclass
class Awaited:
    """A message of the client's that the server has yet to answer."""

    kind: int
    statements: list[Sent] = field(default_factory=list)
    prepared: Prepared | None = None
    own: bool = False
    """Whether the tap sent it, so that its answer is not for the client."""


class PostgresConnection(Connection):
    dialect = "postgres"

    def handshake(self) -> None:
        self._prepared: dict[bytes, Prepared] = {}
        self._portals: dict[bytes, tuple[Statement, list[Any]]] = {}
        self._awaited: deque[Awaited] = deque()
        self._last: Sent | None = None
        self._rows = 0
        self._skipping = self._copying = False
        while True:
            head = self.receive(self.client, 8)
            size, code = struct.unpack("!II", head)
            if code not in (TLS, GSS):
                break
            accepts = code == TLS and self.tls is not None
            self.client.sendall(b"S" if accepts else b"N")
            if accepts:
                self.start_tls()
        if not 8 <= size <= LONGEST_OPENING:
            self.server.sendall(head)
            raise ValueError("not an opening")
        self.server.sendall(head + self.receive(self.client, size - 8))
        if code == CANCEL:
            self.server.recv(1)
            raise Closed

    def size_of_next(self, data: bytearray, at: int) -> int | None:
        if len(data) < at + 5:
            return None
        if not 4 <= (size := _SIZE.unpack_from(data, at)[0]) < 1 << 30:
            raise ValueError("not a size")
        return size + 1

    def from_client(self, message: bytes) -> bytes:
        kind, body = message[0], message[5:]
        if kind in COPY_ENDS:
            self._copying = False
        if self._skipping and kind != SYNC:
            return message
        if kind == QUERY:
            return self._query(message)
        if kind == EXECUTE:
            return self._execute(message)
        prepared = None
        if kind == PARSE:
            name, text, rest = body.split(b"\0", 2)
            statement = next(iter(statements_in(decoded(text), self.dialect)), None)
            prepared = self._prepared[name] = Prepared(statement, _numbers(rest, 0, "I"))
        elif kind == BIND:
            portal, name, rest = body.split(b"\0", 2)
            self._portals.pop(portal, None)
            if (prepared := self._prepared.get(name)) is None:
                self.tap.unreadable("a statement that SQL's PREPARE made was bound by its name")
            elif prepared.statement:
                self._portals[portal] = prepared.statement, _parameters(rest, prepared.types)
        elif kind == DESCRIBE and body[:1] == b"S":
            prepared = self._prepared.get(body[1:-1])
        elif kind == FLUSH and self.losing:
            # The client would wait for the answer before it lets the statement commit.
            return self.from_client(_message(SYNC))
        elif kind == SYNC:
            self._skipping = False
        elif kind == CALL:
            self.tap.unreadable("a function was called without SQL, as for a large object")
        if kind in ENDS or kind == CALL or (kind == SYNC and not self._copying):
            self._awaited.append(Awaited(kind, prepared=prepared))
        return message

    def _query(self, message: bytes) -> bytes:
        text, statements = decoded(message[5:-1]), []
        for statement in statements_in(text, self.dialect):
            statements.append(sent := self.send(statement))
            if "error" in sent.hits:
                message = _message(QUERY, encoded(text[: statement.start] + ";".join(_failing(sent))) + b"\0")
                break
        self._awaited.append(Awaited(QUERY, statements))
        return message

    def _execute(self, message: bytes) -> bytes:
        # A portal that is read in portions is one statement.
        bound = self._portals.pop(message[5:].partition(b"\0")[0], None)
        sent = self.send(*bound) if bound else None
        if sent and "error" in sent.hits:
            message = b""
            for text in _failing(sent):
                for kind, body in (
                    (CLOSE, b"S" + OWN_NAME),
                    (CLOSE, b"P" + OWN_NAME),
                    (PARSE, OWN_NAME + text.encode() + bytes(3)),
                    (BIND, OWN_NAME * 2 + bytes(6)),
                    (EXECUTE, OWN_NAME + bytes(4)),
                ):
                    message += _message(kind, body)
                    self._awaited.append(Awaited(kind, own=True))
            self._awaited.pop()
        self._awaited.append(Awaited(EXECUTE, [sent] if sent else []))
        return message

    def from_server(self, data: bytearray, start: int, end: int) -> bool:
        kind = data[start]
        if kind == DATA_ROW:
            self._rows += 1
            self.row(data, start, end)
            return True
        body, awaited = bytes(data[start + 5 : end]), self._awaited
        if kind == KEY:
            self.server_id = int.from_bytes(body[:4])
        elif kind == READY:
            while awaited and (done := awaited.popleft()).kind not in (SYNC, QUERY, CALL):
                self.discard(done.statements)
            self._last = None
            self.ready(in_transaction=body != b"I")
        elif awaited and kind == ERROR:
            self._failed({part[:1]: part[1:] for part in body.split(b"\0")})
        elif awaited:
            return self._progress(awaited[0], kind, body)
        return True

    def _progress(self, head: Awaited, kind: int, body: bytes) -> bool:
        if kind == PARAMETERS and head.prepared:
            head.prepared.types = _numbers(body, 0, "I")
        elif kind == COPY_IN and head.kind == EXECUTE:
            # The server passes over each Sync until the copy has ended.
            self._copying = True
            self._awaited = deque(each for each in self._awaited if each.kind != SYNC)
        elif kind in (COMPLETE, SUSPENDED) and head.statements:
            if "error" in head.statements[0].hits:
                return False  # It is the rollback that comes before the error.
            self._last = head.statements.pop(0)
            count = body[:-1].rpartition(b" ")[2]
            if body == b"ROLLBACK\0" and self._last.statement.shape.kind == "commit":
                self.answered(self._last, None, "25P02", "the transaction had failed, so it was rolled back")
            else:
                self.answered(self._last, int(count) if count.isdigit() else self._rows or None)
        if kind in (COMPLETE, SUSPENDED):
            self._rows = 0
        if kind in ENDS.get(head.kind, b""):
            return not self._awaited.popleft().own
        return True

    def _failed(self, fields: dict[bytes, bytes]) -> None:
        code, message = (fields.get(name, b"").decode(errors="replace") for name in (b"C", b"M"))
        head, self._rows = self._awaited[0], 0
        if head.kind == SYNC and self._last and self._last.event:
            # A statement outside a transaction commits only now, and that can still fail.
            self._last.event.error, self._last.event.message = code, message
        statements, head.statements = head.statements, []
        if head.kind in ENDS:
            # The server now passes over everything up to a Sync.
            while self._awaited and self._awaited[0].kind != SYNC:
                statements += self._awaited.popleft().statements
            self._skipping = not self._awaited
        if statements:
            self.answered(statements[0], None, code, message)
            self.discard(statements[1:])
        elif head.prepared and head.prepared.statement:
            self.answered(self.send(head.prepared.statement), None, code, message)


def _failing(sent: Sent) -> list[str]:
    """Statements that fail as the fault asks, so that the server itself leaves the transaction as it would."""
    code = sent.hits["error"].fault.code
    raising = f"DO $$BEGIN RAISE EXCEPTION USING ERRCODE = '{code}', MESSAGE = '{INJECTED}'; END$$"
    return ["ROLLBACK", raising] if sent.statement.shape.kind == "commit" else [raising]


def _message(kind: int, body: bytes = b"") -> bytes:
    return struct.pack("!BI", kind, len(body) + 4) + body


def _numbers(data: bytes, at: int, code: str) -> tuple[int, ...]:
    """A count, and then that many numbers."""
    (count,) = struct.unpack_from("!H", data, at)
    return struct.unpack_from(f"!{count}{code}", data, at + 2)


def _parameters(data: bytes, types: tuple[int, ...]) -> list[Any]:
    formats = _numbers(data, 0, "H")
    at = 2 + 2 * len(formats)
    (count,) = struct.unpack_from("!H", data, at)
    values: list[Any] = []
    for index, raw in enumerate(islice(_items(data, at + 2), count)):
        is_binary = formats and formats[index if len(formats) > 1 else 0]
        oid = types[index] if index < len(types) else 0
        values.append(None if raw is None else _loaded(raw, oid) if is_binary else _from_text(raw, oid))
    return values


def _from_text(raw: bytes, oid: int) -> Any:
    return int(raw) if oid in TEXT_NUMBERS and raw.isdigit() and len(raw) < 20 else decoded(raw)


def _loaded(raw: bytes, oid: int) -> Any:
    """psycopg's loaders trust the length of what they are given, so only values of the right size reach them."""
    info = psycopg.postgres.types.get(oid)
    if info and oid == info.array_oid:
        dimensions, _, element = struct.unpack_from("!III", raw)
        return [_loaded(item, element) if item is not None else None for item in _items(raw, 12 + 8 * dimensions)]
    name = info.name if info else "text"
    if len(raw) == (8 + 2 * int.from_bytes(raw[:2]) if name == "numeric" else SIZES.get(name)):
        with suppress(psycopg.Error, ArithmeticError, ValueError):  # Such as a date that Python cannot hold.
            return Transformer().get_loader(oid, Format.BINARY).load(raw)
    return decoded(raw[name == "jsonb" :]) if name in TEXTS else raw


def _items(data: bytes, at: int) -> Iterator[bytes | None]:
    """Values that each begin with their size, or with -1 for null."""
    while at + 4 <= len(data):
        (size,) = struct.unpack_from("!i", data, at)
        yield None if size < 0 else data[at + 4 : at + 4 + size]
        at += 4 + max(size, 0)
