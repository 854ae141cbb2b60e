"""What the file types have in common."""

import hashlib
from typing import Annotated, Any

import msgspec

NAME = r"^[A-Za-z_][A-Za-z0-9_-]*$"
DURATION = r"^[0-9]+(\.[0-9]+)?(ms|s|m)$"
YEAR_SECONDS = 365 * 24 * 3600

Duration = Annotated[str, msgspec.Meta(pattern=DURATION)]
Name = Annotated[str, msgspec.Meta(pattern=NAME)]
Scalar = str | int | float | bool
Status = Annotated[int, msgspec.Meta(ge=100, le=599)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Headers = dict[str, list[str]]
"""Lower-case names, each with its values in order."""


class Spec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a file that people write. Change one with `msgspec.structs.replace`."""


def seconds(duration: str) -> float:
    """At most a year, which is as good as for ever and still fits a socket's timeout and a date."""
    if duration.endswith("ms"):
        return min(float(duration[:-2]) / 1000, YEAR_SECONDS)
    return min(float(duration[:-1]) * (60 if duration.endswith("m") else 1), YEAR_SECONDS)


def version_of(value: Any) -> str:
    """The digest that names one version of a value, whatever the order of its keys."""
    return "sha256:" + hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()
