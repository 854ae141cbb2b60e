"""Objects as JSON and programs print them, whole or cut short, anywhere in a text.

One lenient reader serves `{"a": 1}`, `{'a': [1]}`, `{ a: 'x' }`, `{:a=>"x"}`, `User(a='x')`, `User{a=x}` and
`#<User a: "x">`. It need not be exact, since it only says which name each value stands under.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from faultcap.privacy import fields
from faultcap.privacy.reading.escapes import JSON, RAW, SINGLE_QUOTED, Escaping
from faultcap.privacy.reading.found import Written

START = re.compile(
    r"""[{\[(<](?:
        (?<=\{) \s* (?: [bu]?["'] | :?\w+\ ?[:=] )
      | (?<=\[) \s* (?: [\[(]\s*b?["'] | ["'][\w-]+["']\ ?=> )
      | (?<=\w[(\[]) \w+=
      | (?<=<) [A-Z][\w:.]{0,80}+\ @?\w+[:=]
    )""",
    re.VERBOSE,
)
TYPE_BEFORE = re.compile(r"\b[A-Z]\w*\Z")
TOKEN = re.compile(
    r"""[bu]?(?: "(?P<double>(?:[^"\\\0]++|\\[^\0])*+)"? | '(?P<single>(?:[^'\\\0\n]++|\\[^\0])*+)'? )
    | (?P<open> (?:\b[A-Za-z]\w{0,80}+)?[\[{(] | <[A-Z][\w:.]{0,80}+ ) | (?P<close> [\]})>] )
    | (?P<assign> =>|[:=] ) | (?P<comma> [,;\n] ) | (?P<end> \0 )
    | (?P<bare> [^\s\0\[\]{}()<>,;:="'](?:[^\s\0\[\]{}()<>,;:="']|'(?=\w))*+ )""",
    re.VERBOSE,
)
NOT_CODE = re.compile(r"[+0-9].*|(?!None|True|False)[^\W\d_a-z][^\W\d_A-Z][^._]*|[^\W\d_a-z]'.*")
"""Without quotes, `name=Ann Lee` is a value, and `name=form.name` a line of source."""
NUMBER = re.compile(r"-?[0-9][0-9.]*")
JSON_NUMBER = Escaping(str, lambda text: text if NUMBER.fullmatch(text) else json.dumps(text))
DEEPEST = 60


@dataclass
class _Open:
    type: str
    members: dict[str, Any] = field(default_factory=dict)
    items: list[Any] = field(default_factory=list)
    key: str | None = None
    pending: list[Any] = field(default_factory=list)
    """What was read since the last comma or key. The last of it may turn out to be the next key."""

    def assign(self, text: str) -> None:
        if self.pending and isinstance(self.pending[-1], str) and (self.key is None or len(self.pending) > 1):
            key = str(self.pending.pop())
            self.settle(text)
            self.key = key

    def settle(self, text: str) -> None:
        values = [value for value in self.pending if not _is_bare(value)]
        if self.pending and not values and self.key is not None:
            bare = Written.at(text, self.pending[0].start, self.pending[-1].end)
            if NOT_CODE.fullmatch(bare):
                is_json = NUMBER.fullmatch(bare) and text[max(0, bare.start - 3) : bare.start].rstrip().endswith('":')
                bare.escaping = JSON_NUMBER if is_json else RAW
                values = [bare]
        if self.key is None:
            self.items += values
        elif values and self.key not in self.members:
            self.members[self.key] = values[0]
            self.items += [{"": value} for value in values[1:]]
        else:
            self.items.append({self.key: values})
        self.key, self.pending = None, []

    def value(self, text: str, *, in_a_list: bool) -> Any:
        self.settle(text)
        if in_a_list and not self.members and len(self.items) == 2 and isinstance(self.items[0], str):
            return {str(self.items[0]): self.items[1]}
        value = [self.members, *self.items] if self.members and self.items else self.members or self.items
        return {self.type: value} if fields.is_a_person(self.type) else value


def objects_in(text: str) -> Iterator[Any]:
    at = 0
    while start := START.search(text, at):
        at = start.start()
        named = TYPE_BEFORE.search(text, max(0, at - 80), at) if text[at] != "<" else None
        if named or text[at] in "{<" or not start[0][1:-1].isidentifier():
            value, at = _read(text, named.start() if named else at)
            yield value
        at = max(at, start.end())


def _read(text: str, at: int) -> tuple[Any, int]:
    stack = [_Open("")]

    def close() -> None:
        inner = stack.pop()
        stack[-1].pending.append(inner.value(text, in_a_list=len(stack) > 1 and stack[-1].key is None))

    for token in TOKEN.finditer(text, at):
        kind, at = token.lastgroup, token.end()
        if kind == "open" and len(stack) < DEEPEST:
            stack.append(_Open(token[0].strip("<[{(")))
        elif kind == "close" and len(stack) > 2:
            close()
        elif kind in ("open", "close", "end"):
            break
        elif kind == "assign":
            stack[-1].assign(text)
        elif kind == "comma":
            if token[0] != "\n" or stack[-1].pending:
                stack[-1].settle(text)
        elif kind:
            escaping = JSON if kind == "double" else SINGLE_QUOTED if kind == "single" else RAW
            stack[-1].pending.append(Written.at(text, *token.span(kind), escaping))
    while len(stack) > 1:
        close()
    return next(reversed(stack[0].pending), None), at


def _is_bare(value: Any) -> bool:
    return isinstance(value, Written) and value.escaping is RAW
