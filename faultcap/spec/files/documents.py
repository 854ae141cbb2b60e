"""Reads and writes the files that people edit. An error gives the file, the line and the fix."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from faultcap.counting import check_json
from faultcap.errors import InvalidFile
from faultcap.limits import limit, setting
from faultcap.spec.files import yaml12
from faultcap.spec.files.shapes import fit, suggest
from faultcap.spec.problem import Problem

__all__ = ["Problem", "convert", "dump", "load", "parse", "suggest"]

T = TypeVar("T")
Check = Callable[[T], Iterable[Problem]]


def load(path: Path | str, kind: type[T], check: Check[T] | None = None) -> T:
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit("document_bytes") + 1)
    except OSError as error:
        raise InvalidFile(str(path), f"it cannot be read: {error.strerror}.") from None
    return parse(data, kind, str(path), check)


def parse(data: str | bytes, kind: type[T], source: str, check: Check[T] | None = None) -> T:
    if len(data) > limit("document_bytes"):
        raise InvalidFile(source, f"it is larger than {limit('document_bytes'):,} bytes ({setting('document_bytes')}).")
    try:
        text = (data.encode() if isinstance(data, str) else data).decode("utf-8-sig")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1 if isinstance(data, bytes) else None
        raise InvalidFile(source, "it is not UTF-8 text. Save it as UTF-8.", line) from None
    plain = _read(text, source)
    if plain is None:
        raise InvalidFile(source, "it is empty, or holds only comments.")
    try:
        return _build(plain, kind, check)
    except Problem as problem:
        raise InvalidFile(source, str(problem), yaml12.line_of(text, problem.location)) from None


def convert(plain: Any, kind: type[T], source: str, check: Check[T] | None = None) -> T:
    """As `parse`, for data that has been decoded already."""
    try:
        return _build(plain, kind, check)
    except Problem as problem:
        raise InvalidFile(source, str(problem)) from None


def dump(value: Any) -> str:
    return yaml12.write(msgspec.json.decode(msgspec.json.encode(value)))


def _read(text: str, source: str) -> Any:
    if text.lstrip().startswith(("{", "[")):
        check_json(text.encode(), source)
    # libyaml refuses some valid JSON, such as an emoji escaped as a surrogate pair.
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return yaml12.read(text, source)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise ValueError("a key appears twice")  # The YAML reader then says on which line.
    return mapping


def _build(plain: Any, kind: type[T], check: Check[T] | None) -> T:
    try:
        value = msgspec.convert(fit(plain, kind), kind)
    except msgspec.ValidationError as error:
        raise Problem((), f"{error}.") from None
    for problem in check(value) if check else ():
        raise problem
    return value
