"""Writes sanitized JSON over its original text, since a bug may lie in how a number or a key was written."""

import json
import re
from collections.abc import Callable
from typing import Any

_SPACE = re.compile(r"[\s\ufeff,:]*")
_DECODER = json.JSONDecoder()


def respelled(text: str, old: Any, new: Any, sanitize_field: Callable[[str, Any], Any]) -> str:
    """`old` is what `text` parses as. `sanitize_field` takes each value that a repeat of its key hid from that."""
    written: list[str] = []
    copied = 0

    def skip(at: int) -> int:
        return _SPACE.match(text, at).end()  # type: ignore[union-attr]

    def put(start: int, end: int, value: Any) -> None:
        nonlocal copied
        spelling = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        # A lone surrogate can only travel as its escape.
        written.extend([text[copied:start], spelling.encode(errors="backslashreplace").decode()])
        copied = end

    def visit(at: int, old: Any, new: Any) -> int:
        if not isinstance(old, dict | list) or type(old) is not type(new) or len(old) != len(new):
            end = _DECODER.raw_decode(text, at)[1]
            if old is not new and old != new:
                put(at, end, new)
            return end
        at = skip(at + 1)
        if isinstance(old, list):
            for pair in zip(old, new, strict=True):
                at = skip(visit(at, *pair))
            return at + 1
        renamed = dict(zip(old, new, strict=True))
        while text[at] != "}":
            key, end = _DECODER.raw_decode(text, at)
            if renamed[key] != key:
                put(at, end, renamed[key])
            value = _DECODER.raw_decode(text, at := skip(end))[0]
            at = skip(visit(at, value, new[renamed[key]] if value == old[key] else sanitize_field(key, value)))
        return at + 1

    visit(skip(0), old, new)
    return "".join([*written, text[copied:]])
