"""One database's tap: its connections, the journal of their statements, and the faults at them."""

import itertools
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, Protocol

from faultcap.limits import limit, setting
from faultcap.runner.databases.engine import Server
from faultcap.runner.databases.rows import plain
from faultcap.runner.faults import Faults
from faultcap.runner.recorder import Activity, Origin, Recorder
from faultcap.runner.sandbox.listeners import Listeners
from faultcap.runner.tap.connection import Closed, Connection, Sent, Transaction
from faultcap.spec.journal import GapFound, StatementRan, StatementsMissed
from faultcap.spec.recipe import AtDatabase, Fault

PROTOCOLS = {"postgres": "postgres:PostgresConnection", "mysql": "mysql:MysqlConnection"}
CLOSE_WITHIN = 5
EVENT_BYTES = 200
"""About what a statement takes in a journal, apart from its text and values."""


class Watcher(Protocol):
    """Sees each statement of the steps in its connection's thread, and may keep it or its answer waiting."""

    def origin(self, transaction: Transaction) -> Origin | None:
        """What caused a statement, if this knows better than the scenario's latest activity."""

    def before(self, tap: "Tap", sent: Sent) -> None: ...

    def after(self, tap: "Tap", sent: Sent) -> None: ...


class Tap:
    def __init__(
        self,
        server: Server,
        listener: socket.socket,
        tls: ssl.SSLContext | None,
        recorder: Recorder,
        activity: Activity,
    ) -> None:
        self.server = server
        self.watchers: list[Watcher] = []
        self.connections: set[Connection] = set()
        self.closing = threading.Event()
        self._tls = tls
        self._recorder = recorder
        self._activity = activity
        self._protocol = resolve_name(f"{__package__}.{PROTOCOLS[server.database.engine]}")
        self._faults = Faults((), AtDatabase)
        self._armed = False
        self._numbers, self._transactions = itertools.count(1), itertools.count(1)
        self._missed: dict[str, None] = {}
        self._room = limit("journal_bytes")
        self._last_write = 0.0
        self._listeners = Listeners({server.name: listener}, self._serve)
        self._listeners.open()

    def arm(self, faults: Sequence[Fault]) -> None:
        """The steps begin. Statements are journalled from here on."""
        self._faults = Faults(faults, AtDatabase)
        self._faults.placed = [each for each in self._faults.placed if each.at.database == self.server.name]
        self._transactions, self._armed = itertools.count(1), True
        # What could not be read during the set-up matters only if its connection is still open.
        self._missed = {}
        for connection in self.connections.copy():
            if connection.blind:
                self.unreadable(f"connection {connection.number} is relayed unread")

    def quiet_for(self) -> float:
        """Seconds since the last write. Reads do not count, or a worker that polls would keep a run from settling."""
        writing = any(_changes(sent) for each in self.connections.copy() for sent in each.pending.copy())
        return 0 if writing else time.monotonic() - self._last_write

    def close(self) -> None:
        self.closing.set()
        self._listeners.close(CLOSE_WITHIN)
        for missed in self._faults.missed():
            self._recorder.add(missed, self._activity.cause)

    def _serve(self, _: str, client: socket.socket) -> None:
        client.setblocking(True)
        with suppress(OSError), self.server.connect() as upstream:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection = self._protocol(self, next(self._numbers), client, upstream, self._tls)
            self.connections.add(connection)
            try:
                connection.serve()
            except Exception as error:
                self.failed(error)
            finally:
                self.connections.discard(connection)

    # The rest is what a connection asks of its tap.

    @property
    def intercepting(self) -> bool:
        return bool(self._faults.placed or self.watchers)

    def transaction(self) -> Transaction:
        return Transaction(next(self._transactions))

    def origin(self, transaction: Transaction) -> Origin:
        known = (watcher.origin(transaction) for watcher in self.watchers)
        return next(filter(None, known), self._activity.origin)

    def sending(self, sent: Sent) -> None:
        for watcher in self.watchers:
            watcher.before(self, sent)
        sent.hits = self._faults.hits(
            lambda at: at.step in (None, sent.origin.step) and sent.has_role(at.role, at.table)
        )
        if delay := sent.hits.get("delay"):
            self._recorder.add(delay.fire(), sent.origin.cause)
            self.closing.wait(delay.seconds)
        if dropped := sent.hits.get("drop_request"):
            self._recorder.add(dropped.fire(), sent.origin.cause)
            self.closing.wait(dropped.seconds)
            raise Closed

    def answered(self, sent: Sent, rows: int | None, error: str | None, message: str) -> None:
        if _changes(sent):
            self._last_write = time.monotonic()
        if self._armed and self._room >= 0:
            self._journal(sent, rows, error, message)
        if (injected := sent.hits.get("error")) and error == injected.fault.code:
            self._recorder.add(injected.fire(), sent.event.seq if sent.event else sent.origin.cause)
        for watcher in self.watchers:
            watcher.after(self, sent)

    def acknowledgement_lost(self, sent: Sent) -> None:
        if sent.event and not sent.event.error:
            self._recorder.add(sent.hits["lose_ack"].fire(), sent.event.seq)
            self.closing.wait(sent.hits["lose_ack"].seconds)

    def unreadable(self, reason: str) -> None:
        if self._armed and reason not in self._missed:
            self._missed[reason] = None
            self._recorder.add(StatementsMissed(database=self.server.name, reason=reason), self._activity.cause)

    def failed(self, error: Exception) -> None:
        """A bug of the tap's own, after which nothing that it saw or did can be relied on."""
        reason = f"The tap on {self.server.name} failed ({type(error).__name__})."
        self._recorder.add(GapFound(outcome="measurement_failed", reason=reason), self._activity.cause)

    def _journal(self, sent: Sent, rows: int | None, error: str | None, message: str) -> None:
        shape = sent.statement.shape
        if not shape.parsed and not error:
            self.unreadable("the SQL of a statement could not be read")
        by_column: dict[str, list[Any]] = {}
        for column, value in sent.statement.named_values(sent.parameters):
            by_column.setdefault(column, []).append(_as_json(value))
        self._room -= EVENT_BYTES + len(sent.statement.text) + sum(len(str(each)) for each in sent.parameters)
        if self._room < 0:
            self.unreadable(f"they filled the journal ({setting('journal_bytes')})")
            return
        sent.event = StatementRan(
            database=self.server.name,
            step=sent.origin.step,
            connection=sent.connection.number,
            transaction=sent.transaction.number,
            sql=shape.sql,
            kind=shape.kind,
            tables=sent.tables,
            written=list(shape.written),
            indirect=shape.indirect,
            commits=sent.has_role("commit", None),
            values={name: found[0] if len(found) == 1 else found for name, found in by_column.items()},
            rows=rows,
            answer=sent.digest and sent.digest.hexdigest(),
            error=error,
            message=message,
        )
        self._recorder.add(sent.event, sent.origin.cause)


def _changes(sent: Sent) -> bool:
    return sent.statement.shape.kind == "write" or sent.has_role("commit", None)


def _as_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="replace").decode()
    return plain(value)
