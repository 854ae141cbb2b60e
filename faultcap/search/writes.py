"""What a request's method and fields say about sending it twice."""

import re
from collections.abc import Iterator
from typing import Any

from faultcap.spec.recipe import Recipe, Request, flatten

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PROPFIND", "REPORT", "SEARCH", "QUERY"})
IDEMPOTENT_METHODS = frozenset({"PUT", "DELETE"})
# A bare X-Request-Id is left out: it usually serves tracing, and promises nothing about a repeat.
KEY_NAME = re.compile(
    r"idempoten|dedup|^x?(txnid|client(request)?token|client(msg|message)id|(paypal|repeatability)requestid)$"
)
MAY_BE_A_KEY = re.compile(r"(?i:(?<![a-z])(key|id|uuid|nonce|token|ref|reference))$|[a-z](Key|Id|ID|Nonce|Token|Ref)$")


def is_write(request: Request) -> bool:
    return request.method.upper() not in SAFE_METHODS


def is_key_name(name: str) -> bool:
    return KEY_NAME.search(re.sub(r"[-_]", "", name.lower())) is not None


def has_key(request: Request) -> bool:
    return any(map(is_key_name, _names_in(request)))


def possible_keys(recipe: Recipe) -> set[str]:
    """Where a write is repeated with no key that is known by name, the fields that may be one, in lower case."""
    steps = list(flatten(recipe.steps))
    repeated = {step.retry_of for step in steps} | {member.id for step in recipe.steps for member in step.together}
    repeated |= {fault.step for fault in recipe.faults if fault.kind == "duplicate" and fault.step}
    requests = [step.request for step in steps if step.request and step.id in repeated]
    names = (name for request in requests if is_write(request) and not has_key(request) for name in _names_in(request))
    return {name.lower() for name in names if MAY_BE_A_KEY.search(name)}


def _names_in(request: Request) -> Iterator[str]:
    return field_names([request.headers, request.query, request.form, request.multipart, request.json])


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
