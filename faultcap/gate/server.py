"""Fetches regression cases from a Faultcap server."""

import argparse
import http.client
import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from urllib.parse import urlencode

import msgspec

from faultcap.errors import Refusal
from faultcap.gate.cases import Case
from faultcap.redirects import NoRedirects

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
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
        with urllib.request.build_opener(NoRedirects).open(request, timeout=120) as response:
            return msgspec.json.decode(response.read(), type=Corpus)
    except urllib.error.HTTPError as error:
        raise Refusal(f"{url} answered {error.code}. {_detail(error)}", code="server_refused") from None
    except (OSError, ValueError, http.client.HTTPException, msgspec.MsgspecError) as error:
        reason = getattr(error, "reason", error)
        raise Refusal(f"No cases could be read from {url}: {reason}.", code="server_unavailable") from None


def _detail(error: urllib.error.HTTPError) -> str:
    try:
        return str(msgspec.json.decode(error.read(10_000))["detail"])
    except (msgspec.DecodeError, KeyError, TypeError):
        return "Check that --server is the address of Faultcap itself."
