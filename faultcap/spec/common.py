"""What the file types have in common."""

import hashlib
import re
from typing import Annotated, Any, Literal

import msgspec

from faultcap.spec.content import Holds

NAME = r"^[A-Za-z_][A-Za-z0-9_-]*$"
LABEL = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
STEP_ID = r"^[a-z][a-z0-9_]*$"
METHOD = r"^[A-Za-z][A-Za-z_-]*$"
SQLSTATE = r"^(?!0[0-2])[0-9A-Z]{5}$"
DURATION = r"^[0-9]+(\.[0-9]+)?(ms|s|m|h|d)$"
CSRF = re.compile(r"[cx]srf|authenticity|verification_?token|antiforgery", re.I)
INSTANT = r"^(19[89]|2[01][0-9])[0-9]-[0-9]{2}-[0-9]{2}[T ][0-9:.]{5,18}(Z|[-+][0-9]{2}:[0-9]{2})$"
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
LONGEST_WAIT_SECONDS = 2_000_000
"""About 23 days. Sockets and timers overflow on a wait that is much longer."""

Duration = Annotated[str, msgspec.Meta(pattern=DURATION), Holds.NOTHING]
Name = Annotated[str, msgspec.Meta(pattern=NAME), Holds.NOTHING]
Label = Annotated[str, msgspec.Meta(pattern=LABEL), Holds.NOTHING]
Method = Annotated[str, msgspec.Meta(pattern=METHOD), Holds.NOTHING]
Compression = Literal["gzip", "deflate", "br", "zstd"]
Scalar = str | int | float | bool
Status = Annotated[int, msgspec.Meta(ge=100, le=599), Holds.NOTHING]
Positive = Annotated[int, msgspec.Meta(ge=1, le=1_000_000_000), Holds.NOTHING]
Headers = dict[str, list[str]]
"""Lower-case names, each with its values in order."""


class Spec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a file that people write. Change one with `msgspec.structs.replace`."""


def span(duration: str) -> float:
    unit = duration.lstrip("0123456789.")
    return float(duration.removesuffix(unit)) * UNITS[unit]


def seconds(duration: str) -> float:
    """As a time to wait."""
    return min(span(duration), LONGEST_WAIT_SECONDS)


def version_of(value: Any) -> str:
    """The digest that names one version of a value, whatever the order of its keys."""
    return "sha256:" + hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()
