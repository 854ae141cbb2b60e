"""What a request's method and fields say about sending it twice."""

import re
from collections.abc import Iterator
from typing import Any

from faultcap.spec.recipe import Request

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PROPFIND", "REPORT", "SEARCH", "QUERY"})
IDEMPOTENT_METHODS = frozenset({"PUT", "DELETE"})
# A bare X-Request-Id is left out: it usually serves tracing, and promises nothing about a repeat.
KEY_NAME = re.compile(
    r"idempoten|dedup|^x?(txnid|client(request)?token|client(msg|message)id|(paypal|repeatability)requestid)$"
)


def is_write(request: Request) -> bool:
    return request.method.upper() not in SAFE_METHODS


def is_key_name(name: str) -> bool:
    return KEY_NAME.search(re.sub(r"[-_]", "", name.lower())) is not None


def has_key(request: Request) -> bool:
    fields = [request.headers, request.query, request.form, request.multipart, request.json]
    return any(map(is_key_name, field_names(fields)))


def is_repeatable(request: Request) -> bool:
    """Whether this is a write that a client may send twice and expect to happen once."""
    return is_write(request) and (request.method.upper() in IDEMPOTENT_METHODS or has_key(request))


def same_resource(one: Request, other: Request) -> bool:
    """Whether the paths are equal, or one lies below the other."""
    parts = (request.path.partition("?")[0].rstrip("/").split("/") for request in (one, other))
    return all(mine == theirs for mine, theirs in zip(*parts, strict=False))


def field_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from field_names(item)
