"""Recognising a person's identifiers in text, knowing only their keyed hashes and the lengths of their parts.

Because nothing more is needed, an erasure can resume after a crash, repeat after a restore and turn
away later reports without the identifier being stored anywhere.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple
from uuid import UUID

from capsules.vault.keystore.keys import derive
from capsules.vault.matching.decoding import Passage
from capsules.vault.matching.names import split_names
from faultcap.privacy.pseudonyms import IPV4
from projects.models import Project

identifier_fields: list[Callable[[Project, str], Iterable[str]]] = []
"""Each gives the field names in which a project keeps identifiers of one type."""
gets_pseudonyms: list[Callable[[Project, str], bool]] = []
"""Each says whether a project's rules ever replaced ids of one type."""
wrongly_turned_away: list[Callable[[UUID], Iterable[tuple[UUID, str]]]] = []
"""Each gives, for a project, the erasures and digests of suppressions that may be other people's identifiers."""
RAW_KIND = "raw_artifact"
"""What is stored as it came, and so holds no pseudonyms."""

WORD = re.compile(r"[^\W_]+")
TOKEN = re.compile(r"[\w.+@-]+")
EMAIL = re.compile(r"[^\s@]+@[^\s@]+")
TYPED = re.compile(r"([A-Za-z][\w.-]*):(?!:|//)\s*(.+)", re.DOTALL)
IPV6 = re.compile(r"(?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F]{0,4}")
LONGER_MAILBOX = re.compile(r"[^\W_][._+-]?\Z")
# After a dot, only what ends like a domain makes it another address. A file's extension or a new sentence does not.
LONGER_DOMAIN = re.compile(
    r"[^\W_]|(?:\.[\w-]{1,63}){0,4}\.(?!db|gz|js|md|py|ts|xz)(?:[a-z]{2}|com|org|net|edu|gov|test)(?![^\W_])"
)
NUMBER = r"(\d+)(?!\w|[.-]\d)"
NAMED_NUMBERS = (
    re.compile(r"""(?<![\w.-])([a-z][\w.-]{0,60})["']?\s{0,3}[:=>]\s{0,3}\[?["']?""" + NUMBER),
    re.compile(r'"(?:name|key)":\s*"([\w.-]{1,60})",\s*"value":\s*(?:\{\s*"\w+":\s*)?"?' + NUMBER),
)
OWNED_NUMBERS = (
    re.compile(r'"(\w{1,60}?)s?":\s*\[?\s*\{[^{}]{0,400}?"id":\s*"?' + NUMBER),
    re.compile(r"(?<![a-z])([a-z]{1,30}?)s?(?:/| #?)" + NUMBER),
)
SPACED_DIGITS = re.compile(r"[0-9](?:[ ()./\u2010-\u2015-]{0,3}[0-9]){8,60}")
LETTER = r"[^\W\d_]"
MOST_NAMES = 5
SHORTEST_UNBOUNDED = 6
"""Where values run together, anything shorter would be found by chance."""
SELF_EVIDENT_DIGITS = 9
"""A number this long, such as a phone or card number, is looked for in every field."""


class Identifier(NamedTuple):
    type: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Identifier":
        text = as_meant(text)
        if not IPV6.fullmatch(text) and (typed := TYPED.fullmatch(text)):
            return cls(typed[1].lower(), typed[2])
        return cls("email" if EMAIL.fullmatch(text) else "text", text)


class Needle(NamedTuple):
    shape: str
    digest: str


def rival_needle(needle: Needle, rival: str) -> Needle:
    """Says that the needle's text is also the pseudonym of someone else, the subject with the digest `rival`."""
    return Needle(f"rival {needle.digest}", rival)


def as_meant(text: str) -> str:
    """Without what comes along when an address is copied from a mail, a spreadsheet or a file."""
    text = text.strip("\ufeff\u200b\u00a0 \t\r\n\"',;")
    if text.endswith(">") and "<" in text:
        text = text[text.rindex("<") + 1 : -1]
    return text.removeprefix("mailto:")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold()


def _squeezed(text: str) -> str:
    return "".join(WORD.findall(text))


class Hasher:
    def __init__(self, secret: bytes, project_id: UUID) -> None:
        self._key = derive(secret, "subjects", project_id)

    def digest(self, form: str) -> str:
        return hashlib.blake2b(form.encode(), key=self._key, digest_size=16).hexdigest()

    def needles(self, identifier: Identifier, fields: Iterable[str] = ()) -> list[Needle]:
        """Every form in which the identifier is looked for."""
        value = fold(identifier.value)
        if EMAIL.fullmatch(value):
            return [Needle(f"email {value.index('@')} {len(value)}", self.digest(value))]
        words = WORD.findall(value)
        found = []
        if value.isdecimal() and identifier.type != "text":
            names = (_squeezed(fold(name)) for name in (identifier.type, *fields))
            found = [Needle("field", self.digest(f"{name}:{value}")) for name in names]
            if len(value) < SELF_EVIDENT_DIGITS:
                return found
        digits = "".join(words)
        if digits.isdecimal() and len(digits) >= SELF_EVIDENT_DIGITS and not IPV4.fullmatch(value):
            # A long number is the same however it is spaced.
            shape = f"digits {len(digits)}"
            return [*found, Needle(shape, self.digest(" ".join(words))), Needle(shape, self.digest(digits))]
        if words:
            found.append(Needle(" ".join(["words", *(str(len(word)) for word in words)]), self.digest(" ".join(words))))
        return found


class Matcher:
    def __init__(self, hasher: Hasher, needles: Iterable[Needle]) -> None:
        self.hasher = hasher
        self.digests: set[str] = set()
        self.rivals: dict[str, list[str]] = {}
        shapes = set()
        for shape, digest in needles:
            if shape.startswith("rival "):
                self.rivals.setdefault(shape.removeprefix("rival "), []).append(digest)
            else:
                self.digests.add(digest)
                shapes.add(tuple(shape.split()))
        self._fields = ("field",) in shapes
        self._emails = [(int(shape[1]), int(shape[2])) for shape in shapes if shape[0] == "email"]
        self._digits = {int(shape[1]) for shape in shapes if shape[0] == "digits"}
        self._bounded: list[re.Pattern[str]] = []
        self._unbounded: list[re.Pattern[str]] = []
        self._last_name_first: list[re.Pattern[str]] = []
        for lengths in (shape[1:] for shape in shapes if shape[0] == "words"):
            words = _words_of(lengths)
            self._bounded.append(re.compile(rf"(?<![^\W_])(?=({words})(?![^\W_]))"))
            long_enough = sum(map(int, lengths)) >= SHORTEST_UNBOUNDED
            self._unbounded.append(re.compile(f"(?=({words}))") if long_enough else self._bounded[-1])
            for cut in range(1, len(lengths)) if len(lengths) <= MOST_NAMES else ():
                last, first = _words_of(lengths[cut:], LETTER), _words_of(lengths[:cut], LETTER)
                self._last_name_first.append(re.compile(rf"(?<![^\W_])(?=({last})[,;][ +]?({first})(?![^\W_]))"))

    def found_in(self, passages: Iterable[Passage]) -> set[str]:
        """The digests of the needles that one payload holds."""
        found: set[str] = set()
        lookalikes: set[str] = set()
        for passage in passages:
            text = fold(passage.text)
            if not passage.bounded:
                for lookalike in lookalikes:
                    text = text.replace(lookalike, " ")
            found |= self._in_text(text, passage.bounded)
            # A database's rows show that the "ann@" in its raw pages is only the end of "joann@".
            if passage.rows and not found and self._in_text(text, bounded=False):
                lookalikes |= {token for token in set(TOKEN.findall(text)) if self._in_text(token, bounded=False)}
        return found

    def _in_text(self, text: str, bounded: bool) -> set[str]:
        forms = set(self._addresses(text, bounded))
        for pattern in self._bounded if bounded else self._unbounded:
            forms.update(" ".join(WORD.findall(words)) for words in set(pattern.findall(text)))
        if self._last_name_first:
            names = [f"{first} {last}" for pattern in self._last_name_first for last, first in pattern.findall(text)]
            forms.update(" ".join(WORD.findall(name)) for name in (*names, *split_names(text)))
        if self._digits:
            forms.update(self._numbers(text, bounded))
        if self._fields:
            forms.update(_numbers_by_field(text))
        return self.digests.intersection(map(self.hasher.digest, forms))

    def _numbers(self, text: str, bounded: bool) -> Iterator[str]:
        for match in SPACED_DIGITS.finditer(text):
            groups = WORD.findall(match[0])
            digits, before = "".join(groups), text[match.start() - 1 : match.start()]
            cuts = list(accumulate(map(len, groups), initial=0) if bounded else range(len(digits) + 1))
            starts, ends = cuts[before.isalpha() and bounded :], cuts
            if bounded and text[match.end() : match.end() + 1].isalnum():
                ends = cuts[:-1]
            # What follows another country's code is another number. In a form, though, `+` is a space.
            if before == "+" and not text[match.start() - 2 : match.start() - 1].isalnum():
                starts = [0]
            yield from (digits[at : at + length] for at in starts for length in self._digits if at + length in ends)

    def _addresses(self, text: str, bounded: bool) -> Iterator[str]:
        at = text.find("@") if self._emails else -1
        while at >= 0:
            for mailbox, length in self._emails:
                start = at - mailbox
                longer = bounded and (
                    LONGER_MAILBOX.search(text, max(start - 2, 0), start) or LONGER_DOMAIN.match(text, start + length)
                )
                if start >= 0 and not longer:
                    yield text[start : start + length]
            at = text.find("@", at + 1)


def _words_of(lengths: Iterable[str], sign: str = r"[^\W_]") -> str:
    return r"[\W_]{1,3}".join(f"{sign}{{{length}}}" for length in lengths)


def _numbers_by_field(text: str) -> Iterator[str]:
    named = {pair for pattern in NAMED_NUMBERS for pair in pattern.findall(text)}
    named |= {(f"{owner}_id", number) for pattern in OWNED_NUMBERS for owner, number in pattern.findall(text)}
    for name, number in named:
        parts = WORD.findall(name)
        # `x-user-id` and `sender_user_id` hold a user id too.
        yield from (f"{''.join(parts[first:])}:{number}" for first in range(len(parts)))
