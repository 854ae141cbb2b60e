"""Where recorded values stand in a recipe or a fixture, and the same with others in their place."""

import base64
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from faultcap.privacy.cases import STRING_LITERAL
from faultcap.privacy.made_up import NAME, changed_words, pieces, translated
from faultcap.privacy.values import basic_login
from faultcap.privacy.vocabulary import NEVER_A_NAME, SAID_OF_A_SECRET
from faultcap.search.counts import is_count
from faultcap.search.disguise.needed import text_of
from faultcap.spec.content import Holds, S, rewritten
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import Body
from faultcap.spec.recipe import Assertion, Part, Step

PROTOCOL_HEADER = re.compile(
    r"accept(-encoding)?|content-(type|length|encoding)|transfer-encoding|connection|upgrade|cache-control|depth", re.I
)
CREDENTIALS = re.compile(r"(Bearer|Token|JWT|Basic)( +)(.*)", re.I)
ROUTE_WORD = re.compile(r"v\d{1,2}")
SEGMENT = re.compile(r"(?:\$\{[^{}]*\}|[^/])+")
PATTERN_PART = re.compile(r"\\+[A-Za-z]|\[(?:\\.|[^\]\\])*\]|\{[\d,]*\}|\(\?(?:P?<\w+>|\w+)|(?P<text>[^\W_][\w @-]*)")
EXPRESSION_PART = re.compile(rf"{STRING_LITERAL.pattern}|(?<![\w.])(?P<number>\d{{4,}}(?:\.\d+)?)(?![\w.])")
READS_A_STATUS = re.compile(r"(?:\bsteps\.\w+|\bresponse|\bresponses\b.*\b\w)\.status\b")
SHORTEST_TELLING_WORD = 4


class Recorded(NamedTuple):
    where: str
    value: str
    routes: bool = False
    """It is a word of a path, which the server is likely to need."""


Swap = Callable[[Recorded], str]


def recorded_values(struct: msgspec.Struct, at: str = "") -> list[Recorded]:
    """In written order, once for each place. Titles and notes are not among them, since no run reads those."""
    found: list[Recorded] = []

    def note(recorded: Recorded) -> str:
        if pieces(recorded.value):
            found.append(recorded)
        return recorded.value

    _Walk(struct, at, note, {}).struct(struct)
    return found


def written_texts(struct: msgspec.Struct, at: str = "") -> list[Recorded]:
    """Its titles and notes."""
    places, found = dict(_places(struct, at)), []

    def note(holds: Holds, value: Any, owner: Any, field: str) -> Any:
        if holds is Holds.PROSE and value:
            found.append(Recorded(_within(places[id(owner)][1], field), value))
        return value

    rewritten(struct, note)
    return found


def with_values(struct: S, mapping: Mapping[str, str], spared: Collection[str] = ()) -> S:
    """With each old value replaced by its new one, in titles and notes too."""
    mapping = {old: new for old, new in mapping.items() if old not in spared}
    new = _Walk(struct, "", lambda recorded: mapping.get(recorded.value, recorded.value), mapping).struct(struct)
    if isinstance(struct, Fixture) and isinstance(new, Fixture):
        changed = new if new.args == struct.args else replace(new, args_hash=None)
        return changed.witnessed() if struct.witness and struct == struct.witnessed() else changed  # type: ignore[return-value]
    return new


def telling_words(mapping: Mapping[str, str]) -> dict[str, str]:
    """The changed words that would give something away in a sentence or a name."""
    return {
        old: new
        for old, new in changed_words(mapping).items()
        if (len(old) >= SHORTEST_TELLING_WORD or not old.isascii() or _is_a_name(old, mapping))
        and old not in NEVER_A_NAME
        and old not in SAID_OF_A_SECRET
    }


def _is_a_name(word: str, values: Collection[str]) -> bool:
    return len(word) == 3 and word.isalpha() and (word in values or any(word.title() in value for value in values))


class _Walk:
    def __init__(self, root: msgspec.Struct, at: str, swap: Swap, mapping: Mapping[str, str]) -> None:
        self._swap, self._mapping = swap, mapping
        self._places = dict(_places(root, at))
        self._step_ids = {each.id for each, _ in self._places.values() if isinstance(each, Step)}
        self._words: dict[str, str] | None = None

    def struct(self, value: S) -> S:
        return rewritten(value, self._field)

    def _field(self, holds: Holds, value: Any, owner: Any, field: str) -> Any:
        at = _within(self._places[id(owner)][1], _written_name(owner, field))
        match holds:
            case Holds.PROSE if isinstance(owner, Part):
                return self._scalar(value, at)
            case Holds.PROSE:
                self._words = telling_words(self._mapping) if self._words is None else self._words
                return translated(value, self._words)
            case Holds.EXPRESSION:
                return self._expression(value, at)
            case Holds.PATTERN:
                return self._pattern(value, at)
            case Holds.ADDRESS:
                return self._address(value, at)
            case Holds.HEADERS:
                return {name: self._header(name, item, f"{at}.{name}") for name, item in value.items()}
            case Holds.BASE64:
                return self._base64(value, at)
            case Holds.DATA if isinstance(owner, Assertion) and _counts_or_reads_a_status(owner.observe):
                return self._data(value, at, numbers=False)
            case Holds.ROWS:
                return self._data(value, at, numbers=False)
            case Holds.DATA | Holds.VALUE | Holds.BODY | Holds.PARTS | Holds.CALL_BODY:
                return self._data(value, at)
        raise NotImplementedError(f"{at} holds {holds.name}, which cannot be disguised.")

    def _scalar(self, value: Any, at: str) -> Any:
        text = text_of(value)
        return value if text is None or text in ("inf", "-inf", "nan") else type(value)(self._swap(Recorded(at, text)))

    def _data(self, value: Any, at: str, *, numbers: bool = True) -> Any:
        if isinstance(value, msgspec.Struct):
            return self.struct(value)
        if isinstance(value, list):
            return [self._data(item, f"{at}[{index}]", numbers=numbers) for index, item in enumerate(value)]
        if isinstance(value, dict):
            # A key that is a value stays out of the place's name, which is shown and stored.
            return {
                self._key(key, at): self._data(item, f"{at}.{key if _is_a_field(key) else '*'}", numbers=numbers)
                for key, item in value.items()
            }
        is_small = type(value) is int and value < 1000
        return value if is_small and not numbers else self._scalar(value, at)

    def _key(self, key: Any, at: str) -> Any:
        return self._mapping.get(key, key) if _is_a_field(key) else self._scalar(key, at)

    def _address(self, address: str, at: str) -> str:
        def segment(found: re.Match[str]) -> str:
            if found[0] in NEVER_A_NAME or ROUTE_WORD.fullmatch(found[0]):
                return self._mapping.get(found[0], found[0])
            return self._swap(Recorded(at, found[0], routes=bool(re.fullmatch(r"[A-Za-z_.-]+", found[0]))))

        path, mark, query = address.partition("?")
        fields = [field.partition("=") for field in query.split("&")]
        new = [
            self._key(name, at) + sign + self._scalar(value, at) if sign else self._scalar(name, at)
            for name, sign, value in fields
        ]
        return SEGMENT.sub(segment, path) + mark + "&".join(new)

    def _header(self, name: str, value: Any, at: str) -> Any:
        if isinstance(value, list):
            return [self._header(name, item, at) for item in value]
        if PROTOCOL_HEADER.fullmatch(name) and "boundary=" not in str(value):
            return value
        if not isinstance(value, str) or not (match := CREDENTIALS.fullmatch(value)):
            return self._scalar(value, at)
        scheme, space, rest = match.groups()
        if scheme.lower() == "basic" and ":" not in rest and (login := basic_login(rest)):
            return scheme + space + base64.b64encode(":".join(self._data(list(login), at)).encode()).decode()
        return scheme + space + self._scalar(rest, at)

    def _base64(self, encoded: str, at: str) -> str:
        body = Body.of(base64.b64decode(encoded + "=="))
        text = self._scalar(body.text, at)
        if text == body.text:
            return encoded
        return text if body.base64 else base64.b64encode(text.encode()).decode()

    def _expression(self, expression: str, at: str) -> str:
        def part(found: re.Match[str]) -> str:
            if found["number"]:
                return str(self._scalar(found[0], at))
            quote, literal, before = found[1], found[2], expression[: found.start()].rstrip()
            if re.search(r"\bmatches\(r?$", before):
                return quote + self._pattern(literal, at) + quote
            if re.search(r"[\w\])$]\[$", before):
                return found[0] if before.endswith("steps[") else quote + self._key(literal, at) + quote
            return found[0] if literal in self._step_ids else quote + self._scalar(literal, at) + quote

        return EXPRESSION_PART.sub(part, expression)

    def _pattern(self, pattern: str, at: str) -> str:
        return PATTERN_PART.sub(lambda found: self._scalar(found[0], at) if found["text"] else found[0], pattern)


def _counts_or_reads_a_status(observe: str) -> bool:
    return is_count(observe) or bool(READS_A_STATUS.search(observe))


def _is_a_field(key: Any) -> bool:
    return isinstance(key, str) and re.fullmatch(NAME, key) is not None


def _places(value: Any, at: str) -> Iterator[tuple[int, tuple[Any, str]]]:
    """Each struct by its identity, with its place, such as `steps.pay.request`."""
    if isinstance(value, msgspec.Struct):
        yield id(value), (value, at)
        for field in value.__struct_fields__:
            yield from _places(getattr(value, field), _within(at, _written_name(value, field)))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _places(item, f"{at}.{item.id}" if isinstance(item, Step | Assertion) else f"{at}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _places(item, f"{at}.{key}")


def _written_name(struct: Any, field: str) -> str:
    return str(struct.__struct_encode_fields__[struct.__struct_fields__.index(field)])


def _within(at: str, name: str) -> str:
    return f"{at}.{name}" if at else name
