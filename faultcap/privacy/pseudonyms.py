"""Keyed pseudonyms that keep a value's length, letter case and format.

Each word is permuted among the words of its shape (vowels stay vowels, so the result can be read aloud). A permutation
keeps distinct values distinct, and working by word keeps `Okafor` equal in a name, an address book and a search.
"""

import hashlib
import ipaddress
import math
import re
import string
import unicodedata
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache, partial
from typing import NamedTuple

from faultcap.privacy import markers
from faultcap.privacy.vocabulary import NEVER_A_NAME

ROUNDS = 8
VOWELS = "aeiou"
CONSONANTS = "bcdfghjklmnpqrstvwxyz"
LONGEST_WORD = 48
"""A longer run of letters is permuted in pieces, which keeps the cost linear."""

WORD = re.compile(rf"[^\W\d_]{{1,{LONGEST_WORD}}}|\d{{1,{LONGEST_WORD}}}")
PART = re.compile(rf"(?P<kept>{markers.ANY.pattern})|@(?P<domain>[\w-]+(?:\.[\w-]+)+)|{WORD.pattern}")
RESERVED_DOMAIN = re.compile(r"(?:.*\.)?(?:example\.(?:com|org|net)|test|example|invalid|localhost|local)", re.I)
IPV4 = re.compile(r"(?:(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])(?:\.(?!$)|$)){4}")
NUMBER = re.compile(r"\+?(?:[ ().-]{0,3}[0-9]){7,19}")
IBAN = re.compile(r"[A-Za-z]{2}[0-9]{2}(?:[ -]?[A-Za-z0-9]){11,30}")
NUMBERED = re.compile(r"[^\s\d@]*\d\S*")
DATE = re.compile(r"(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}")
OCTETS = {1: range(10), 2: range(10, 100), 3: [octet for octet in range(100, 224) if octet != 127]}
HIGH_OCTETS = range(224, 256)

Alphabet = Sequence[str] | Sequence[int]


class Pseudonyms:
    def __init__(self, key: bytes, *, backwards: bool = False, format_1: bool = False) -> None:
        """`backwards` undoes them. `format_1` makes them as that format did, for finding those that it stored."""
        self._step = -1 if backwards else 1
        self._format_1 = format_1
        self.sizes: list[int] | None = None
        """Set it to a list, to be told how many values have the shape of each part."""
        self._keyed = hashlib.blake2b(key=key, digest_size=32, person=b"pseudonym")
        self._words: dict[tuple[str, frozenset[str]], str] = {}

    def of(self, value: str) -> str:
        """It depends on the key and the value alone, whichever field held it, so erasure can work it out again."""
        if IPV4.fullmatch(value):
            return self._ipv4(value)
        if is_ipv6(value):
            return self._ipv6(value)
        if DATE.match(value) and (day := self._date(value[:10])):
            return day + value[10:]
        if NUMBER.fullmatch(value):
            return self._number(value)
        if not self._format_1 and is_iban(value):
            return self._iban(value)
        # If `user` were kept in `user7`, its pseudonym would be `user3`, who is likely to be someone else.
        numbered = not self._format_1 and NUMBERED.fullmatch(markers.ANY.sub("", value))
        return PART.sub(partial(self._part, frozenset() if numbered else NEVER_A_NAME), value)

    def _part(self, kept: frozenset[str], match: re.Match[str]) -> str:
        if match["kept"]:
            return match[0]
        if domain := match["domain"]:
            name, _, ending = domain.rpartition(".")
            if RESERVED_DOMAIN.fullmatch(domain):
                return match[0]
            return f"@{WORD.sub(partial(self._word, NEVER_A_NAME), name)}.{ending}"
        return self._word(kept, match)

    def _word(self, kept: frozenset[str], match: re.Match[str]) -> str:
        word = match[0]
        lower = "".join(map(_lower, word))
        if (lower, kept) not in self._words:
            is_number = lower.isascii() and lower.isdigit()
            self._words[lower, kept] = self._digits(lower) if is_number else self._letters(lower, kept)
        letters = zip(word, lower, self._words[lower, kept], strict=True)
        return "".join(new if old == was else new.upper() for old, was, new in letters)

    def _letters(self, word: str, kept: frozenset[str]) -> str:
        if word in kept:
            return word
        return "".join(self._next(word, [alphabet_of(letter) for letter in word], lambda new: "".join(new) not in kept))

    def _digits(self, digits: str) -> str:
        # A number that had no leading zero must not gain one, or it would stop being a number of that length.
        first = "0" if digits[0] == "0" else string.digits[1:]
        return "".join(self._next(digits, [first, *[string.digits] * (len(digits) - 1)]))

    def _number(self, value: str) -> str:
        """A phone or card number: the same digits get the same pseudonym, however they are spaced."""
        digits = re.sub("[^0-9]", "", value)
        # The first two digits hold the country or the card's network, which a server validates.
        head, tail, card = digits[:2], digits[2:], is_card(digits)
        new = iter(
            head
            + "".join(self._next(tail, [string.digits] * len(tail), lambda new: is_card(head + "".join(new)) == card))
        )
        return re.sub("[0-9]", lambda _: next(new), value)

    def _iban(self, value: str) -> str:
        """Another valid one of the same country, however it is spaced."""
        from stdnum import iban

        old = iban.compact(value).lower()
        account = "".join(self._next(old[4:], [alphabet_of(sign) for sign in old[4:]]))
        new = iter(old[:2] + iban.calc_check_digits(f"{old[:2]}00{account}") + account)
        spaced = re.sub(r"\w", lambda _: next(new), value)
        return spaced.upper() if value[0].isupper() else spaced

    def _ipv4(self, value: str) -> str:
        octets = [int(octet) for octet in value.split(".")]
        if is_nobodys_address(value):
            return value
        alphabets = [
            HIGH_OCTETS if octet in HIGH_OCTETS else [127] if octet == 127 else OCTETS[len(str(octet))]
            for octet in octets
        ]
        return ".".join(map(str, self._next(octets, alphabets)))

    def _ipv6(self, value: str) -> str:
        if is_nobodys_address(value):
            return value
        head, colon, tail = value.lower().partition(":")
        classes = (string.digits, "abcdef")
        alphabets = [next((digits for digits in classes if sign in digits), sign) for sign in tail]
        return head + colon + "".join(self._next(tail, alphabets))

    def _date(self, value: str) -> str | None:
        """Another day of the same few years, so that an age stays plausible."""
        try:
            day = date.fromisoformat(value).toordinal()
        except ValueError:
            return None
        start = day - day % 1024
        return date.fromordinal(self._next([day], [range(start, start + 1024)])[0]).isoformat()

    def _next(self, symbols: Sequence, alphabets: Sequence[Alphabet], allowed: Callable[[list], bool] = bool) -> list:
        """What follows these symbols in a keyed cycle through all of their shape, so never they themselves."""
        number = 0
        for symbol, alphabet in zip(symbols, alphabets, strict=True):
            number = number * len(alphabet) + alphabet.index(symbol)
        size = math.prod(map(len, alphabets))
        if self.sizes is not None:
            self.sizes.append(size)
        shuffle = _Shuffle(self._keyed, size)
        place = shuffle.forward(number)
        while True:
            place = (place + self._step) % size
            number, new = shuffle.backward(place), []
            for alphabet in reversed(alphabets):
                number, index = divmod(number, len(alphabet))
                new.append(alphabet[index])
            if allowed(new[::-1]):
                return new[::-1]


class _Shuffle:
    """A keyed permutation of range(size): a Feistel network on the least square that holds it, with cycle walking."""

    def __init__(self, keyed: hashlib.blake2b, size: int) -> None:
        self._keyed = keyed
        self._size = size
        self._side = math.isqrt(size - 1) + 1

    def forward(self, number: int) -> int:
        while True:
            left, right = divmod(number, self._side)
            for turn in range(ROUNDS):
                left, right = right, (left + self._noise(turn, right)) % self._side
            number = left * self._side + right
            if number < self._size:
                return number

    def backward(self, number: int) -> int:
        while True:
            left, right = divmod(number, self._side)
            for turn in reversed(range(ROUNDS)):
                left, right = (right - self._noise(turn, left)) % self._side, left
            number = left * self._side + right
            if number < self._size:
                return number

    def _noise(self, turn: int, half: int) -> int:
        digest = self._keyed.copy()
        digest.update(b"%x %x %x" % (self._size, turn, half))
        return int.from_bytes(digest.digest())


class Step(NamedTuple):
    value: str
    room: int
    """How many values it could have been."""


def step(key: bytes, value: str, *, backwards: bool = False, format_1: bool = False) -> Step:
    pseudonyms = Pseudonyms(key, backwards=backwards, format_1=format_1)
    pseudonyms.sizes = []
    return Step(pseudonyms.of(value), math.prod(pseudonyms.sizes))


def is_card(digits: str) -> bool:
    if not re.fullmatch(r"(?:4[0-9]|5[1-5]|2[2-7]|35|6[025])[0-9]{14}|3[47][0-9]{13}", digits):
        return False
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0


def is_iban(value: str) -> bool:
    if not IBAN.fullmatch(value):
        return False
    # The checksum first: it turns away nearly every hash and id without loading the countries' formats.
    signs = re.sub("[ -]", "", value[4:] + value[:4])
    if int("".join(str(int(sign, 36)) for sign in signs)) % 97 != 1:
        return False
    from stdnum import iban

    return bool(iban.is_valid(value, check_country=False))


def is_ipv6(value: str) -> bool:
    if value.count(":") < 2:
        return False
    try:
        ipaddress.IPv6Address(value)
    except ValueError:
        return False
    return True


def is_nobodys_address(address: str) -> bool:
    return address.removeprefix("::ffff:").startswith("127.") or address in ("0.0.0.0", "::", "::1")


def _lower(letter: str) -> str:
    lower = letter.lower()
    return lower if len(lower) == 1 and lower.upper() == letter else letter


def alphabet_of(letter: str) -> str:
    if letter.isascii():
        return VOWELS if letter in VOWELS else string.digits if letter.isdigit() else CONSONANTS
    return _neighbours(ord(letter) // 128, _sort(letter))


def _sort(letter: str) -> tuple[str, bool]:
    upper = letter.upper()
    return unicodedata.category(letter), upper != letter and len(upper) == 1 and _lower(upper) == letter


@cache
def _neighbours(block: int, sort: tuple[str, bool]) -> str:
    """The letters of the same sort nearby in Unicode, which are of the same script."""
    letters = map(chr, range(block * 128, block * 128 + 128))
    return "".join(letter for letter in letters if _sort(letter) == sort and _lower(letter) == letter)
