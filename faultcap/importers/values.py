"""Single values as their producers write them: times, ids and messages."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

VARYING = re.compile(
    r"(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]+"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b(?=[a-f]*[0-9])(?:0x)?[0-9a-f]{6,}\b"
    r"|(?<![a-z0-9])[0-9]+(?:[.:-][0-9]+)*",
    re.IGNORECASE,
)


def moment(value: Any) -> datetime | None:
    """A time given as Unix seconds, ISO 8601 or an HTTP date. One with no zone is UTC; an unclear one is unknown."""
    try:
        if isinstance(value, int | float):
            found = datetime.fromtimestamp(value, UTC)
        elif isinstance(value, str):
            found = datetime.fromisoformat(value) if value[:4].isdecimal() else parsedate_to_datetime(value)
        else:
            return None
        found = found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None
    # Go writes "no time" as the year 1, and protobuf as the epoch.
    return found if found.year > 1970 else None


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


def shape_of(message: str) -> str:
    """A message's first line without the numbers, ids and addresses that differ each time it is said."""
    return VARYING.sub("*", first_line(message))


def heading(*parts: str) -> str:
    return ": ".join(filter(None, map(first_line, parts)))
