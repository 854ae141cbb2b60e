"""The tap is invisible to real drivers, reads what they send, and places faults where it is told to."""

import asyncio
import json
import socket
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal

import asyncpg
import psycopg
import psycopg2
import pymysql
import pytest

from tests.databases.targets import HERE
from tests.support.serving import eventually

pytestmark = pytest.mark.servers


def mysql(tap, **options):
    login = {"user": "faultcap", "password": "faultcap", "database": "main"}
    return pymysql.connect(host="127.0.0.1", port=tap.port, **login, **options)


@contextmanager
def with_cursor(connection):
    cursor = connection.cursor()
    with suppress(pymysql.Error), closing(connection):
        yield lambda text, *values: cursor.execute(text, values or None)


@contextmanager
def with_asyncpg(tap):
    with asyncio.Runner() as loop:
        connection = loop.run(asyncpg.connect(tap.url))
        yield lambda text, *values: loop.run(connection.fetch(text.replace("%s", "$1"), *values))
        connection.terminate()


def psycopg2_alone(tap):
    connection = psycopg2.connect(tap.url)
    connection.autocommit = True
    return connection


DRIVERS = {
    "psycopg": ("postgres", lambda tap: with_cursor(psycopg.connect(tap.url, autocommit=True, prepare_threshold=0))),
    "psycopg2": ("postgres", lambda tap: with_cursor(psycopg2_alone(tap))),
    "asyncpg": ("postgres", with_asyncpg),
    "pymysql": ("mysql", lambda tap: with_cursor(mysql(tap, autocommit=True))),
}
ERRORS = (psycopg.Error, psycopg2.Error, asyncpg.PostgresError, asyncpg.InterfaceError, pymysql.Error, OSError)
INSERT = "insert into entry (amount) values (%s)"


def fault(kind, statement, **more):
    return {"kind": kind, "at": {"database": "main", "statement": statement, "table": "entry"}, **more}


@pytest.mark.parametrize("driver", DRIVERS)
def test_statements_have_their_role_values_transaction_and_answer(tap_of, driver):
    engine, connect = DRIVERS[driver]
    tap = tap_of(engine)
    with connect(tap) as execute:
        execute("begin")
        execute(INSERT, 5)
        execute("savepoint inner_part")
        execute(INSERT, 6)
        execute("rollback to savepoint inner_part")
        execute("commit")
        execute("select amount /* for noor */ from entry where amount > %s", 0)
        with pytest.raises(ERRORS):
            execute("select nothing from entry")

    seen = tap.statements("entry")
    assert [(each.kind, each.values, each.rows) for each in seen] == [
        ("write", {"amount": 5}, 1),
        ("write", {"amount": 6}, 1),
        ("commit", {}, None),
        ("read", {"amount": 0}, 1),
        ("read", {}, None),
    ]
    assert seen[3].sql == "select amount from entry where amount > ?"
    assert seen[4].error == {"postgres": "42703", "mysql": "42S22"}[engine]
    assert [each.transaction == seen[0].transaction for each in seen] == [True, True, True, False, False]
    assert (tap.entries(), tap.missed()) == ([5], [])


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("inside", [True, False], ids=["in_a_transaction", "alone"])
@pytest.mark.parametrize(
    ("placed", "stored"),
    [
        (fault("lose_ack", "commit"), [5]),
        (fault("drop_request", "commit"), []),
        (fault("error", "commit", code="40001"), []),
    ],
    ids=["lose_ack", "drop_request", "error"],
)
def test_a_fault_at_the_commit(tap_of, driver, inside, placed, stored):
    engine, connect = DRIVERS[driver]
    tap = tap_of(engine, placed)
    with connect(tap) as execute:
        if inside:
            execute("begin")
            execute(INSERT, 5)
        with pytest.raises(ERRORS):
            execute("commit") if inside else execute(INSERT, 5)
        if placed["kind"] == "error":  # The transaction is over, and the connection lives on.
            execute("commit")

    assert (len(tap.fired()), tap.entries()) == (1, stored)


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("code", ["40001", "23000"])
def test_an_error_leaves_the_transaction_as_the_server_would(tap_of, driver, code):
    engine, connect = DRIVERS[driver]
    placed = fault("error", "write", code=code)
    placed["at"]["occurrence"] = 2
    tap = tap_of(engine, placed)
    with connect(tap) as execute:
        execute("begin")
        execute(INSERT, 1)
        with pytest.raises(ERRORS) as raised:
            execute(INSERT, 2)
        execute("commit")

    error = raised.value
    assert (getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)) == code
    # PostgreSQL loses the transaction at any error, MySQL only at a deadlock.
    assert tap.entries() == ([1] if (engine, code) == ("mysql", "23000") else [])


def test_pipelines_copy_and_binary_values(tap_of):
    tap, moment, token = tap_of("postgres"), datetime(2027, 1, 31, tzinfo=UTC), uuid.UUID(int=7)
    with psycopg.connect(tap.url) as connection, connection.cursor(binary=True) as cursor:
        cursor.executemany(INSERT, [[number] for number in range(3000)])
        with cursor.copy("copy entry (amount) from stdin") as copy:
            copy.write("7\n" * 100_000)
        with cursor.copy("copy entry to stdout") as copy:
            assert sum(1 for _ in copy) == 103_000
        connection.commit()
        with pytest.raises(psycopg.errors.DivisionByZero):
            cursor.executemany("select 1 / %s from entry", [[0], [1]])
        connection.rollback()
        values = [moment, token, Decimal("1.5"), [1, None], b"\xff", "é" * 1_000_000]
        assert list(cursor.execute("select %b, %b, %b, %b, %b, %b", values).fetchone()) == values

    *_, copied_in, copied_out, commit, divided = seen = tap.statements("entry")
    assert (len(seen), copied_in.rows, copied_out.kind, commit.kind) == (3004, 100_000, "read", "commit")
    assert divided.error == "22012"
    bound = tap.statements()[-2].values["value"]
    assert bound[:5] == ["2027-01-31T00:00:00Z", str(token), 1.5, [1, None], "/w=="]
    assert tap.missed() == []


def test_listening_cancelling_and_tls(tap_of):
    tap = tap_of("postgres")
    with psycopg.connect(tap.url, autocommit=True, sslmode="verify-full", sslrootcert=tap.ca_file) as connection:
        assert connection.pgconn.ssl_in_use
        connection.execute("listen news")
        with psycopg.connect(tap.url, sslmode="disable") as other:
            other.execute("notify news, 'now'")
        assert [each.payload for each in connection.notifies(timeout=30, stop_after=1)] == ["now"]
        cancelled = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            asked = pool.submit(lambda: [connection.cancel_safe() for _ in iter(lambda: cancelled.wait(0.1), True)])
            with pytest.raises(psycopg.errors.QueryCanceled):
                connection.execute("select pg_sleep(60)")
            cancelled.set()
        assert asked.exception() is None

    assert tap.statements()[-1].error == "57014"


def test_an_asyncpg_pool_with_a_cursor_and_a_copy(tap_of):
    async def work():
        async with asyncpg.create_pool(tap.url, min_size=3, max_size=3) as pool:
            await asyncio.gather(*(pool.execute("insert into entry values ($1)", number) for number in range(6)))
            async with pool.acquire() as connection, connection.transaction():
                await connection.copy_records_to_table("entry", records=[(9,)])
                query = "select amount from entry where amount = any($1::int[])"
                return [row[0] async for row in connection.cursor(query, [1, 2, 9], prefetch=1)]

    tap = tap_of("postgres")
    assert sorted(asyncio.run(work())) == [1, 2, 9]
    assert len({each.connection for each in tap.statements("entry")}) == 3
    assert {"amount": [1, 2, 9]} in [each.values for each in tap.statements("entry")]
    assert tap.missed() == []


def test_mysql_over_tls_with_procedures_uploads_and_long_packets(tap_of, tmp_path):
    tap = tap_of("mysql")
    (tmp_path / "rows").write_text("7\n" * 3)
    flags = pymysql.constants.CLIENT.MULTI_STATEMENTS
    with mysql(tap, ssl_ca=tap.ca_file, ssl_verify_cert=True, local_infile=True, client_flag=flags) as connection:
        cursor = connection.cursor()
        cursor.execute("drop procedure if exists twice; create procedure twice() begin select 1; select 2; end")
        cursor.execute("call twice()")
        cursor.execute(f"load data local infile '{tmp_path}/rows' into table entry")
        cursor.execute(
            "update entry set amount = 8; select repeat('x', 16777000), repeat('y', 1000) from entry limit 1"
        )
        cursor.nextset()
        assert [len(each) for each in cursor.fetchone()] == [16_777_000, 1000]
        connection.ping()
        connection.commit()

    seen = tap.statements("entry")
    assert [(each.kind, each.rows) for each in seen] == [("write", 3), ("write", 3), ("read", 1), ("commit", None)]
    assert len({each.transaction for each in seen}) == 1
    assert (tap.entries(), tap.missed()) == ([8, 8, 8], [])


@pytest.fixture(scope="module")
def node_modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    subprocess.run(["npm", "install", "--silent", "--no-audit", "pg@8", "mysql2@3"], cwd=folder, check=True)
    return folder / "node_modules"


@pytest.mark.thirdparty
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_node_drivers(tap_of, node_modules, engine, monkeypatch):
    second_commit = fault("lose_ack", "commit")
    second_commit["at"]["occurrence"] = 2
    tap = tap_of(engine, fault("error", "read", code="40001"), second_commit)
    monkeypatch.setenv("NODE_PATH", str(node_modules))

    done = subprocess.run(["node", HERE / "client.js", tap.url], capture_output=True, check=True, timeout=120)

    assert json.loads(done.stdout) == {"refused": "40001", "rows": [{"amount": 5}], "lost": True}
    assert [(each.kind, each.values.get("amount")) for each in tap.statements("entry")] == [
        *[("write", 5 if engine == "mysql" else "5"), ("commit", None)],
        *[("read", 0 if engine == "mysql" else "0")] * 2,
        ("write", 6 if engine == "mysql" else "6"),
    ]
    assert (tap.entries(), len(tap.fired()), tap.missed()) == ([5, 6], 2, [])


def test_what_cannot_be_read_is_relayed_and_unmeasured(tap_of):
    tap = tap_of("postgres")
    with psycopg.connect(tap.url, autocommit=True, sslmode="disable") as connection:
        assert connection.execute("select amount from entry order by amount using <").fetchall() == []
        assert [each.reason for each in tap.missed()] == ["the SQL of a statement could not be read"]
        with socket.socket(fileno=socket.dup(connection.fileno())) as raw:
            raw.sendall(b"B\0\0\0\5x")
        assert "relayed unread" in eventually(lambda: tap.missed()[1:])[0].reason


def test_a_large_object_works_and_is_unmeasured(tap_of):
    tap = tap_of("postgres")
    with closing(psycopg2.connect(tap.url)) as connection:
        assert connection.lobject(mode="wb").write(b"scan") == 4

    assert "large object" in tap.missed()[0].reason
