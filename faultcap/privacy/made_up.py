"""Made-up values of the same type and shape as recorded ones. Unlike a pseudonym, one can never be worked back.

A text is made up piece by piece, so that `Okafor` stays equal in a name, an address and a search. A piece is a word,
a number, a date or an id, in any letter case. What gives a text its form stays: punctuation, keys, tags and schemes.
"""

import ipaddress
import itertools
import mimetypes
import random
import re
import secrets
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from faultcap.privacy import markers
from faultcap.privacy.pseudonyms import alphabet_of, is_card, is_iban, is_ipv6, is_nobodys_address
from faultcap.privacy.reading.escapes import Layer

HEX = "0123456789abcdef"
TRIES = 40
"""Draws of one shape. If all are taken, as when every digit was recorded, the shape is loosened."""
INTEGER_LIMITS = (2**7, 2**15, 2**31, 2**53, 2**63)
NAME = r"(?![\w.-]*(?:\d{5}|[0-9a-f]{8}-|[0-9a-f]{16}))[A-Za-z_$@][A-Za-z0-9_.:$\[\]-]{0,63}"
"""A key that names a field, where another key is itself a value, such as an address or an id."""

_ENDINGS = "|".join(re.escape(ending[1:]) for ending in mimetypes.MimeTypes().types_map[True] if len(ending) > 3)
_FORM = [
    re.escape(markers.GATEWAY),
    markers.ANY.pattern,
    re.escape(markers.OMITTED),
    r"(?<!\$)\$\{[^{}]*\}",
    r"\b(?:true|false|null)\b",
    r"\b[a-z]{2,10}://|^(?:mailto|urn|tel):|^(?:\\x|0x)(?=[0-9a-fA-F]+$)",
    r"(?<=[@/.])example\.(?:com|org|net)\b|\blocalhost\b",
    rf"(?<=\w)\.(?:{_ENDINGS}|com|org|net|test|example|invalid)(?![\w@-]|\.\w)",
    rf'[{{,]\s*"{NAME}"(?=\s*:)',
    rf"(?:^|(?<=[?&;])|(?<=; )){NAME}=(?=[^=\s])",
]
_FORM_BY_START = {
    "<": r"""<\?xml[^<>]*>|<!\[CDATA\[|</?[A-Za-z][\w:.-]*(?=[\s/>])|\bxmlns[\w:]*=["'][^"']*|[\w:-]+=(?=["'])""",
    "BEGIN:": r"(?m:^(?:(?:BEGIN|END|VERSION):[\w.]+|[A-Z-]+(?=[:;])))",
}
_TYPED = {
    "encoded": r"^(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+/]{64,}(?==*$)",
    "uuid": r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
    "date": r"[12]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])(?!\d)",
    "mac": r"(?i:[0-9a-f]{2}(?::[0-9a-f]{2}){5}(?![\w:]))",
    "time": r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?![\d:])",
    "ipv6": r"(?i:(?=[0-9a-f:]*::|(?:[0-9a-f]+:){7})[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7}(?![\w:]))",
    "ipv4": r"\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)",
    "decimal": r"(?<!\.)\d+(?:\.\d+(?:e[+-]?\d+)?|e[+-]\d+)(?!\w|\.\d)",
}
_TIME_FORM = r"(?<=\d)T(?=\d\d:\d\d)"
_MASK = r"(?:/\d{1,3}$)?"
_FORM_AFTER = {"time": r"(?:Z|[+-]\d\d(?::?\d\d)?(?![\d:]))?", "ipv4": _MASK, "ipv6": _MASK}
_WORD = re.compile(r"[^\W_]+")
_JOINED = rf"[^\W_]+(?:[_-](?!{_TYPED['uuid']}|{_TYPED['date']}|fcsecret_)[^\W_]+)*"


def _reader(*form: str) -> re.Pattern[str]:
    typed = [f"(?P<{kind}>{pattern}){_FORM_AFTER.get(kind, '')}" for kind, pattern in _TYPED.items()]
    return re.compile("|".join([*form, *_FORM, _TIME_FORM, *typed, f"(?P<words>{_JOINED})"]))


_READERS = {start: _reader(form) for start, form in _FORM_BY_START.items()} | {"": _reader()}


class Piece(NamedTuple):
    kind: str
    text: str
    start: int
    end: int

    @property
    def key(self) -> str:
        return folded(self.text)


def folded(text: str) -> str:
    """In lower case, at the same length."""
    return "".join(lower if len(lower := letter.lower()) == 1 else letter for letter in text)


def pieces(text: str) -> list[Piece]:
    """Those of the text as it reads with its escapes undone."""
    return list(_pieces(decoded(text).text))


def with_pieces(text: str, change: Callable[[Piece], str]) -> str:
    """The text with each piece changed, and escaped as it was."""
    layer, parts, done = decoded(text), [], 0
    for piece in _pieces(layer.text):
        if (new := change(piece)) != piece.text:
            start, end = layer.span(piece.start, piece.end)
            parts += [text[done:start], layer.spelled(piece.start, piece.end, new)]
            done = end
    return "".join([*parts, text[done:]])


def changed_words(mapping: Mapping[str, str]) -> dict[str, str]:
    """Each folded word or typed piece that a mapping of whole values changes, with what it becomes."""
    changed = {}
    for old, new in mapping.items():
        for before, after in zip(_atoms(pieces(old)), _atoms(pieces(new)), strict=False):
            if before[1] != after[1]:
                changed[before[1]] = after[1]
    return changed


def translated(text: str, words: Mapping[str, str], kept: Set[str] = frozenset()) -> str:
    """Any text, with the words that `changed_words` gives replaced, other than in the `kept` pieces."""

    def word(old: str) -> str:
        key = folded(old)
        return _cased(words[key], old) if key in words and key not in kept else old

    def change(piece: Piece) -> str:
        if piece.key in kept:
            return piece.text
        if piece.kind != "words":
            return word(piece.text)
        return _WORD.sub(lambda found: word(found[0]), piece.text)

    return with_pieces(text, change)


class MadeUp:
    """Equal pieces stay equal, distinct ones distinct, and none becomes one that was recorded.

    Numbers, dates and times of one shape keep their order.
    """

    def __init__(self, values: Iterable[str], secret: bytes | None = None) -> None:
        self._random = random.Random(secret or secrets.token_bytes(32))
        atoms = {key: kind for value in values for kind, key in _atoms(pieces(value))}
        self._taken = set(atoms)
        self._new = {key: self._unused(kind, key) for key, kind in atoms.items()}
        ordered = defaultdict(list)
        for key, kind in atoms.items():
            if kind in ("date", "time", "decimal") or key.isdecimal():
                ordered[re.sub(r"\d", "9", key), key[0] == "0" and kind != "time", _limit(key), is_card(key)].append(
                    key
                )
        for keys in ordered.values():
            drawn = sorted((self._new[key] for key in keys), key=lambda new: (len(new), new))
            self._new.update(zip(sorted(keys), drawn, strict=True))

    def of(self, value: str, kept: Set[str] = frozenset()) -> str:
        """`value` is one of those given. The pieces whose keys are in `kept` stay as they are."""
        return translated(value, self._new, kept)

    def _unused(self, kind: str, old: str) -> str:
        drawn = (self._draw(kind, old, attempt // TRIES) for attempt in itertools.count())
        new = next(each for each in drawn if each not in self._taken)
        self._taken.add(new)
        return new

    def _draw(self, kind: str, old: str, looseness: int) -> str:
        number = self._random.randrange
        if kind == "date":
            with suppress(ValueError):
                reach = 400 * 2 ** min(looseness, 9)
                return date.fromordinal(date.fromisoformat(old).toordinal() + number(-reach, reach)).isoformat()
        if kind == "time":
            if looseness > 1:
                return f"{number(24):02}:{number(60):02}:{number(60):02}.{number(10**6):06}"
            return f"{number(24):02}:{number(60):02}:{number(60):02}"[: len(old)] + self._signs(old[8:])
        if kind == "ipv4":
            # A network's last zeros stay, or it would no longer fit its mask.
            octets = [str(number(11, 127))] + [str(number(1, 255)) for _ in range(3)]
            zeros = 0 if looseness else len(re.findall(r"\.0(?=(?:\.0)*$)", old))
            return ".".join(octets[: 4 - zeros] + ["0"] * zeros)
        if kind == "ipv6":
            groups = ":".join(group and f"{number(0x1000, 0xFE00):x}" for group in old.split(":"))
            return str(ipaddress.IPv6Address(groups if looseness < 2 else number(2**127)))
        if kind == "uuid":
            new = self._signs(old, HEX)
            return new[:14] + old[14] + new[15:19] + old[19] + new[20:]
        if kind == "decimal":
            digits, exponent = re.findall(r"([\d.]+)(.*)", old)[0]
            whole, point, fraction = digits.partition(".")
            # A float prints no last zero, so one would make two values equal.
            fraction = fraction and self._signs(fraction[:-1] + "0" * (looseness // 2)) + str(number(1, 10))
            return (whole if whole == "0" else self._integer(whole, looseness)) + point + fraction + exponent
        if old.isascii() and old.isdecimal():
            return self._integer(old, looseness)
        if kind == "mac" or re.fullmatch(r"(?=.*\d)[0-9a-f]{6,}|(?:[0-9a-f]{2}){4,}", old):
            return self._signs(old, HEX)
        if is_iban(old):
            from stdnum import iban

            account = self._signs(old[4:])
            return old[:2] + iban.calc_check_digits(f"{old[:2]}00{account}") + account
        return self._signs(old + "x" * (looseness - 1), string.ascii_lowercase if looseness else None)

    def _integer(self, old: str, looseness: int) -> str:
        """It fits every integer column that the old one fits."""
        if is_card(old):
            return next(filter(is_card, (old[:2] + self._signs(old[2:]) for _ in itertools.count())))
        if len(old) > 19 or (old[0] == "0" and len(old) > 1):
            return old[0] + self._signs(old[1:] + "0" * looseness)
        digits = len(old) + max(looseness - 1, 0)
        high = 10**digits if looseness else min(10**digits, _limit(old))
        return str(self._random.randrange(10 ** (digits - 1), high))

    def _signs(self, old: str, alphabet: str | None = None) -> str:
        return "".join(
            self._random.choice(alphabet or alphabet_of(sign) or sign) if sign.isalnum() else sign for sign in old
        )


def decoded(text: str) -> Layer:
    is_bytea = re.fullmatch(r"\\x[0-9a-f]*", text)
    return Layer(text) if is_bytea else Layer(text).with_inner(0)[-1]


def _pieces(text: str) -> Iterator[Piece]:
    reader = next(reader for start, reader in _READERS.items() if text.lstrip().startswith(start))
    for match in reader.finditer(text):
        if (kind := match.lastgroup) and not is_nobodys_address(match[kind]):
            is_mistaken = kind == "ipv6" and not is_ipv6(match[kind])
            yield Piece("words" if is_mistaken else kind, match[kind], *match.span(kind))


def _atoms(found: Iterable[Piece]) -> Iterator[tuple[str, str]]:
    for piece in found:
        yield from ((piece.kind, key) for key in (_WORD.findall(piece.key) if piece.kind == "words" else [piece.key]))


def _limit(key: str) -> int:
    size = int(key) if key.isdecimal() and len(key) < 20 else 0
    return next((limit for limit in INTEGER_LIMITS if size < limit), 2**64)


def _cased(new: str, old: str) -> str:
    if old.isupper():
        return new.upper()
    return "".join(sign.upper() if was.isupper() else sign for sign, was in zip(new, old.ljust(len(new)), strict=False))
