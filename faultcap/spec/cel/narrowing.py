"""Of a long list of rows, the evaluator gets only the fields that the expression names. Each costs it much memory."""

from typing import Any

import msgspec

FEWEST_ROWS = 10_000
REST = "\0rest"
"""Stands for the fields that were left out. Rows that differ in those differ in it."""


class Narrowed:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._rests: list[dict[str, Any]] = []
        self._numbers: dict[bytes, int] = {}

    def rows(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """`rows` all have the same fields."""
        if len(rows) < FEWEST_ROWS:
            return rows
        named = [field for field in rows[0] if field in self._expression]
        others = [field for field in rows[0] if field not in named]
        return [{field: row[field] for field in named} | {REST: self._number(row, others)} for row in rows]

    def _number(self, row: dict[str, Any], others: list[str]) -> int:
        number = self._numbers.setdefault(msgspec.json.encode([row[field] for field in others]), len(self._rests))
        if number == len(self._rests):
            self._rests.append(row)
        return number

    def whole(self, value: Any) -> Any:
        """The expression's value, with each row in it as it was."""
        if not self._rests or not isinstance(value, list | dict):
            return value
        if isinstance(value, list):
            return [self.whole(each) for each in value]
        own = {key: self.whole(each) for key, each in value.items() if key != REST}
        return self._rests[value[REST]] | own if REST in value else own
