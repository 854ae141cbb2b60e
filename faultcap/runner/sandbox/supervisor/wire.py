"""Messages between runner and supervisor: a length, a value, and any file descriptors."""

import marshal
import os
import socket

LENGTH_BYTES = 4
MOST_DESCRIPTORS = 32


def send(channel: socket.socket, message: dict, descriptors: list[int] | None = None) -> None:
    data = marshal.dumps(message)
    length = len(data).to_bytes(LENGTH_BYTES)
    if descriptors:
        socket.send_fds(channel, [length], descriptors)
        channel.sendall(data)
    else:
        channel.sendall(length + data)


def receive(channel: socket.socket) -> tuple[dict, list[int]]:
    """Raises EOFError once the other side has gone."""
    length, descriptors, _, _ = socket.recv_fds(channel, LENGTH_BYTES, MOST_DESCRIPTORS)
    size, data = int.from_bytes(length), b""
    while len(data) < size and (part := channel.recv(size - len(data))):
        data += part
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return marshal.loads(data), descriptors
