"""The checks that recipes, targets and fixtures share."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET

from faultcap.spec import placeholders
from faultcap.spec.cel import expressions, paths
from faultcap.spec.files.shapes import suggest
from faultcap.spec.problem import Location, Problem
from faultcap.spec.recipe import (
    Fields,
)

Problems = Iterator[Problem]
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def check_cel(expression: str | None, at: Location) -> Problems:
    if expression is not None and (problem := expressions.problem_with(expression)):
        yield Problem(at, problem)


def check_jsonpath(path: str | None, at: Location) -> Problems:
    if path is not None and (problem := paths.problem_with(path)):
        yield Problem(at, problem)


def check_known(name: str | None, known: Iterable[str], noun: str, at: Location) -> Problems:
    if name is not None and name not in known:
        yield Problem(at, f"there is no {noun} {name[:60]!r}. {suggest(name, known)}")


def check_one_of(value: Any, keys: Iterable[str], at: Location, *, optional: bool = False) -> Problems:
    given = [key for key in keys if getattr(value, key) is not (UNSET if key == "json" else None)]
    if len(given) > 1:
        yield Problem((*at, given[1]), f"{given[0]} and {given[1]} cannot go together. Keep one.")
    if not given and not optional:
        yield Problem(at, f"this needs one of: {', '.join(keys)}.")


def check_path(path: str, at: Location) -> Problems:
    if placeholders.whole_name(path) is None and not re.match(r"(\$\{url\})?/(?![/\\])", path):
        yield Problem(at, "a path starts with one /, and never names a host: requests go only to the workspace.")
    if CONTROL.search(path):
        yield Problem(at, "a path cannot hold a line break or another control character. Percent-encode it.")


def check_call_pattern(path: str | None, at: Location) -> Problems:
    """One that could match no call would leave every call to some other answer."""
    if path is not None and (not path.startswith(("/", "*")) or "?" in path or "${" in path):
        yield Problem(at, "write the path below the dependency's URL, such as /v1/charges/*, with no query or ${…}.")


def check_base64(text: str | None, at: Location) -> Problems:
    try:
        base64.b64decode("".join((text or "").split()), validate=True)
    except ValueError:
        yield Problem(at, "this is not Base64. For text, use `body`.")


def check_final_status(status: int | None, at: Location) -> Problems:
    if status is not None and status < 200:
        yield Problem(at, "an answer needs a final status, from 200 to 599.")


def check_headers(headers: Fields, at: Location) -> Problems:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            yield Problem((*at, name), "a header's name cannot hold a space, a colon or a control character.")
        if any(CONTROL.search(str(item)) for item in (value if isinstance(value, list) else [value])):
            yield Problem((*at, name), "a header cannot hold a line break or another control character. Remove it.")
