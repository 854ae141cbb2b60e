"""Decompression that stops at a limit, so that a small file cannot fill the memory."""

import gzip
import io
import zlib
from collections.abc import Callable
from typing import IO, TypeVar

import brotli
import zstandard

from faultcap.errors import LimitExceeded
from faultcap.limits import MIB, limit, setting

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_PIECE = 4096
Data = TypeVar("Data", bytes, memoryview)


class Undecodable(ValueError):
    """The bytes are not what their encoding says."""


class CutShort(Undecodable):
    """They begin as their encoding says, and stop before its end."""


def within_limit(data: Data, limit_name: str, what: str) -> Data:
    if len(data) > limit(limit_name):
        raise LimitExceeded(
            f"{what} is over {limit(limit_name):,} bytes, uncompressed. Send less, or raise {setting(limit_name)}."
        )
    return data


def read_at_most(stream: IO[bytes] | gzip.GzipFile, size: int) -> bytes:
    # In pieces, because `read(size)` reserves all of `size` before it reads.
    kept = io.BytesIO()
    while piece := stream.read(min(MIB, size - kept.tell())):
        kept.write(piece)
    return kept.getvalue()


def _gzip(data: bytes, size: int) -> bytes:
    return read_at_most(gzip.GzipFile(fileobj=io.BytesIO(data)), size)


def _deflate(data: bytes, size: int) -> bytes:
    decoder = zlib.decompressobj()
    plain = decoder.decompress(data, size)
    if len(plain) < size and not decoder.eof:
        raise EOFError
    return plain


def _brotli(data: bytes, size: int) -> bytes:
    decoder = brotli.Decompressor()
    plain: bytes = decoder.process(data, output_buffer_limit=size)
    if len(plain) < size and not decoder.is_finished():
        raise EOFError
    return plain


def _zstd(data: bytes, size: int) -> bytes:
    plain = read_at_most(zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True), size)
    # Only this reader tells whether a frame ended, but it takes no limit, so it reads what is known to fit.
    decoder = None
    for start in range(0, len(data) if len(plain) < size else 0, ZSTD_PIECE):
        piece = data[start : start + ZSTD_PIECE]
        while piece:
            decoder = decoder or zstandard.ZstdDecompressor().decompressobj()
            decoder.decompress(piece)
            piece, decoder = (decoder.unused_data, None) if decoder.eof else (b"", decoder)
    if decoder:
        raise EOFError
    return plain


DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "": lambda data, size: data,
    "identity": lambda data, size: data,
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
ENCODERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda data: gzip.compress(data, 6, mtime=0),
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=5),
    "zstd": zstandard.compress,
}


def compress(data: bytes, encoding: str) -> bytes:
    return ENCODERS[encoding](data)


def decompress(data: bytes, encoding: str, limit_name: str, what: str) -> bytes:
    """Undo a `Content-Encoding`. `what` names the data in a message."""
    return within_limit(start_of(data, encoding, limit(limit_name) + 1), limit_name, what)


def start_of(data: bytes, encoding: str, size: int) -> bytes:
    """All of the decompressed data, or at least `size` bytes of it."""
    decoder = DECODERS.get(encoding.strip().lower())
    if decoder is None:
        raise Undecodable("has an encoding other than gzip, deflate, br or zstd")
    try:
        return decoder(data, size)
    except (OSError, EOFError, zlib.error, brotli.error, zstandard.ZstdError) as error:
        kind = CutShort if isinstance(error, EOFError) else Undecodable
        raise kind(f"is cut short or is not valid {encoding.strip().lower()}") from None
