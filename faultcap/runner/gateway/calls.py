"""A call to a dependency, and the answer to it."""

import base64
import re
from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import parse_qs

import msgspec

from faultcap.spec import placeholders
from faultcap.spec.common import Headers
from faultcap.spec.target import Respond

TRANSPORT_HEADERS = frozenset(
    {"connection", "content-length", "expect", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
    | {"proxy-authenticate", "proxy-authorization", "proxy-connection"}
)
"""They describe one connection, so they are never passed on or replayed."""


class Call(msgspec.Struct, frozen=True, kw_only=True):
    dependency: str
    method: str
    path: str
    query_string: str = ""
    headers: Headers = {}
    body: bytes = b""
    """Decompressed."""
    as_sent: bytes | None = None
    """The body, if it came compressed."""
    truncated: bool = False

    @property
    def query(self) -> dict[str, list[str]]:
        return parse_qs(self.query_string, keep_blank_values=True) if self.query_string else {}

    def header(self, name: str) -> str:
        return self.headers.get(name.lower(), [""])[0]

    def __str__(self) -> str:
        return f"{self.method} {self.path} to {self.dependency}"


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    status: int
    source: str
    """A provenance, or `sandbox`, `fault`, `idempotency` or `gateway`."""
    headers: Headers = {}
    body: bytes = b""

    @property
    def length_for_head(self) -> int | None:
        """That of the body which a GET would have. None if a real answer to HEAD did not say."""
        stated = self.headers.get("content-length", [""])[0].strip()
        if re.fullmatch(r"[0-9]{1,19}", stated):
            return int(stated)
        return len(self.body) if self.body or self.source == "sandbox" else None

    @classmethod
    def of(cls, respond: Respond, source: str, values: Mapping[str, Any] | None = None) -> Self:
        """With `values`, placeholders are filled in. Raises `placeholders.Unbound`."""

        def filled(text: str) -> str:
            return text if values is None else placeholders.expand(text, values)

        headers: Headers = {}
        if respond.json is not msgspec.UNSET:
            headers["content-type"] = ["application/json"]
            body = msgspec.json.encode(
                respond.json if values is None else placeholders.expand_json(respond.json, values)
            )
        elif respond.body is not None:
            headers["content-type"] = ["text/plain; charset=utf-8"]
            body = filled(respond.body).encode()
        else:
            body = base64.b64decode(respond.body_base64 or "")
        headers |= {name.lower(): [filled(placeholders.as_text(value))] for name, value in respond.headers.items()}
        return cls(status=respond.status, source=source, headers=of_answer(headers, body), body=body)

    @classmethod
    def refusal(cls, status: int, error: str, detail: str) -> Self:
        """What the gateway says for itself, when it has no answer of the dependency's to give."""
        return cls.of(Respond(status=status, json={"error": error, "detail": detail}), "gateway")


class Blocked(Exception):
    """The call may not be made. The message says why."""


class Unanswered(Exception):
    """The call may be made, but no honest answer is to be had. The message says why."""


def of_answer(headers: Headers, body: bytes) -> Headers:
    """Without a body the length is kept, since an answer to HEAD has it nowhere else."""
    return end_to_end(headers) | {name: headers[name] for name in ["content-length"] if name in headers and not body}


def end_to_end(headers: Headers) -> Headers:
    return {name: values for name, values in headers.items() if name not in TRANSPORT_HEADERS}
