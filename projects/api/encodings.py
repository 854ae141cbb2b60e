"""A request's `Content-Encoding`."""

from collections.abc import Iterator
from contextlib import contextmanager

from faultcap.compression import Undecodable, decompress
from faultcap.errors import Refusal


@contextmanager
def readable() -> Iterator[None]:
    try:
        yield
    except Undecodable as problem:
        raise Refusal(f"The body {problem}.", code="invalid_encoding") from None


def decoded(body: bytes, encoding: str, limit_name: str) -> bytes:
    with readable():
        return decompress(body, encoding, limit_name, "The request")
