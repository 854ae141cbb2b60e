"""The tap's two wire protocols, the reading of SQL, and the queries that a cut makes of it."""

import socket
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from random import Random
from types import SimpleNamespace
from typing import Any

import msgspec

from benchmarks.fuzzing import mutations
from faultcap.cut.catalog import Catalog, Link, Table
from faultcap.cut.queries import plan_for
from faultcap.cut.sources.source import Unfollowed
from faultcap.runner.databases.rows import plain
from faultcap.runner.recorder import Activity, Recorder
from faultcap.runner.tap.connection import Closed, decoded
from faultcap.runner.tap.mysql import MysqlConnection
from faultcap.runner.tap.postgres import PostgresConnection
from faultcap.runner.tap.tap import Tap
from faultcap.spec.journal import GapFound
from faultcap.sql import Dialect, called_in, statements_in

Talk = list[tuple[bool, bytes]]
"""What was sent, each with whether the client sent it."""

# fmt: off
SQL = [
    b"select a.id, count(*) from author a left join book b on b.author_id = a.id where a.name like 'O''B%' "
    b"and b.price > 1.5e3 group by a.id having count(*) > 1 order by 2 desc limit 10 offset 5",
    b"with recursive up (id) as (select 1 union all select id + 1 from up where id < 9) select * from shelf, up",
    b"insert into book (id, author_id, price) values (1, 2, 0.10), (3, 4, 5) on conflict (id) do update set price = 1",
    b"update book set price = (select max(price) from book c where c.author_id = book.author_id) where id in (1, 2)",
    b"delete from author a where not exists (select 1 from book where author_id = a.id and now() > date '2027-01-31')",
    b"begin; copy book (id) from stdin; /* note */ copy (select 1) to stdout; rollback to a; commit -- end",
    b"declare c cursor for select distinct name from (select * from author) t for update",
    b"replace into book select * from book join author using (id) where name = 'a\\'b'; call tidy(0x1f); truncate book",
]
WORDS = [
    *b"select from where ( ) () , . * as with union values join on lateral set into limit all null table using".split(),
    *b"returning default only copy to interval :: [ ` `` ' $$ $0 $1 ? 1.5 /* shelf book author.* 1e999999999".split(),
    b"order by", b"group by", b"over ()", b'"', b'""', b"1e" + b"9" * 22, b"9" * 5000, b"\0",
]
# fmt: on
CATALOG = Catalog(
    {
        "author": Table("author", "author", {"id": "int", "name": "text"}, primary=("id",)),
        "book": Table(
            "book",
            "book",
            {"id": "int", "author_id": "int", "price": "number"},
            primary=("id",),
            links=[Link(("author_id",), "author", ("id",))],
        ),
    },
    views={"shelf": "select * from book where price > 0"},
)


def spoil_sql(sample: bytes, chance: Random) -> bytes:
    if chance.random() < 0.2:
        return mutations.spoil_bytes(sample, chance)
    words = sample.replace(b"(", b"( ").replace(b")", b" )").split()
    for _ in range(chance.choice((1, 1, 2, 3))):
        at, other = chance.randrange(len(words) + 1), chance.randrange(len(words) + 1)
        words[at : at + chance.choice((0, 1, 1, 2, 5))] = chance.choice(([], [chance.choice(WORDS)], words[other:][:3]))
    return b" ".join(words)


def read_sql(data: bytes) -> None:
    for dialect in ("postgres", "mysql"):
        called_in(decoded(data), dialect)
        for statement in statements_in(decoded(data), dialect):
            numbers = [plain(value) for _, value in statement.named_values([1]) if not isinstance(value, str)]
            msgspec.json.decode(msgspec.json.encode(numbers))


def plan_queries(data: bytes) -> None:
    for dialect in ("postgres", "mysql"):
        source: Any = SimpleNamespace(
            engine=dialect,
            catalog=CATALOG,
            name=str,
            literal=repr,
            has_effects=lambda _: None,
            comparable=lambda _, name: name,
        )
        for statement in statements_in(decoded(data), dialect):
            with suppress(Unfollowed):
                for block in plan_for(statement.text, source, "2027-01-31 12:00:00").blocks:
                    block.query(block.keys, dict.fromkeys(block.marks, "1"))


class Peer:
    """One end of a connection, which sends what it is given and keeps what it gets."""

    def __init__(self) -> None:
        self.unsent, self.sent, self.got = bytearray(), bytearray(), bytearray()

    def recv(self, most: int) -> bytes:
        data, self.unsent = bytes(self.unsent[:most]), self.unsent[most:]
        self.sent += data
        return data

    def send(self, data: bytes, _: int = 0) -> int:
        self.got += data
        return len(data)

    sendall = send


@contextmanager
def _tap(dialect: Dialect) -> Iterator[tuple[Tap, Recorder]]:
    server: Any = SimpleNamespace(name="main", database=SimpleNamespace(engine=dialect))
    recorder = Recorder()
    with closing(Tap(server, socket.create_server(("127.0.0.1", 0)), None, recorder, Activity())) as tap:
        tap.arm([])
        yield tap, recorder


def relay(dialect: Dialect, data: bytes) -> list[Any]:
    """With no fault placed, each side must get just what the other sent, but for a message that is still to end."""
    talk, ends = msgspec.msgpack.decode(data, type=Talk), {True: Peer(), False: Peer()}
    client: Any = ends[True]
    server: Any = ends[False]
    with _tap(dialect) as (tap, recorder), suppress(Closed):
        connection = {"postgres": PostgresConnection, "mysql": MysqlConnection}[dialect](tap, 1, client, server, None)
        opening = OPENINGS[dialect]
        for from_client, message in talk[:opening]:
            ends[from_client].unsent += message
        connection.open()
        assert dialect != "mysql" or len(client.got) == len(server.sent), "part of the opening was not passed on"
        for peer in ends.values():
            peer.sent.clear()
            peer.got.clear()
        for from_client, message in talk[opening:]:
            ends[from_client].unsent += message
            while ends[from_client].unsent:
                connection.read_client() if from_client else connection.read_server()
        for sender, receiver in ((client, server), (server, client)):
            rest = sender.sent[len(receiver.got) :]
            assert sender.sent.startswith(receiver.got), "something was changed on its way"
            assert not rest or (connection.size_of_next(rest, 0) or len(rest) + 1) > len(rest), "a message was kept"
    faults = [event.reason for event in recorder.events if isinstance(event, GapFound)]
    assert not faults, faults[0]
    msgspec.json.decode(msgspec.json.encode(recorder.events))
    return recorder.events


def spoil_talk(dialect: Dialect, sample: bytes, chance: Random) -> bytes:
    """Mostly inside a message whose size is then put right, since nothing is read after a wrong size."""
    talk = msgspec.msgpack.decode(sample, type=Talk)
    for _ in range(chance.choice((1, 1, 2, 3))):
        at, roll = chance.randrange(len(talk)), chance.random()
        from_client, message = talk[at]
        body = message[5:] if dialect == "postgres" else message[4:]
        place = chance.randrange(len(body) + 1)
        body = chance.choice(
            (
                mutations.spoil_bytes(body, chance),
                spoil_sql(body, chance),
                body[:place],
                *(body[:place] + byte + body[place + 1 :] for byte in (chance.randbytes(1), b"\xff", b"\0")),
            )
        )
        if roll < 0.1:
            talk[at] = from_client, mutations.spoil_bytes(message, chance)
        elif roll < 0.3:
            talk[at : at + chance.choice((0, 1))] = chance.choice(([], [chance.choice(talk)]))
        else:
            number = message[3] if len(message) > 3 else 0
            talk[at] = from_client, message_of(message[:1], body) if dialect == "postgres" else packet_of(number, body)
    return msgspec.msgpack.encode(talk)


def message_of(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def packet_of(number: int, body: bytes) -> bytes:
    return len(body).to_bytes(3, "little") + bytes([number]) + body


def _postgres_talk() -> Talk:
    def said(from_client: bool, *messages: bytes) -> Talk:
        return [(from_client, message_of(each[:1], each[1:])) for each in messages]

    array = struct.pack("!IIIIIii", 1, 0, 23, 1, 1, 4, 7)
    values = [
        struct.pack("!q", 7),
        struct.pack("!HhHHHH", 2, 0, 0, 2, 1, 5000),
        array,
        b'\1{"a":1}',
        bytes(8),
        bytes(16),
    ]
    types = struct.pack("!H6I", 6, 20, 1700, 1007, 3802, 1184, 1186)
    bound = struct.pack("!HHH", 1, 1, 6) + b"".join(struct.pack("!i", len(each)) + each for each in values) + bytes(2)
    insert = b"insert into book (a, b, c, d, e, f) values ($1, $2, $3, $4, $5, $6)"
    return [
        (True, message_of(b"", struct.pack("!I", 3 << 16) + b"user\0a\0\0")),
        *said(False, b"R" + bytes(4), b"K" + bytes(8), b"ZI"),
        *said(True, b"Qbegin; " + SQL[0] + b"\0"),
        *said(False, b"CBEGIN\0", b"T" + bytes(2), b"D" + bytes(2), b"CSELECT 1\0", b"ZT"),
        *said(True, b"Ps\0" + insert + b"\0" + types, b"DSs\0", b"B\0s\0" + bound, b"E" + bytes(5), b"H", b"S"),
        *said(False, b"1", b"t" + types, b"n", b"2", b"CINSERT 0 1\0", b"ZT"),
        *said(True, b"P\0copy book from stdin\0\0\0", b"B" + bytes(8), b"E" + bytes(5), b"S"),
        *said(False, b"1", b"2", b"G" + bytes(3)),
        *said(True, b"d1\n", b"c", b"S"),
        *said(False, b"EC23505\0Mduplicate key\0\0", b"ZE"),
        *said(True, b"Qcommit\0"),
        *said(False, b"CROLLBACK\0", b"ZI"),
    ]


def _mysql_talk() -> Talk:
    def asked(command: bytes, *answer: bytes) -> Talk:
        return [(True, packet_of(0, command)), *((False, packet_of(n, each)) for n, each in enumerate(answer, 1))]

    ok, end, column = b"\0\1\0\2\0\0\0", b"\xfe\0\0\2\0", b"\3def"
    greeting = b"\x0a11.4\0" + struct.pack("<I9xHBHH", 7, 0xF7FF, 45, 2, 0x81FF) + bytes(24)
    types = bytes([8, 0, 246, 0, 12, 0, 11, 0, 253, 0, 5, 0, 252, 0])
    values = bytes(8) + b"\x041.25" + b"\4\xeb\7\1\x1f" + b"\x08" + bytes(8) + b"\3ann" + bytes(8)
    insert = b"insert into book (a, b, c, d, e, f, g) values (?, ?, ?, ?, ?, ?, ?)"
    return [
        (False, packet_of(0, greeting)),
        (True, packet_of(1, struct.pack("<I", 0x8200) + bytes(28) + b"a\0\0")),
        (False, packet_of(2, ok)),
        *asked(b"\3" + SQL[0], b"\1", column, end, b"\0011", end),
        *asked(b"\x16" + insert, b"\0" + struct.pack("<IHHxH", 1, 0, 7, 0), *[column] * 7, end),
        *asked(b"\x18\1\0\0\0\6\0long"),
        *asked(b"\x17" + struct.pack("<IBI", 1, 0, 1) + b"\0\1" + types + values, ok),
        *asked(b"\3" + SQL[3], b"\xff\x26\x04#23000Duplicate entry"),
        *asked(b"\3load data local infile 'a' into table book", b"\xfba"),
        (True, packet_of(2, b"1\n")),
        (True, packet_of(3, b"")),
        (False, packet_of(4, ok)),
        *asked(b"\x0e", ok),
    ]


OPENINGS = {"postgres": 1, "mysql": 3}
TALKS: dict[Dialect, Talk] = {"postgres": _postgres_talk(), "mysql": _mysql_talk()}
