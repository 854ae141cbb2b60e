"""The sealed format: zstd, then AES-256-GCM in numbered chunks, of which the last is marked.

A data key seals one payload, so the chunk's number is a safe nonce. The number and the mark
make reordering and truncation fail, and the context binds the payload to its project, id and kind.
"""

import io
from collections.abc import Iterator
from typing import IO, Any, cast

import zstandard
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

CHUNK = 1024 * 1024
TAG = 16
PORTION = 64 * 1024


def _chunks(source: IO[bytes], size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk with its nonce."""
    number, chunk = 0, source.read(size)
    while True:
        following = source.read(size) if len(chunk) == size else b""
        yield number.to_bytes(11) + (b"\0" if following else b"\1"), chunk
        if not following:
            return
        number, chunk = number + 1, following


def _encrypt(key: bytes, context: bytes, compressed: IO[bytes]) -> Iterator[bytes]:
    aead = AESGCM(key)
    return (aead.encrypt(nonce, chunk, context) for nonce, chunk in _chunks(compressed, CHUNK))


def _decrypt(key: bytes, context: bytes, sealed: IO[bytes]) -> Iterator[bytes]:
    aead = AESGCM(key)
    return (aead.decrypt(nonce, chunk, context) for nonce, chunk in _chunks(sealed, CHUNK + TAG))


def encrypt(key: bytes, context: bytes, plain: bytes) -> bytes:
    return b"".join(_encrypt(key, context, io.BytesIO(zstandard.compress(plain))))


def encrypt_stream(key: bytes, context: bytes, plain: IO[bytes]) -> Iterator[bytes]:
    return _encrypt(key, context, zstandard.ZstdCompressor().stream_reader(plain, closefd=False))


class _Joined(io.RawIOBase):
    """Chunks as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


def decrypt_stream(key: bytes, context: bytes, sealed: IO[bytes]) -> Iterator[bytes]:
    """Raises `InvalidTag` at the first chunk that is not as it was sealed."""
    compressed = cast(IO[bytes], _Joined(_decrypt(key, context, sealed)))
    plain = zstandard.ZstdDecompressor().stream_reader(compressed, read_size=PORTION)
    return iter(lambda: plain.read(PORTION), b"")
