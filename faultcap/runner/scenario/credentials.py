"""Adds a principal's credentials to a message."""

import base64
from typing import Any

from msgspec.structs import replace

from faultcap.runner.scenario.context import Context
from faultcap.spec.common import Headers
from faultcap.spec.messages import Message, Unsendable, Values, written_headers
from faultcap.spec.placeholders import Unbound, escape, expand
from faultcap.spec.rules.checks import CONTROL

_DEFAULT_HEADERS = {"accept": ["*/*"], "user-agent": ["faultcap"]}


def as_principal(message: Message, name: str | None, context: Context, *, signing_in: bool = False) -> Message:
    """Adds the principal's credentials as they are now. While `signing_in`, those not yet made are left out."""
    headers = _DEFAULT_HEADERS | ({"content-type": [message.content_type]} if message.content_type else {})
    seeded = context.session.headers.get(name or "", {})
    headers |= written_headers({escape(header): escape(value) for header, value in seeded.items()}, {})
    if principal := context.recipe.principals.get(name or ""):
        written: dict[str, Any] = {"authorization": principal.basic} if principal.basic else {}
        written |= {header.lower(): value for header, value in principal.headers.items()}
        for header, value in written.items():
            try:
                if header not in message.headers:
                    headers |= _credential(header, value, context.values)
            except Unbound as error:
                # A seed that prints headers has signed the principal in, in whatever way the target now wants.
                if not signing_in and not seeded:
                    raise Unsendable(f"{name} needs ${{{error.name}}}, which was not captured") from None
    headers |= message.headers
    if cookie := context.jar(name).header(message.path, headers.pop("cookie", ())):
        headers["cookie"] = [cookie]
    for header, values in headers.items():
        if any(CONTROL.search(text) for text in (header, *values)):
            raise Unsendable(f"its {header} header would hold a line break or another control character")
    return replace(message, headers={header: values for header, values in headers.items() if values})


def _credential(header: str, value: Any, values: Values) -> Headers:
    if isinstance(value, str | int | float):
        return written_headers({header: value}, values)
    pair = f"{expand(value.user, values)}:{expand(value.password, values)}"
    return {header: [f"Basic {base64.b64encode(pair.encode()).decode()}"]}
