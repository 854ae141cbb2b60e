"""The values in SQL, each under its column, wherever a message quotes a statement or a database's complaint."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from faultcap.privacy.reading.escapes import RAW, Escaping
from faultcap.privacy.reading.found import SEPARATOR, Written

KEYWORDS = ("insert ", "replace into", "update ", " where ", "create user", "alter user", "create role", "alter role")
WORD = re.compile(r"\w+")
DUPLICATE_KEY = re.compile(r"Key \(([^\0\n=]{1,300})\)=\(([^\0\n]{1,1000}?)\)(?: already| is |\.|\0|$)")
DUPLICATE_ENTRY = re.compile(r"Duplicate entry '([^\0\n]{1,1000}?)' for key '([\w.]+?)(?:_unique|_key|_idx|_UNIQUE)?'")
SQL_TEXT = Escaping(lambda text: re.sub(r"\\(.)|'(')", r"\1\2", text), lambda text: text.replace("'", "''"))
COMPARISONS = frozenset({"EQ", "NEQ", "NULLSAFE_EQ", "LIKE", "ILIKE", "IN"})
ENDS_A_CONDITION = frozenset({"AND", "OR", "WHERE", "LIMIT", "ORDER_BY", "GROUP_BY", "RETURNING", "SEMICOLON", "ON"})
PLACEHOLDER = re.compile(r"\?|%s|\$[0-9]+")
FILLED_IN = re.compile(r"(?<=` )= (?!(?i:null|default)\b)(\w[^`'\"(\n]{0,200}?)(?=, `| (?:where|and|or|limit) |\)|$)")
"""Laravel's messages quote names and leave values bare."""
PARAMETERS = re.compile(r"\b(?:parameters|params|bindings|args)\b\W{0,4}[\[(]", re.I)


def rows_in(text: str, is_classified: Callable[[str], object]) -> Iterator[Any]:
    """sqlglot is slow to load and to run, so it sees only statements that name a column which matters."""
    for complaint in DUPLICATE_KEY.finditer(text):
        columns, at = complaint[1].split(", "), complaint.start(2)
        for column, value in zip(columns, complaint[2].split(", ", len(columns) - 1), strict=False):
            yield {column: Written.at(text, at, at + len(value))}
            at += len(value) + 2
    for complaint in DUPLICATE_ENTRY.finditer(text):
        table, _, column = complaint[2].rpartition(".")
        yield {table: {column: Written.at(text, *complaint.span(1))}}
    lower = text.replace("\u0130", "i").lower().replace("\n", " ")
    starts: dict[int, int] = {}
    for keyword in KEYWORDS:
        at = lower.find(keyword)
        while at >= 0:
            end = text.find(SEPARATOR, at) % (len(text) + 1)
            begin = max(lower.rfind("from ", text.rfind(SEPARATOR, 0, at) + 1, at), 0) if keyword == " where " else 0
            starts[end] = min(begin or at, starts.get(end, at))
            at = lower.find(keyword, end)
    for end, start in starts.items():
        statement = lower[start:end]
        has_values = "'" in statement or '"' in statement or "values" in statement or "=" in statement
        words = set(WORD.findall(text, start, end)) if has_values else ()
        if any(is_classified(word) or word.lower() in ("name", "identified") for word in words):
            yield _Statement(text, start, end).rows()


class _Statement:
    """Read as tokens and not parsed, since messages cut SQL short, fill it in without quotes and go on in prose."""

    def __init__(self, text: str, start: int, end: int) -> None:
        from sqlglot.dialects.mysql import MySQL
        from sqlglot.errors import TokenError

        tokenizer = MySQL().tokenizer()
        with suppress(TokenError):
            # The added quote closes a value that was cut short, and is otherwise the last thing read.
            tokenizer.tokenize(text[start:end] + " '")
        self._text, self._start, self._end = text, start, end
        self._tokens = [token for token in tokenizer.tokens if not token.token_type.name.endswith("_BRACKET")]
        self._table = ""
        self._values: dict[str, list[Written]] = defaultdict(list)
        self._awaited: list[str] = []
        """The column of each placeholder, whose values may follow the statement."""

    def rows(self) -> Any:
        parameters = PARAMETERS.search(self._text, self._start, self._end)
        last = (parameters.end() if parameters else self._end) - self._start
        columns: list[str] = []
        column, at, tokens = "", 0, self._tokens
        while at < len(tokens) and tokens[at].start < last:
            token, kind = tokens[at], tokens[at].token_type.name
            before = tokens[at - 1].text.lower() if at else ""
            if before in ("into", "update", "from"):
                while at + 2 < len(tokens) and tokens[at + 1].text == ".":
                    at += 2
                self._table = tokens[at].text
                if before == "into":
                    cells, at = self._tuple(at + 1)
                    columns = [cell[-1].text for cell in cells if cell]
                    continue
            elif kind == "L_PAREN" and columns and before in ("values", "value", ","):
                cells, at = self._tuple(at)
                for name, cell in zip(columns, cells, strict=False):
                    self._cell(name, cell)
                continue
            elif kind in COMPARISONS:
                names = (each.text for each in reversed(tokens[max(0, at - 4) : at]) if WORD.fullmatch(each.text))
                column, columns = next((name for name in names if name.lower() != "not"), ""), []
                self._await(column, tokens[at + 1 : at + 2])
                if filled_in := FILLED_IN.match(self._text, self._start + token.start, self._end):
                    self._values[column].append(Written.at(self._text, *filled_in.span(1)))
            elif kind in ENDS_A_CONDITION:
                column = ""
            elif _is_literal(token) and not _is_compared(tokens[at + 1 : at + 2]):
                self._add("password" if before in ("password", "by") and kind != "NUMBER" else column, token)
            at += 1
        given = (token for token in tokens[at:] if _is_literal(token) or token.text.lower() in ("none", "null"))
        for name, token in zip(self._awaited, given, strict=False):
            self._add(name, token)
        return {self._table: dict(self._values)}

    def _tuple(self, at: int) -> tuple[list[list[Any]], int]:
        """The tokens of each member of the list that opens here, and where it ends."""
        cells: list[list[Any]] = [[]]
        depth = 0
        for place in range(at, len(self._tokens)):
            token, kind = self._tokens[place], self._tokens[place].token_type.name
            depth += (kind == "L_PAREN") - (kind == "R_PAREN")
            if not depth:
                return cells, place + (place > at)
            if kind == "COMMA" and depth == 1:
                cells.append([])
            elif place > at:
                cells[-1].append(token)
        return cells, len(self._tokens)

    def _cell(self, column: str, cell: list[Any]) -> None:
        if not cell or self._await(column, cell):
            return
        for token in (texts := [token for token in cell if token.token_type.name.endswith("STRING")]):
            self._add(column, token)
        bare = Written.at(self._text, self._start + cell[0].start, min(self._start + cell[-1].end + 1, self._end))
        if not texts and not re.search(r"\(|^[:@]|^default$", bare, re.I):
            self._values[column].append(bare)

    def _await(self, column: str, tokens: list[Any]) -> bool:
        if is_placeholder := bool(tokens and PLACEHOLDER.match(self._text, self._start + tokens[0].start)):
            self._awaited.append(column)
        return is_placeholder

    def _add(self, column: str, token: Any) -> None:
        start, end = self._start + token.start, self._start + token.end + 1
        if quote := re.search("['\"]", self._text[start : min(end, self._end)]):
            self._values[column].append(Written.at(self._text, start + quote.end(), min(end - 1, self._end), SQL_TEXT))
        elif self._text[start - 1] != "$":
            self._values[column].append(Written.at(self._text, start, min(end, self._end), RAW))


def _is_literal(token: Any) -> bool:
    return bool(token.token_type.name.endswith(("STRING", "NUMBER")))


def _is_compared(following: list[Any]) -> bool:
    """Only MySQL reads `"email"` as text. Before a comparison or a dot it is a name."""
    return any(token.token_type.name in COMPARISONS or token.text == "." for token in following)
