"""Fetches regression cases from a Faultcap server."""

import argparse
import os
import re
import time
from collections.abc import Callable
from urllib.parse import urlencode

import msgspec

from faultcap import http
from faultcap.errors import Refusal
from faultcap.gate.cases import Case

TOKEN_VARIABLE = "FAULTCAP_TOKEN"
ROUTE = "/api/v1/gate/cases"
PATIENCE_SECONDS = 600


class Corpus(msgspec.Struct, frozen=True, kw_only=True):
    """Every case that is not retired, in one answer, so that none can fall between two pages."""

    cases: list[Case]
    retired: list[str] = []
    of_other_targets: int = 0


def add_token_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--token", help=f"for --server; better set as {TOKEN_VARIABLE}, which no process list shows")


def fetch(server: str, token: str | None, target: str | None, on_wait: Callable[[str], None]) -> Corpus:
    """The token names the project. Waits for a case that was promoted a moment ago and is still being proved."""
    token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise Refusal(f"Set {TOKEN_VARIABLE} to a token from `faultcap token create --role viewer`.", code="bad_usage")
    if not re.match(r"https?://[^/]", server):
        raise Refusal("--server takes a URL, such as http://127.0.0.1:8000.", code="bad_usage")
    url = re.sub(r"/(api/v1|p)(/.*)?$|/$", "", server) + ROUTE + (f"?{urlencode({'target': target})}" if target else "")
    deadline = time.monotonic() + PATIENCE_SECONDS
    corpus = _get(url, token)
    if pending := [case.name for case in corpus.cases if case.pending]:
        on_wait(f"Waiting for the server to prove {', '.join(pending)}")
    while any(case.pending for case in corpus.cases) and time.monotonic() < deadline:
        time.sleep(2)
        corpus = _get(url, token)
    return corpus


def _get(url: str, token: str) -> Corpus:
    try:
        with http.request("GET", url, {"Authorization": f"Bearer {token}"}, timeout=120) as answer:
            if answer.status >= 300:
                raise Refusal(f"{url} answered {answer.status}. {_detail(answer.read(10_000))}", code="server_refused")
            return msgspec.json.decode(answer.read(), type=Corpus)
    except (http.NoAnswer, ValueError, msgspec.MsgspecError) as error:
        raise Refusal(f"No cases could be read from {url}: {error}.", code="server_unavailable") from None


def _detail(body: bytes) -> str:
    try:
        return str(msgspec.json.decode(body)["detail"])
    except (msgspec.DecodeError, KeyError, TypeError):
        return "Check that --server is the address of Faultcap itself."
