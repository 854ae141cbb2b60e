"""The upstream scopes that the operator declares, in the file that FAULTCAP_SCOPES names."""

import logging
from collections.abc import Iterator
from typing import Literal
from urllib.parse import urlsplit

from django.conf import settings

from faultcap.errors import InvalidFile, Refusal
from faultcap.spec.common import Duration, Name, Spec
from faultcap.spec.files import documents
from faultcap.spec.files.documents import Problem
from faultcap.spec.policy import SCOPES
from faultcap.spec.rules.checks import check_jsonpath
from projects.errors import Unavailable

logger = logging.getLogger(__name__)


class Upstream(Spec, frozen=True, kw_only=True):
    service: str
    run_id_filtering: bool
    url: str = ""
    key: str = ""
    volatile: list[str] = []
    next: str | None = None
    reason: str = "Its service cannot list the rows of one run."
    timeout: Duration = "20s"


class ScopesFile(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    scopes: dict[Name, Upstream] = {}


MAY_BE_DECLARED = "statements"
"""An operator's scope of this name takes the place of the built-in one."""
UNDECLARED = {
    name: Upstream(
        service=service, run_id_filtering=False, reason="The operator has not declared it in FAULTCAP_SCOPES."
    )
    for name, service in {
        "findings": "Findings",
        "evidence-packs": "EvidenceLocker",
        "timeline-events": "Timeline",
        "linksets": "Linksets",
    }.items()
}


def upstreams() -> dict[str, Upstream]:
    """Read on each request, so that an edit needs no restart."""
    if not settings.FAULTCAP_SCOPES:
        return UNDECLARED
    try:
        return UNDECLARED | documents.load(settings.FAULTCAP_SCOPES, ScopesFile, _check).scopes
    except InvalidFile as problem:
        # The caller may have no account in this store, and the message names a file on its host.
        logger.error("FAULTCAP_SCOPES cannot be used: %s", problem.detail)
        raise Unavailable("FAULTCAP_SCOPES cannot be used. The server's log says why.", code="invalid_scopes") from None


def origin(url: str) -> tuple[str, str, int] | None:
    """None for anything but a plain HTTP or HTTPS address."""
    try:
        parts = urlsplit(url)
        default = {"http": 80, "https": 443}.get(parts.scheme)
        if default and parts.hostname and "@" not in parts.netloc and "\\" not in parts.netloc:
            return parts.scheme, parts.hostname, parts.port or default
    except ValueError:
        pass
    return None


def _check(file: ScopesFile) -> Iterator[Problem]:
    for name, scope in file.scopes.items():
        at = ("scopes", name)
        if name in SCOPES and name != MAY_BE_DECLARED:
            yield Problem(at, f"{name} is a built-in scope. Choose another name.")
        if scope.run_id_filtering and not origin(scope.url):
            yield Problem((*at, "url"), "this needs a url that starts with http:// or https://, with no credentials.")
        if scope.run_id_filtering and not scope.key:
            yield Problem(at, "this needs a key: the field that identifies a row.")
        if scope.key in scope.volatile:
            yield Problem((*at, "volatile"), f"{scope.key} is the key, so it cannot be volatile too.")
        yield from check_jsonpath(scope.next, (*at, "next"))
        for index, field in enumerate(scope.volatile):
            yield from check_jsonpath(field if field.startswith("$") else None, (*at, "volatile", index))


class ExactRefusal(Refusal):
    """Its body is `error` and `facts`, and nothing else. The detail, which quotes no input, travels in a header."""

    def __init__(self, status: int, code: str, detail: str, **facts: str) -> None:
        super().__init__(detail, code=code)
        self.status = status
        self.body = {"error": code, **facts}


def run_not_found(run_id: str, scope: str) -> ExactRefusal:
    return ExactRefusal(404, "run_not_found", "There is no such run. Check its id.", runId=run_id, scope=scope)
