"""Tells whether two runs say the same thing, when ids, counters and times differ in every run."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser

from faultcap.spec.journal import Captured, Journal, WorkspaceOpened

Words = frozenset[str]

SHORTEST_OWN_VALUE = 6
WORD = re.compile(r"\w+")
ERROR_CODE = re.compile(r"\b(?:\w*code|errno|error|status|sqlstate)\W{1,4}\w{1,6}\b|\b[A-Z]{1,4}\d{2,6}\b", re.I)
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
EXCEPTION = re.compile(r"(?:^|\s)((?:[\w.$]*(?:Error|Exception)|panic)(?: \[\w+\])?: .*)")
PYTHON_FRAME = re.compile(r'^\s+File "(?:.*/)?([^"/]+)", line (\d+)')
OTHER_FRAME = re.compile(r"^\s+at .*?([\w.-]+):(\d+)")
ERROR_LEVEL = re.compile(r"\b(?:ERROR|FATAL|CRITICAL|SEVERE)\b.*|\[error\].*|level\W{1,3}(?:error|fatal)\b.*")
COMPLAINT = re.compile(r"(?<!server )err(or)?\b|fail|fatal|exception|crash|panic|cannot|could not|unable|invalid", re.I)
# A fault closes connections on purpose, and whether a server notices is a matter of timing.
HANG_UP = re.compile(r"broken ?pipe|connection ?(reset|aborted|lost)|EPIPE|ECONNRESET|client ?disconnect", re.I)


@dataclass(frozen=True)
class Wording:
    """What several runs of one recipe said. A word that they do not share is noise, such as a random id."""

    always: Words
    ever: Words
    noise: int

    @classmethod
    def of(cls, samples: Sequence[Words]) -> Self:
        times = Counter(word for sample in samples for word in sample)
        noise = max(sum(times[word] == 1 for word in sample) for sample in samples) if len(samples) > 1 else 0
        return cls(frozenset.intersection(*samples), frozenset(times), noise)

    def is_in(self, words: Words) -> bool:
        return self.always <= words

    def allows(self, words: Words) -> bool:
        return len(words - self.ever) <= self.noise

    def matches(self, words: Words) -> bool:
        return self.is_in(words) and self.allows(words)


class Reader:
    """Reads one run's texts as words, leaving out the values that belong to that run alone."""

    def __init__(self, journal: Journal) -> None:
        named: list[tuple[str, Any]] = [(event.name, event.value) for event in journal.of(Captured)]
        for workspace in journal.of(WorkspaceOpened):
            named += [("url", workspace.url), ("workspace", workspace.path)]
            named += [*workspace.fresh.items(), *workspace.captured.items(), *workspace.dependencies.items()]
        texts = [(name, str(value)) for name, value in named if len(str(value)) >= SHORTEST_OWN_VALUE]
        self._own = {form: name for name, text in texts for form in (text, quote(text, safe=""))}
        self._longest_first = sorted(self._own, key=len, reverse=True)

    def observed(self, value: Any, place: str = "") -> Words:
        """Every digit counts here, and so does each word's place."""
        if isinstance(value, dict) and value:
            inside = [self.observed(item, f"{place}.{self._named(str(key))}") for key, item in value.items()]
        elif isinstance(value, list) and value:
            inside = [self.observed(item, f"{place}[{index}]") for index, item in enumerate(value)]
        else:
            words = self._named(json.dumps(value, ensure_ascii=False, default=str)).split()
            return frozenset(f"{place}:{index}:{word}" for index, word in enumerate(words))
        return frozenset().union(*inside)

    def body(self, text: str) -> Words:
        if "<html" in text[:1000].lower():
            page = LexborHTMLParser(text)
            page.strip_tags(["script", "style"])
            text = page.text(separator="\n")
        return self.exceptions(text) or self._words(text)

    def errors(self, text: str) -> Words:
        """The errors in a log. Exceptions are preferred, since other lines tend to echo the request."""
        lines = [line for line in ERROR_LEVEL.findall(text) if not HANG_UP.search(line)]
        return self.exceptions(text) or self._words("\n".join(lines))

    def complaints(self, text: str) -> Words:
        """For a log that has neither exceptions nor levels: the lines that sound like an error."""
        return self._words("\n".join(filter(COMPLAINT.search, text.splitlines())))

    def exceptions(self, text: str) -> Words:
        words: set[str] = set()
        for message, place in _exceptions(text.splitlines()):
            if not HANG_UP.search(message):
                words |= self._words(message) | ({place} if place else set())
        return frozenset(words)

    def _named(self, text: str) -> str:
        for form in self._longest_first:
            text = text.replace(form, self._own[form])
        return text

    def _words(self, text: str) -> Words:
        """Numbers are left out, since counters and row ids shift as steps go. Error codes stay."""
        text = UUID.sub("", self._named(text))
        plain = [word for word in WORD.findall(text) if not any(map(str.isdigit, word))]
        codes = [code for code in ERROR_CODE.findall(text) if code[-1].isdigit() and not _may_be_hex(code)]
        return frozenset(plain + codes)


def _may_be_hex(code: str) -> bool:
    return code.isalnum() and not code.isupper()


def _exceptions(lines: list[str]) -> Iterator[tuple[str, str | None]]:
    """Each exception's message, with the file and line that raised it where a traceback shows them."""
    frame = None
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if python_frame := PYTHON_FRAME.match(line):
            frame = ":".join(python_frame.groups())
        elif frame and line.strip() and not line[0].isspace():
            yield line, frame
            frame = None
        elif not frame and (exception := EXCEPTION.search(line)):
            other_frame = OTHER_FRAME.match(following)
            yield exception[1], ":".join(other_frame.groups()) if other_frame else None
