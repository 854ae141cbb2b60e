"""Which exception was raised where, from a Sentry event or from a stack as programs print it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from faultcap.importers.telemetry import sentry

ABOVE = re.compile(r'\s*File "(?P<file>[^"]+)", line \d+, in (?P<function>\S+)')
"""Python prints the innermost frame last, above the exception."""
BELOW = re.compile(
    r"\s*at (?:async |new )?(?:(?P<function>[^\s(]+)(?: \[as \w+\])? ?\()?"
    r"(?P<file>[^\s()]+?(?=:\d)|(?<=\()[^()]+?(?=(?::\d+)*\)))"
)
"""JavaScript and Java print it first, below. A built-in function has no line: `at JSON.parse (<anonymous>)`."""
RUBY = re.compile(r"(?P<file>\S+?):\d+:in [`'](?P<function>[^']+)'")
LINES_OF_A_MESSAGE = 30


class Raised(NamedTuple):
    """An exception's type, and its innermost frame. Each is cut down to what every way of reporting it agrees on."""

    type: str
    function: str = ""
    file: str = ""

    @classmethod
    def of(cls, kind: str, function: str, file: str) -> "Raised":
        name = re.split(r"[.#:]", function)[-1]
        is_anonymous = name in ("?", "<anonymous>", "<unknown>")
        return cls(
            re.split(r"[.:]", kind)[-1], "" if is_anonymous else name, PurePosixPath(file.replace("\\", "/")).name
        )

    def is_like(self, other: "Raised") -> bool:
        """A part that this one does not know may be anything."""
        return all(ours in ("", theirs) for ours, theirs in zip(self, other, strict=True))

    def __str__(self) -> str:
        return self.type + (f" in {self.function}" if self.function else "") + (f" ({self.file})" if self.file else "")


def raised_in_event(event: dict[str, Any]) -> Raised | None:
    last = (sentry.exceptions_of(event) or [{}])[-1]
    frame = (sentry.frames_of(last) or [{}])[-1]
    file = sentry.text(frame, "filename") or sentry.text(frame, "abs_path")
    return Raised.of(kind, sentry.text(frame, "function"), file) if (kind := sentry.text(last, "type")) else None


def raised_in_text(text: str, kind: str) -> Iterator[Raised]:
    """Each exception of that type. A stack inside a line of JSON counts too."""
    lines = text.replace("\\n", "\n").replace('\\"', '"').splitlines()
    heading = re.compile(rf"\b{re.escape(Raised.of(kind, '', '').type)}(?: \[\w+\])?(?::|\)?$)")
    for index, line in enumerate(lines):
        if heading.search(line) and not re.match(r"\s+(raise|throw|except) ", line):
            indented = (each for each in reversed(lines[max(index - 6, 0) : index]))
            above = (
                next(filter(None, map(ABOVE.match, indented)), None) if index and lines[index - 1][:1] == " " else None
            )
            below = next(filter(None, map(BELOW.match, lines[index + 1 : index + LINES_OF_A_MESSAGE])), None)
            frame = above or RUBY.search(line) or below
            yield Raised.of(kind, (frame and frame["function"]) or "", frame["file"] if frame else "")
