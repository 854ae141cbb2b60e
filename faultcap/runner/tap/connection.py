"""One client's connection through the tap: what is the same for every wire protocol."""

import select
import socket
import ssl
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from faultcap.runner.faults import Hit
from faultcap.runner.recorder import Origin
from faultcap.spec.journal import StatementRan
from faultcap.spec.recipe import FaultKind, Role
from faultcap.sql import Dialect, Statement

CHUNK_BYTES = 1 << 17
SENT_AHEAD = 1 << 15
MALFORMED = (struct.error, IndexError, KeyError, ValueError, RecursionError)
"""What reading a message raises when it is not what the protocol says."""
INJECTED = "This error is a fault that Faultcap placed"


class Closed(Exception):
    """The connection ends here."""


@dataclass(eq=False)
class Transaction:
    number: int
    origin: Origin | None = None
    written: set[str] = field(default_factory=set)
    may_have_written: bool = False


@dataclass(eq=False)
class Sent:
    """A statement on its way to the database."""

    connection: "Connection"
    statement: Statement
    parameters: Sequence[Any]
    transaction: Transaction
    alone: bool
    """Whether it is outside a transaction, so that it commits itself."""
    origin: Origin
    hits: dict[FaultKind, Hit] = field(default_factory=dict)
    event: StatementRan | None = None
    digest: Any = None
    """If a watcher sets a hash here, it is fed the rows of the answer."""

    @property
    def tables(self) -> list[str]:
        """Those of a commit are the ones that its transaction wrote."""
        shape = self.statement.shape
        return sorted(self.transaction.written) if shape.kind == "commit" else list(shape.tables)

    def has_role(self, role: Role, table: str | None) -> bool:
        shape = self.statement.shape
        if role == "commit":
            # A commit of nothing but reads is not one that a fault could matter at.
            commits = self.transaction.may_have_written and (self.alone or shape.kind == "commit")
            return commits and table in (None, *self.transaction.written)
        return shape.kind == role and table in (None, *(shape.written if role == "write" else shape.tables))


class Listener(Protocol):
    """What a connection tells its tap."""

    @property
    def intercepting(self) -> bool:
        """Whether a statement may have to wait or change, so that it must be read before it is passed on."""

    def transaction(self) -> Transaction: ...

    def origin(self, transaction: Transaction) -> Origin: ...

    def sending(self, sent: Sent) -> None:
        """May wait, set `hits` or raise Closed."""

    def answered(self, sent: Sent, rows: int | None, error: str | None, message: str) -> None: ...

    def acknowledgement_lost(self, sent: Sent) -> None: ...

    def unreadable(self, reason: str) -> None: ...

    def failed(self, error: Exception) -> None: ...


class Connection(ABC):
    """Runs in one thread. A subclass reads messages, and says what to pass on."""

    dialect: ClassVar[Dialect]

    def __init__(
        self, tap: Listener, number: int, client: socket.socket, server: socket.socket, tls: ssl.SSLContext | None
    ) -> None:
        self.tap = tap
        self.number = number
        self.server_id: int | None = None
        self.client = client
        self.server = server
        self.tls = tls
        self.pending: list[Sent] = []
        self.in_transaction = False
        self.autocommit = True
        self.losing: Sent | None = None
        """From the moment that this is sent, the client hears nothing more."""
        self._transaction: Transaction | None = None
        self._from_client = bytearray()
        self._from_server = bytearray()
        self.blind = False

    @abstractmethod
    def handshake(self) -> None:
        """Relay the opening, up to the first statement."""

    @abstractmethod
    def size_of_next(self, data: bytearray, at: int) -> int | None:
        """The whole size of the message that starts there, once that can be told."""

    @abstractmethod
    def from_client(self, message: bytes) -> bytes:
        """Note a message, and give what the server gets in its place."""

    @abstractmethod
    def from_server(self, data: bytearray, start: int, end: int) -> bool:
        """Note a message, and say whether the client gets it."""

    def serve(self) -> None:
        with suppress(Closed, OSError):
            self.open()
            poll = select.poll()
            for each in (self.client, self.server):
                poll.register(each, select.POLLIN)
            server = self.server.fileno()
            while True:
                for ready, _ in poll.poll():
                    self.read_server() if ready == server else self.read_client()
        if isinstance(self.client, ssl.SSLSocket):
            with suppress(OSError):  # As the server does, it says that it is closing and waits for no reply.
                self.client.setblocking(False)
                self.client.unwrap()
        self.client.close()

    def open(self) -> None:
        with self._reading("its opening"):
            self.handshake()

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        """Whatever keeps a message from being read, the server may still serve it."""
        try:
            yield
        except (Closed, OSError):
            raise
        except Exception as error:
            if not isinstance(error, MALFORMED):
                self.tap.failed(error)
            self._relay_blindly(what)

    def _relay_blindly(self, what: str) -> None:
        self.blind = True
        self.pending.clear()
        self.tap.unreadable(f"connection {self.number} was relayed unread from {what} on")
        if self.losing:
            raise Closed  # The end of the answer that is kept from the client can no longer be told.

    def start_tls(self) -> None:
        assert self.tls
        # Wrapping takes a socket over, and the original must stay in the hands of whoever shuts it down.
        self.client = self.tls.wrap_socket(self.client.dup(), server_side=True)

    def send(self, statement: Statement, parameters: Sequence[Any] = ()) -> Sent:
        """Note a statement, which may first have to wait. Its `hits` say what is then to be done to it."""
        shape = statement.shape
        ends = shape.kind in ("commit", "rollback")
        opens = shape.begins or (not self.autocommit and shape.kind in ("read", "write"))
        if not self.in_transaction or self._transaction is None:
            self._transaction = self.tap.transaction()
        transaction, alone = self._transaction, not (self.in_transaction or opens)
        transaction.written.update(shape.written)
        transaction.may_have_written |= shape.kind == "write" or shape.indirect
        self.in_transaction = opens or (self.in_transaction and not ends)
        if ends:
            self._transaction = None
        sent = Sent(self, statement, parameters, transaction, alone, self.tap.origin(transaction))
        self.tap.sending(sent)
        self.pending.append(sent)
        if "lose_ack" in sent.hits:
            self.losing = sent
        return sent

    def answered(self, sent: Sent, rows: int | None = None, error: str | None = None, message: str = "") -> None:
        self.tap.answered(sent, rows, error, message)
        self.pending.remove(sent)

    def row(self, data: bytes | bytearray, start: int = 0, end: int | None = None) -> None:
        if self.pending and (digest := self.pending[0].digest):
            digest.update(data[start:end])

    def discard(self, never_run: Sequence[Sent]) -> None:
        for sent in never_run:
            self.pending.remove(sent)

    def ready(self, *, in_transaction: bool) -> None:
        """The server has finished with something, and said whether a transaction is open."""
        if self.losing and self.losing not in self.pending:
            self.tap.acknowledgement_lost(self.losing)
            raise Closed
        if not self.pending:
            self.in_transaction = in_transaction

    def receive(self, source: socket.socket, size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += _some(source, size - len(data))
        return data

    def read_client(self) -> None:
        data, at = self._from_client, 0
        data += _some(self.client, CHUNK_BYTES)
        # Unless something may be done to a statement, the server works on it while it is being read here.
        early = 0 if self.blind or self.tap.intercepting or len(data) > SENT_AHEAD else self._offer(data)
        outgoing = bytearray()
        with self._reading("a message of its client's"):
            while not self.blind and (size := self.size_of_next(data, at)) and at + size <= len(data):
                before = len(self.pending)
                outgoing += self.from_client(bytes(data[at : at + size]))
                at += size
                if not early and len(self.pending) > before:
                    self._to_server(outgoing)  # A later statement may be held, and this one must not wait for it.
                    outgoing.clear()
        if self.blind:
            outgoing += data[at:]
            at = len(data)
        del data[:at]
        self._to_server(outgoing[early:])

    def _offer(self, data: bytearray) -> int:
        """Send as much as the server takes at once, if it is all whole messages."""
        at = 0
        with suppress(BlockingIOError, *MALFORMED):
            while at < len(data) and (size := self.size_of_next(data, at)):
                at += size
            if at == len(data):
                return self.server.send(data, socket.MSG_DONTWAIT)
        return 0

    def _to_server(self, data: bytes | bytearray) -> None:
        """A server that is writing does not read, so its answers are relayed while there is no room."""
        sent = 0
        while sent < len(data):
            try:
                sent += self.server.send(data[sent : sent + CHUNK_BYTES], socket.MSG_DONTWAIT)
            except BlockingIOError:
                poll = select.poll()
                poll.register(self.server, select.POLLIN | select.POLLOUT)
                if poll.poll()[0][1] & select.POLLIN:
                    self.read_server()

    def read_server(self) -> None:
        data, at = self._from_server, 0
        data += _some(self.server, CHUNK_BYTES)
        with self._reading("a message of the server's"):
            while not self.blind and (size := self.size_of_next(data, at)) and at + size <= len(data):
                if self.from_server(data, at, at + size):
                    at += size
                else:
                    del data[at : at + size]
        at = len(data) if self.blind else at
        if at and not self.losing:
            self.client.sendall(data[:at])
        del data[:at]


def decoded(data: bytes) -> str:
    """Text that encodes back to the same bytes, whatever the connection's encoding is."""
    return data.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _some(source: socket.socket, most: int) -> bytes:
    if not (data := source.recv(most)):
        raise Closed
    return data
