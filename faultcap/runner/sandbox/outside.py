"""Sees a target try for the outside without the gateway, whether or not it reports the error.

Every address in the workspace's network leads to loopback, so each attempt is a packet there.
"""

import ctypes
import ipaddress
import select
import socket
import struct
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from faultcap.runner.recorder import RUN, Activity, Recorder
from faultcap.runner.sandbox.supervisor.client import Supervisor
from faultcap.spec.journal import CallBlocked, GapFound

ETH_P_ALL, SO_ATTACH_FILTER, SOL_PACKET, PACKET_STATISTICS = 3, 26, 263, 6
TCP, UDP, SYN, ACK, DNS_PORT = 6, 17, 0x02, 0x10, 53
ADDRESS_QUERIES = (1, 28, 33)
"""A, AAAA and SRV. Servers look up their own address in reverse just to log it, which is no call."""
MOST_REPORTS = 20
HEAD_BYTES = 512
FILTER = (
    # Classic BPF, as (operation, skip if true, skip if false, operand). Of TCP it keeps only handshakes.
    (0x30, 0, 0, 0),  # load the version
    (0x45, 5, 0, 0x20),  # IPv6?
    (0x30, 0, 0, 9),  # load IPv4's protocol
    (0x15, 0, 7, TCP),
    (0xB1, 0, 0, 0),  # note the header's length
    (0x50, 0, 0, 13),  # load the flags
    (0x05, 0, 0, 3),  # go on to test them
    (0x30, 0, 0, 6),  # load IPv6's protocol
    (0x15, 0, 2, TCP),
    (0x30, 0, 0, 53),  # load the flags
    (0x45, 0, 1, SYN),
    (0x06, 0, 0, HEAD_BYTES),  # keep
    (0x06, 0, 0, 0),  # drop
)
FIX = "Declare it under `dependencies` and point the target at the gateway"


class Packet(NamedTuple):
    kind: Literal["outside", "lookup", "tried", "accepted"]
    """A connection that was `tried` on loopback is undeclared only if nothing in the workspace accepts it."""
    host: str
    port: int = 0


def read_packet(packet: bytes) -> Packet | None:
    """What an IP packet says about where the target is trying to go."""
    with suppress(IndexError, ValueError, struct.error):
        if packet[0] >> 4 == 4:
            protocol, destination, payload = packet[9], packet[16:20], packet[(packet[0] & 15) * 4 :]
        else:
            protocol, destination, payload = packet[6], packet[24:40], packet[40:]
        address = ipaddress.ip_address(destination)
        from_port, port = struct.unpack_from("!HH", payload)
        host = f"[{address}]" if address.version == 6 else str(address)
        if protocol == TCP and payload[13] & ACK:
            return Packet("accepted", host, from_port)
        if protocol in (TCP, UDP) and not (address.is_loopback or address.is_multicast):
            return Packet("outside", host, port)
        if protocol == TCP:
            return Packet("tried", host, port)
        if protocol == UDP and port == DNS_PORT:
            return _lookup(payload[20:])
    return None


def _lookup(question: bytes) -> Packet | None:
    labels = []
    while size := question[0]:
        labels.append(question[1 : size + 1].decode(errors="replace").lower())
        question = question[size + 1 :]
    return Packet("lookup", ".".join(labels)) if int.from_bytes(question[1:3]) in ADDRESS_QUERIES else None


class OutsideWatch:
    """Raises OSError where the kernel offers no packet sockets."""

    def __init__(
        self, supervisor: Supervisor, declared_ports: Iterable[int], recorder: Recorder, activity: Activity
    ) -> None:
        self._recorder = recorder
        self._activity = activity
        self._served = set(declared_ports)
        self._tried: dict[int, tuple[str, int]] = {}
        self._reported: set[str] = set()
        self._own_names = {"localhost", socket.gethostname().lower()}
        (self._packets,) = supervisor.sockets(socket.AF_PACKET, socket.SOCK_DGRAM, 1)
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in FILTER))
        self._packets.setsockopt(
            socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(FILTER), ctypes.addressof(program))
        )
        self._packets.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._packets.bind(("lo", ETH_P_ALL))
        self._packets.setblocking(False)
        self._closing, self._closer = socket.socketpair()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Call it once the target has stopped."""
        self._closer.close()
        self._thread.join()
        _, missed = struct.unpack("II", self._packets.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
        self._packets.close()
        self._closing.close()
        for port, (host, cause) in self._tried.items():
            if port not in self._served:
                reason = f"Nothing in the workspace listens there. {FIX}, or start it under `services`."
                self._report(f"{host}:{port}", reason, cause)
        if missed:
            reason = f"The workspace sent packets too fast to watch, so {missed} may have been calls to the outside."
            self._recorder.add(GapFound(outcome="measurement_failed", reason=reason), RUN)

    def _watch(self) -> None:
        poll = select.poll()
        poll.register(self._packets, select.POLLIN)
        poll.register(self._closing, select.POLLIN)
        while any(ready == self._packets.fileno() for ready, _ in poll.poll()):
            with suppress(BlockingIOError):
                while True:
                    self._note(read_packet(self._packets.recv(HEAD_BYTES)))

    def _note(self, seen: Packet | None) -> None:
        match seen:
            case ("accepted", _, port):
                self._served.add(port)
            case ("tried", host, port):
                self._tried.setdefault(port, (host, self._activity.cause))
            case ("outside", host, port):
                self._report(f"{host}:{port}", f"The target tried to reach it directly. {FIX}.", self._activity.cause)
            case ("lookup", name, _) if not any(f"{name}.".startswith(f"{own}.") for own in self._own_names):
                self._report(name, f"The target looked up this name to reach it directly. {FIX}.", self._activity.cause)

    def _report(self, destination: str, reason: str, cause: int) -> None:
        if destination not in self._reported and len(self._reported) < MOST_REPORTS:
            self._reported.add(destination)
            self._recorder.add(CallBlocked(destination=destination, reason=reason), cause)
