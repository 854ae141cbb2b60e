"""What a gate and a folder of cases exchange with a Faultcap server."""

import argparse
import os
import re
import time
from collections.abc import Callable
from typing import Annotated, TypeVar
from urllib.parse import urlencode
from uuid import UUID

import msgspec

from faultcap import http
from faultcap.errors import Refusal
from faultcap.gate.cases import Case, Contents
from faultcap.spec.common import Label, Spec
from faultcap.spec.result import Outcome

TOKEN_VARIABLE = "FAULTCAP_TOKEN"
ROUTE = "/api/v1/gate/cases"
RESULTS_ROUTE = "/api/v1/gate/results"
PUSH_ROUTE = "/api/v1/gate/pushed-cases"
PATIENCE_SECONDS = 600

T = TypeVar("T")
Short = Annotated[str, msgspec.Meta(max_length=200)]


class Corpus(msgspec.Struct, frozen=True, kw_only=True):
    """Every case that is not retired, in one answer, so that none can fall between two pages."""

    cases: list[Case]
    retired: list[str] = []
    of_other_targets: int = 0


class Origin(Spec, frozen=True, kw_only=True):
    """Where a gate ran."""

    build: Short
    commit: Short | None = None
    link: Annotated[str, msgspec.Meta(pattern=r"^https?://\S+$", max_length=2000)] | None = None


class Reported(Spec, frozen=True, kw_only=True):
    """No reason is sent, since it may quote what the target answered."""

    id: UUID
    outcome: Outcome
    digests: dict[str, str]


class Results(Origin, frozen=True, kw_only=True):
    target: Label
    cases: Annotated[list[Reported], msgspec.Meta(max_length=10_000)]


class Recorded(msgspec.Struct, frozen=True, kw_only=True):
    recorded: list[UUID]
    left_out: list[UUID]
    """Not in the corpus, or not as it has them."""


class Push(Spec, frozen=True, kw_only=True):
    name: Label
    build: Short
    """The registered build to reproduce it on."""
    contents: Contents


class Pushed(msgspec.Struct, frozen=True, kw_only=True):
    id: UUID
    url: str


def add_token_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--token", help=f"for --server; better set as {TOKEN_VARIABLE}, which no process list shows")


def fetch(server: str, token: str | None, target: str | None, on_wait: Callable[[str], None]) -> Corpus:
    """The token names the project. Waits for a case that was promoted a moment ago and is still being proved."""
    route = ROUTE + (f"?{urlencode({'target': target})}" if target else "")
    deadline = time.monotonic() + PATIENCE_SECONDS
    corpus = _call(server, token, route, Corpus)
    if pending := [case.name for case in corpus.cases if case.pending]:
        on_wait(f"Waiting for the server to prove {', '.join(pending)}")
    while any(case.pending for case in corpus.cases) and time.monotonic() < deadline:
        time.sleep(2)
        corpus = _call(server, token, route, Corpus)
    return corpus


def report(server: str, token: str | None, results: Results) -> Recorded:
    return _call(server, token, RESULTS_ROUTE, Recorded, results)


def push(server: str, token: str | None, case: Push) -> Pushed:
    return _call(server, token, PUSH_ROUTE, Pushed, case)


def _call(server: str, token: str | None, route: str, shape: type[T], sent: object = None) -> T:
    token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not re.fullmatch(r"[!-~]+", token):
        role = "analyst" if sent else "viewer"
        raise Refusal(f"Set {TOKEN_VARIABLE} to a token from `faultcap token create --role {role}`.", code="bad_usage")
    if not re.match(r"https?://[^/]", server):
        raise Refusal("--server takes a URL, such as http://127.0.0.1:8000.", code="bad_usage")
    url = re.sub(r"/(api/v1|p)(/.*)?$|/$", "", server) + route
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    method, body = ("POST", msgspec.json.encode(sent)) if sent else ("GET", None)
    try:
        with http.request(method, url, headers, body, timeout=120) as answer:
            if answer.status >= 300:
                raise Refusal(f"{url} answered {answer.status}. {_detail(answer.read(10_000))}", code="server_refused")
            return msgspec.json.decode(answer.read(), type=shape)
    except (http.NoAnswer, ValueError, msgspec.MsgspecError) as error:
        problem = f"Nothing could be sent to {url}" if sent else f"No cases could be read from {url}"
        raise Refusal(f"{problem}: {error}.", code="server_unavailable") from None


def _detail(body: bytes) -> str:
    try:
        return str(msgspec.json.decode(body)["detail"])
    except (msgspec.DecodeError, KeyError, TypeError):
        return "Check that --server is the address of Faultcap itself."
