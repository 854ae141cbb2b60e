"""What a value or a name looks like, and names for the things in a recipe."""

import re
from collections.abc import Callable
from itertools import pairwise

from faultcap.privacy import markers
from faultcap.privacy.fields import snake

ID_WORDS = frozenset(
    {"id", "ids", "uuid", "guid", "uid", "pk", "slug", "key", "ref", "reference", "code", "number", "handle"}
)
PASSING_WORDS = frozenset(
    {"cursor", "next", "token", "etag", "version", "rev", "revision", "since", "after", "before", "batch", "marker"}
    | {"continuation", "nonce", "state", "end", "match", "csrf", "xsrf"}
)
"""These name a value that holds for a moment, so the latest answer that gave it is the one to take it from."""
ROW_WORDS = frozenset(
    {"user", "owner", "author", "assignee", "parent", "customer", "account", "member", "group", "team"}
    | {"organization", "org", "project", "category", "product", "item", "order", "cart", "collection", "folder", "tag"}
    | {"sender", "recipient", "tenant"}
)
AMOUNT_WORDS = frozenset(
    {"page", "limit", "offset", "size", "count", "per", "skip", "take", "top", "start", "end", "first", "last"}
    | {"max", "min", "from", "to", "since", "until", "before", "after", "depth", "year", "month", "day", "hour"}
    | {"minute", "second", "ms", "ts", "time", "timestamp", "timeout", "delay", "width", "height", "zoom", "quantity"}
    | {"qty", "amount", "price", "total", "version", "level", "status", "code", "debug", "full", "all", "force", "dry"}
    | {"is", "has", "include", "show", "enabled", "active", "length", "row", "draw"}
)
CHOICE_WORDS = frozenset(
    {"state", "status", "type", "kind", "role", "sort", "order", "mode", "format", "method", "action", "scope"}
    | {"locale", "language", "currency", "permission"}
)
"""These name one of a few fixed words, which a client knows without being told."""
EMPTY_WORDS = frozenset(
    {"data", "api", "result", "results", "json", "value", "attributes", "x", "new", "create", "node"}
)

_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
LONGEST_VALUE = 4096
LONGEST_NAME = 40


def looks_generated(value: str) -> bool:
    """Whether a machine made it up: an id, a digest, a time, a cursor."""
    if not 8 <= len(value) <= LONGEST_VALUE or re.search(r"\s", value):
        return False
    if markers.SECRET.search(value) or _UUID.search(value) or sum(map(str.isdigit, value)) >= 8:
        return True
    return any(map(_is_jumbled, _RUN.findall(value)))


def _is_jumbled(run: str) -> bool:
    sorts = [(sign.isdigit(), sign.isupper()) for sign in run]
    changes = sum(before != after for before, after in pairwise(sorts))
    return changes >= 3 if any(map(str.isdigit, run)) else changes >= max(6, len(run) * 0.4)


def is_short(value: str) -> bool:
    """Whether it could equal an unrelated value by chance."""
    return len(value) < (6 if value.isdigit() else 4)


def words_of(name: str) -> list[str]:
    return [word for word in snake(name[-80:]).split("_") if word.isascii() and word]


def names_an_id(name: str) -> bool:
    return bool(ID_WORDS.intersection(words_of(name)[-1:]))


def is_uuid(value: str) -> bool:
    return bool(_UUID.fullmatch(value))


def names_a_row(name: str) -> bool:
    """Such as `order_id`, `locked_by` or `owner`."""
    last = "".join(words_of(name)[-1:])
    return last in ("id", "ids", "pk", "uuid", "by") or singular(last) in ROW_WORDS or name.endswith("ed_to")


def names_an_amount(name: str) -> bool:
    return any(singular(word) in AMOUNT_WORDS for word in words_of(name)) or len(name) == 1


def names_a_choice(name: str) -> bool:
    return any(singular(word) in CHOICE_WORDS for word in words_of(name)[-1:])


def names_a_passing_value(name: str) -> bool:
    return bool(PASSING_WORDS.intersection(words_of(name)))


def singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    return word if word.endswith(("ss", "us")) else word.removesuffix("s")


def things_in(name: str) -> frozenset[str]:
    """What a name is about: `orderId`, `orders` and `order` are all about an order."""
    words = (word for word in words_of(name) if word not in ID_WORDS and word not in EMPTY_WORDS)
    return frozenset(singular(word) for word in words if len(word) > 1 and not word.isdigit())


def is_fixed_segment(segment: str) -> bool:
    return bool(re.search("[A-Za-z]{2}", segment)) and not looks_generated(segment) and "%" not in segment


def thing_at(path: str) -> str:
    """The last part of a path that names something."""
    return next((part for part in reversed(path.split("/")) if is_fixed_segment(part) and things_in(part)), "")


class Names:
    """Hands out names that are valid in a recipe and differ from each other."""

    def __init__(self, is_personal: Callable[[str], bool], *reserved: str) -> None:
        self._is_personal = is_personal
        self._taken = set(reserved)
        self._counts: dict[str, int] = {}

    def apart(self, *reserved: str) -> "Names":
        """Names for another kind of thing, which may repeat these."""
        return Names(self._is_personal, *reserved)

    def new(self, wish: str, fallback: str) -> str:
        # A name is not sanitized again on export, so a pseudonym in it would leave the store.
        words = "_".join(word for word in words_of(wish) if not self._is_personal(word))
        stem = re.sub("^[0-9_]+", "", re.sub("_(?=[0-9])", "", words))[:LONGEST_NAME].rstrip("_")
        name = stem = stem or fallback
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
