"""One JSON object a line, with no payload in it.

Any library may put a value into a message's arguments or an exception's text, so neither is written.
"""

import json
import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

FACTS = ("job", "kind", "state", "part", "child", "method", "route", "status", "ms")


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _message(record),
        }
        line |= {name: getattr(record, name) for name in FACTS if hasattr(record, name)}
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = type(error).__name__
            line["stack"] = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)]
        return json.dumps(line, default=str)


def _message(record: logging.LogRecord) -> str:
    if not isinstance(record.msg, str):
        return type(record.msg).__name__
    harmless = isinstance(record.args, tuple) and all(isinstance(each, int | float | UUID) for each in record.args)
    return record.getMessage() if harmless else re.sub(r"%(\(\w+\))?[rsd]", "_", record.msg)
