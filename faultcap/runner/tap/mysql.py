"""The wire protocol of MySQL and MariaDB."""

import struct
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from faultcap.runner.tap.connection import INJECTED, Closed, Connection, Sent, decoded, encoded
from faultcap.sql import Statement, statements_in

FULL_PACKET = 0xFFFFFF
OK, MORE_AUTH, UPLOAD, EOF, ERROR = 0x00, 0x01, 0xFB, 0xFE, 0xFF
FAST_AUTH_SUCCEEDED = b"\x01\x03"
IS_MYSQL, COMPRESS, SSL, DEPRECATE_EOF, ZSTD, QUERY_ATTRIBUTES = (1 << bit for bit in (0, 5, 11, 24, 26, 27))
OPTIONAL_METADATA = 1 << 25
NOT_OFFERED = COMPRESS | ZSTD | OPTIONAL_METADATA
IN_TRANSACTION, AUTOCOMMIT, MORE_RESULTS, CURSOR_EXISTS = 1, 2, 8, 64
QUIT, QUERY, FIELD_LIST, CHANGE_USER = 0x01, 0x03, 0x04, 0x11
PREPARE, EXECUTE, LONG_DATA, CLOSE, FETCH = 0x16, 0x17, 0x18, 0x19, 0x1C
ONE_PACKET = frozenset({0x02, 0x07, 0x09, 0x0C, 0x0D, 0x0E, 0x1A, 0x1B, 0x1F})
"""Commands such as a ping or a reset, whose answer is one packet."""
LAST_PREPARED = 0xFFFFFFFF
ERROR_NUMBERS = {"40001": 1213, "23000": 1062, "HY000": 1205, "70100": 1317, "08S01": 1053, "22001": 1406}
SIGNALLED = 1644
NUMBERS = {1: "b", 2: "h", 13: "h", 3: "i", 9: "i", 8: "q", 4: "f", 5: "d"}
NULL, TIME, DECIMALS, DATES, BLOBS = 6, 11, (0, 246), (7, 10, 12), range(249, 253)

Reading = Generator[None, bytes, None]
"""Is sent each packet of one answer, and ends with the last."""


@dataclass
class Prepared:
    statement: Statement | None
    count: int = 0
    types: list[tuple[int, bool]] = field(default_factory=list)
    long_data: dict[int, bytes] = field(default_factory=dict)


class Cursor:
    """Reads the fields of one packet."""

    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data = data
        self.at = at

    def take(self, size: int) -> bytes:
        if self.at + size > len(self.data):
            raise ValueError("the packet ends early")
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def length(self) -> int:
        first = self.number(1)
        return first if first < 0xFB else self.number({0xFC: 2, 0xFD: 3, 0xFE: 8}[first])

    def value(self, kind: int, unsigned: bool) -> Any:
        if code := NUMBERS.get(kind):
            code = "<" + (code.upper() if unsigned and code not in "fd" else code)
            return struct.unpack(code, self.take(struct.calcsize(code)))[0]
        if kind == NULL:
            return None
        raw = self.take(self.length())
        if kind in DATES:
            parts = struct.unpack("<HBBBBBI", raw.ljust(11, b"\0"))
            return "{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:06}".format(*parts).removesuffix(".000000")
        if kind == TIME:
            negative, days, hours, *rest = struct.unpack("<BIBBBI", raw.ljust(12, b"\0"))
            return "{}{}:{:02}:{:02}.{:06}".format("-" * bool(negative), days * 24 + hours, *rest)
        if kind in DECIMALS and raw.replace(b".", b"", 1).removeprefix(b"-").isdigit():
            return Decimal(raw.decode())
        return raw if kind in BLOBS else decoded(raw)

    def parameters(self, count: int, prepared: Prepared, *, named: bool) -> list[Any]:
        if not count:
            return []
        nulls = self.number((count + 7) // 8)
        if self.number(1):
            prepared.types = []
            for _ in range(count):
                prepared.types.append((self.number(1), bool(self.number(1) & 0x80)))
                self.take(self.length() if named else 0)
        long_data, prepared.long_data = prepared.long_data, {}
        return [
            long_data[index]
            if index in long_data
            else None
            if nulls >> index & 1
            else self.value(*prepared.types[index])
            for index in range(count)
        ]


class MysqlConnection(Connection):
    dialect = "mysql"

    def handshake(self) -> None:
        self._prepared: dict[int, Prepared] = {}
        self._awaited: deque[tuple[Reading, bool]] = deque()
        """Each answer that is still to come, and whether it is for the client."""
        self._uploading = False
        self._flags = 0
        greeting = bytearray(self._packet(self.server))
        at = greeting.find(0, 5) + 1
        if not at or greeting[4] == ERROR or len(greeting) < at + 31:
            self.client.sendall(greeting)
            raise Closed if greeting[4:5] == bytes([ERROR]) else ValueError("not a greeting")
        self.server_id, low, status, high = struct.unpack_from("<I9xHxHH", greeting, at)
        self.autocommit = bool(status & AUTOCOMMIT)
        offered = (low | high << 16) & ~(NOT_OFFERED | SSL) | (SSL if self.tls else 0)
        struct.pack_into("<H", greeting, at + 13, offered & 0xFFFF)
        struct.pack_into("<H", greeting, at + 18, offered >> 16)
        greeting[at + 27 : at + 31] = bytes(4)  # MariaDB's own extensions, which change the shape of answers.
        self.client.sendall(greeting)
        self._sign_in(offered)

    def _sign_in(self, offered: int) -> None:
        packet = bytearray(self._packet(self.client))
        # TLS ends here, so the server has one packet fewer to count.
        if shift := int(bool(int.from_bytes(packet[4:8], "little") & SSL & offered)):
            self.start_tls()
            packet = bytearray(self._packet(self.client))
        if len(packet) < 36:
            self.server.sendall(packet)
            raise ValueError("not a sign-in")
        self._flags = int.from_bytes(packet[4:8], "little") & offered & ~SSL
        struct.pack_into("<I", packet, 4, int.from_bytes(packet[4:8], "little") & ~(NOT_OFFERED | SSL))
        packet[32:36] = bytes(4)
        while True:
            packet[3] = (packet[3] - shift) % 256
            self.server.sendall(packet)
            answer = FAST_AUTH_SUCCEEDED
            while answer == FAST_AUTH_SUCCEEDED:
                packet = bytearray(self._packet(self.server))
                packet[3] = (packet[3] + shift) % 256
                self.client.sendall(packet)
                answer = bytes(packet[4:])
            if answer[0] in (OK, ERROR):
                return
            packet = bytearray(self._packet(self.client))

    def _packet(self, source: Any) -> bytes:
        head = self.receive(source, 4)
        return head + self.receive(source, int.from_bytes(head[:3], "little"))

    def size_of_next(self, data: bytearray, at: int) -> int | None:
        end = at
        while len(data) >= end + 4:
            size = data[end] | data[end + 1] << 8 | data[end + 2] << 16
            end += 4 + size
            if size < FULL_PACKET:
                return end - at
        return None

    def from_client(self, message: bytes) -> bytes:
        body = _payload(message)
        if self._uploading or message[3]:
            self._uploading &= bool(body)
            return message
        command, cursor = body[0], Cursor(body, 1)
        if command == QUERY:
            return self._query(cursor, message)
        if command == EXECUTE:
            return self._execute(cursor, message)
        if command == PREPARE:
            statement = next(iter(statements_in(decoded(body[1:]), self.dialect)), None)
            self._prepared[LAST_PREPARED] = Prepared(statement)
            self._await(self._preparation(self._prepared[LAST_PREPARED]))
        elif command == LONG_DATA:
            long_data, index = self._prepared[cursor.number(4)].long_data, cursor.number(2)
            long_data[index] = long_data.get(index, b"") + body[cursor.at :]
        elif command == CLOSE:
            self._prepared.pop(cursor.number(4), None)
        elif command in (FETCH, FIELD_LIST):
            self._await(self._until_end())
        elif command in ONE_PACKET or command == CHANGE_USER:
            self._await(self._acknowledgement(signing_in=command == CHANGE_USER))
        elif command != QUIT:
            raise ValueError("a command that is not known")
        return message

    def _query(self, cursor: Cursor, message: bytes) -> bytes:
        if self._flags & QUERY_ATTRIBUTES:
            count, _ = cursor.length(), cursor.length()
            cursor.parameters(count, Prepared(None), named=True)
        text, statements = decoded(cursor.data[cursor.at :]), []
        for statement in statements_in(text, self.dialect):
            statements.append(self.send(statement))
            if "error" in statements[-1].hits:
                return self._failing(statements, text[: statement.start])
        self._await(self._results(statements))
        return message

    def _execute(self, cursor: Cursor, message: bytes) -> bytes:
        prepared = self._prepared.get(cursor.number(4))
        statements = []
        if prepared and prepared.statement:
            flags, _ = cursor.number(1), cursor.number(4)
            named = bool(self._flags & QUERY_ATTRIBUTES)
            count = cursor.length() if named and (prepared.count or flags & 8) else prepared.count
            statements.append(self.send(prepared.statement, cursor.parameters(count, prepared, named=named)))
            if "error" in statements[0].hits:
                return self._failing(statements, "")
        self._await(self._results(statements))
        return message

    def _failing(self, statements: list[Sent], before: str) -> bytes:
        """Have the server itself raise the error. A deadlock, or a commit that fails, takes the transaction too."""
        code = statements[-1].hits["error"].fault.code
        number = ERROR_NUMBERS.get(code or "", SIGNALLED)
        text = f"SIGNAL SQLSTATE '{code}' SET MYSQL_ERRNO = {number}, MESSAGE_TEXT = '{INJECTED}'"
        self._await(self._results(statements))
        message = self._command(before + text)
        if code == "40001" or statements[-1].statement.shape.kind == "commit":
            self._await(self._acknowledgement(), own=True)
            message += self._command("ROLLBACK")
        return message

    def _command(self, text: str) -> bytes:
        body = bytes([QUERY]) + (b"\0\1" if self._flags & QUERY_ATTRIBUTES else b"") + encoded(text)
        return len(body).to_bytes(4, "little") + body

    def _await(self, reading: Reading, *, own: bool = False) -> None:
        next(reading)
        self._awaited.append((reading, not own))

    def from_server(self, data: bytearray, start: int, end: int) -> bool:
        if not self._awaited:
            return True
        reading, for_client = self._awaited[0]
        try:
            reading.send(_payload(bytes(data[start:end])))
        except StopIteration:
            self._awaited.popleft()
        return for_client

    def _results(self, statements: list[Sent]) -> Reading:
        status = MORE_RESULTS
        while status & MORE_RESULTS:
            packet = yield
            if packet[0] == UPLOAD:
                self._uploading = True
                packet = yield
            rows, has_rows = 0, packet[0] not in (OK, ERROR)
            if has_rows:
                for _ in range(Cursor(packet).length()):
                    yield
                packet = yield
                if not self._flags & DEPRECATE_EOF and packet[0] == EOF and not self._status(packet) & CURSOR_EXISTS:
                    packet = yield
                while not _ends_rows(packet):
                    rows += 1
                    self.row(packet)
                    packet = yield
            if packet[0] == ERROR:
                if statements:
                    self.answered(statements.pop(0), None, *_error(packet))
                # An error does not say what became of the transaction. A deadlock ends it.
                status = IN_TRANSACTION if self.in_transaction and _error(packet)[0] != "40001" else 0
                break
            status = self._status(packet)
            # A procedure gives each of its results, and then one more that ends it.
            if statements and not (has_rows and status & MORE_RESULTS and statements[0].statement.shape.indirect):
                sent = statements.pop(0)
                counted = sent.statement.shape.kind == "write"
                self.answered(sent, rows if has_rows else Cursor(packet, 1).length() if counted else None)
        self.discard(statements)
        self.ready(in_transaction=bool(status & IN_TRANSACTION))

    def _preparation(self, prepared: Prepared) -> Reading:
        packet = yield
        if packet[0] == ERROR:
            if prepared.statement:
                self.answered(self.send(prepared.statement), None, *_error(packet))
            self.ready(in_transaction=self.in_transaction)
            return
        number, columns, prepared.count = struct.unpack_from("<xIHH", packet)
        self._prepared[number] = prepared
        for count in filter(None, (prepared.count, columns)):
            for _ in range(count + (not self._flags & DEPRECATE_EOF)):
                yield

    def _until_end(self) -> Reading:
        while not _ends_rows((yield)):
            pass

    def _acknowledgement(self, *, signing_in: bool = False) -> Reading:
        packet = yield
        while signing_in and packet[0] not in (OK, ERROR):
            packet = yield
        if packet[0] == OK:
            self.ready(in_transaction=bool(self._status(packet) & IN_TRANSACTION))

    def _status(self, packet: bytes) -> int:
        cursor = Cursor(packet, 1)
        if packet[0] == EOF and not self._flags & DEPRECATE_EOF:
            cursor.take(2)
        else:
            cursor.length(), cursor.length()
        status = cursor.number(2)
        self.autocommit = bool(status & AUTOCOMMIT)
        return status


def _payload(message: bytes) -> bytes:
    """A long message comes as several packets, each with a head of its own."""
    return b"".join(message[at + 4 : at + 4 + FULL_PACKET] for at in range(0, len(message), FULL_PACKET + 4))


def _ends_rows(packet: bytes) -> bool:
    return packet[0] == ERROR or (packet[0] == EOF and len(packet) < FULL_PACKET)


def _error(packet: bytes) -> tuple[str, str]:
    return packet[4:9].decode(errors="replace"), packet[9:].decode(errors="replace")
