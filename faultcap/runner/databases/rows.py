"""The rows that a probe's query gives, as JSON holds them and within the limit on size."""

import base64
import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from faultcap.limits import limit, setting
from faultcap.runner.errors import WorkspaceError
from faultcap.spec.decimals import in_arguments

LONGEST_INTEGER = 1000


def named_rows(columns_of: Callable[[], list[str]], records: Iterable[Sequence[Any]]) -> list[Any]:
    rows: list[Any] = []
    columns: list[str] = []
    room = limit("body_bytes")
    for record in records:
        if not rows and len(set(columns := columns_of())) < len(columns):
            raise WorkspaceError("The query gives two columns the same name, so one would be lost. Rename one with AS.")
        rows.append(dict(zip(columns, map(plain, record), strict=True)))
        if (room := room - len(msgspec.json.encode(rows[-1]))) < 0:
            raise WorkspaceError(
                f"The rows are larger than {limit('body_bytes')} bytes. Select fewer, or raise {setting('body_bytes')}."
            )
    return rows


def plain(value: Any) -> Any:
    """A column's value as JSON holds it, so that a run is judged the same before and after it is stored."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():
            if not value.is_finite():
                return plain(float(value))
            is_whole = value.adjusted() < LONGEST_INTEGER and value == value.to_integral_value()
            return int(value) if is_whole else in_arguments(str(value))
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [plain(each) for each in value]
    return msgspec.to_builtins(value, enc_hook=str)
