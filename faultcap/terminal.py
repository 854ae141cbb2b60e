"""Writing to a terminal. Recorded text passes through here, so no escape sequence in it takes effect."""

import re
import sys
from typing import Any

import msgspec

from faultcap.errors import Refusal

# Control characters but for tab and line feed, the marks that reorder text, and what cannot be encoded.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str = "") -> None:
    print(inert(text), flush=True)


def progress(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    print(_ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def confirm(question: str, yes: bool) -> None:
    """Returns only if `--yes` was given or the user agrees."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise Refusal(f"{question} There is no terminal to ask on, so pass --yes.", code="confirmation_required")
    print(inert(question), "[y/N]", end=" ", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refusal("Nothing was changed.", code="not_confirmed")


def one_line(text: str, width: int | None = None) -> str:
    """Recorded text must not be able to start a line of its own, and so pose as a verdict."""
    text = " ".join(inert(text).splitlines())
    return text if width is None or len(text) <= width else text[: width - 1] + "…"
