"""What one classified value becomes, and what is remembered of it."""

import base64
import re
from collections import Counter
from collections.abc import Callable
from urllib.parse import unquote

from faultcap.privacy import fields, markers
from faultcap.privacy.fields import Class
from faultcap.privacy.known import Known
from faultcap.privacy.pseudonyms import IPV4, WORD, Pseudonyms, is_ipv6, is_nobodys_address
from faultcap.privacy.reading.escapes import SINGLE_QUOTED
from faultcap.privacy.report import Classified
from faultcap.privacy.vocabulary import ALSO_A_NAME, NEVER_A_NAME

ALREADY_REMOVED = re.compile(r"\[(?:filtered|redacted|omitted)\]|<?redacted>?|\*+|null|none|true|false|undefined", re.I)
LOOKS_RANDOM = re.compile(r"(?![0-9a-f]{8}-[0-9a-f]{4}-)(?=.*[0-9])(?=.*[A-Za-z])[\w+=.~-]{20,}")
SCHEME = re.compile(r"(?:Bearer|Token|JWT|Basic) +", re.I)
ANY_SCHEME = re.compile(r"[A-Za-z][\w-]{1,30} +")
COOKIE = re.compile(r'(?P<name>(?:^|;)[^=;]*="?)(?P<value>[^;"]*)')
FIRST_COOKIE = re.compile(r'(?P<name>(?:^|\n|, ?(?=[\w.-]+=))[^=;\n]*="?)(?P<value>[^;"\n]*)')
PRINTABLE_FIELD = re.compile(r"[\w.\[\]-]{0,60}")
PRINTED = re.compile(r"""(b?)(['"])(?!\2)(.+)\2""", re.DOTALL)
A_VERSION = re.compile(r"(?:[\w./@-]{1,60}[@/-])?v?[0-9]{1,4}(?:\.[0-9]+)+(?:[+-][\w.+-]{1,40})?")
MOST_FINDINGS = 500
SHORTEST_SECRET = 6


class Values:
    def __init__(self, key: bytes, spared: Callable[[str], bool]) -> None:
        self._key = key
        self._spared = spared
        self._pseudonyms = Pseudonyms(key)
        self.known = Known()
        self.subjects: set[tuple[str, str]] = set()
        self._counts: Counter[tuple[str, Class]] = Counter()
        self._examples: dict[tuple[str, Class], str] = {}

    def treat(self, value: str, found: Class, field: str) -> str | None:
        """Its replacement, or None if the value is not what its field suggests and should be read as text."""
        # A stack frame's variables are shown as their repr.
        if printed := PRINTED.fullmatch(value):
            inner = self.treat(SINGLE_QUOTED.decode(printed[3]), found, field)
            escaped = inner and (SINGLE_QUOTED.encode(inner) if "\\" in value else inner)
            return escaped and f"{printed[1]}{printed[2]}{escaped}{printed[2]}"
        if not value or ALREADY_REMOVED.fullmatch(value) or not _fits(value, found):
            return None
        if found == fields.VERSION:
            return value
        if found.treatment != "secret" and (self._spared(value) or self._spared(origin_of(value))):
            return None
        found = fields.NAME if found == fields.SOMEONE else found
        new = self._replacement(value, found)
        if new != value or found.treatment == "plain" or markers.ANY.search(new):
            self.count(field, found, new)
        return new

    def again(self, seen: str, value: str, found: Class) -> str:
        """The replacement of a known value that is `seen` elsewhere, perhaps in another letter case."""
        if self._spared(seen):
            return seen
        return self._pseudonyms.of(seen) if found.treatment == "personal" else self._replacement(value, found)

    def count(self, field: str, found: Class, example: str) -> None:
        key = (field if PRINTABLE_FIELD.fullmatch(field) else "", found)
        if key in self._counts or len(self._counts) < MOST_FINDINGS:
            self._counts[key] += 1
            self._examples.setdefault(key, example[:80])

    def forget_counts(self) -> None:
        self._counts.clear()
        self._examples.clear()

    def findings(self) -> list[Classified]:
        return [
            Classified(field, found.treatment, found.type, count, self._examples[field, found])
            for (field, found), count in self._counts.items()
        ]

    def _replacement(self, value: str, found: Class) -> str:
        if found.treatment == "plain":
            return value
        if found.treatment == "omit":
            return markers.OMITTED
        if found.treatment == "personal":
            return self._personal(value, found)
        if found.treatment == "destination":
            return self._destination(value, found)
        if found in (fields.COOKIES, fields.SET_COOKIE) and "=" in value:
            cookies = COOKIE if found == fields.COOKIES else FIRST_COOKIE
            return cookies.sub(lambda match: match["name"] + self._cookie(match["value"]), value)
        return self._credentials(value, found)

    def _personal(self, value: str, found: Class) -> str:
        if found.type in ("email", "phone", "ip", "card", "name", fields.RULE):
            self.subjects.add((found.type, value))
        if found == fields.NAME or (found == fields.USERNAME and len(value) == 3):
            for word in WORD.findall(value):
                if len(word) >= (3 if word.isascii() else 2) and word.isalpha() and not _is_common(word):
                    self.known.add(word, found)
        if len(value) >= (7 if value.isdigit() else 4) and not _is_common(value):
            self.known.add(value, found)
        elif found in (fields.NAME, fields.USERNAME) and _is_a_short_name(value):
            self.known.add(value, found, only_whole=True)
        return self._pseudonyms.of(value)

    def _destination(self, value: str, found: Class) -> str:
        if markers.ANY.search(value):
            return value
        if len(value) >= SHORTEST_SECRET:
            self.known.add(value, found)
        return markers.destination(self._key, value)

    def _cookie(self, value: str) -> str:
        # `theme=dark` is removed too, but that is no reason to remove "dark" elsewhere.
        if len(value) < 8 or (value.isalpha() and value.islower() and len(value) < 16):
            return self._secret(value, fields.COOKIES, remember=False)
        # A script that copies a cookie into a header decodes it first, and both must get one marker.
        return self._secret(unquote(value), fields.TOKEN)

    def _credentials(self, value: str, found: Class) -> str:
        scheme = (
            None if found == fields.PASSWORD else (ANY_SCHEME if found == fields.AUTHORIZATION else SCHEME).match(value)
        )
        if not scheme:
            return self._secret(value, fields.TOKEN if found == fields.AUTHORIZATION else found)
        rest = value[scheme.end() :]
        if scheme[0].lower().startswith("basic") and (login := basic_login(rest)):
            # Left unencoded, so that the user's name gets its pseudonym like any text, and erasure can find it.
            user, password = login
            self.subjects.add(("username", user))
            if not password or (len(user) >= 24 and "@" not in user):
                user = self._secret(user, fields.TOKEN)
            return f"{scheme[0]}{user}:{self._secret(password, fields.PASSWORD)}"
        return scheme[0] + self._secret(rest, fields.TOKEN)

    def _secret(self, value: str, found: Class, *, remember: bool = True) -> str:
        if not value or markers.SECRET.fullmatch(value) or self._spared(value):
            return value
        if remember and len(value) >= SHORTEST_SECRET and not _is_a_word(value):
            self.known.add(value, found)
            self.known.add(value.replace(" ", "+"), found)
        return markers.secret(self._key, value)


def origin_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


def basic_login(credentials: str) -> tuple[str, str] | None:
    """The user and password of Basic authentication, encoded or as sanitizing leaves them."""
    if ":" not in credentials:
        try:
            credentials = base64.b64decode(credentials, validate=True).decode()
        except ValueError:
            return None
    user, colon, password = credentials.partition(":")
    return (user, password) if colon else None


def _fits(value: str, found: Class) -> bool:
    if found == fields.OPAQUE:
        return bool(LOOKS_RANDOM.fullmatch(value))
    if found == fields.VERSION:
        return bool(A_VERSION.fullmatch(value))
    if found == fields.USERNAME:
        return "/" not in value and any(map(str.isalpha, value))
    if found == fields.SOMEONE:
        words = value.split(" ")
        return 2 <= len(words) <= 5 and all(word[:1].isupper() and word[-1].islower() for word in (words[0], words[-1]))
    if found == fields.WEBHOOK:
        return value.startswith(("http://", "https://"))
    if found == fields.IP:
        return bool(IPV4.fullmatch(value) or is_ipv6(value)) and not is_nobodys_address(value)
    if found == fields.EMAIL:
        return value.count("@") == 1 and " " not in value
    if found in (fields.PHONE, fields.CARD):
        return sum(map(str.isdigit, value)) >= 5
    return True


def _is_common(word: str) -> bool:
    return word.lower() in NEVER_A_NAME or word.lower() in ALSO_A_NAME


def _is_a_short_name(value: str) -> bool:
    """In capitals it is as likely a code, such as `NA`."""
    return value.isalpha() and len(value) > 1 and not value.isupper() and value.lower() not in NEVER_A_NAME


def _is_a_word(value: str) -> bool:
    """A password that is `password`, or a token that is `access_token`, cannot be told from the word elsewhere."""
    return _is_common(value) or (bool(re.fullmatch("[a-z_]{1,24}", value)) and all(map(_is_common, value.split("_"))))
