"""Reads one run's rows from another service, through its public API and as the caller."""

import codecs
import re
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urljoin, urlsplit

import msgspec

from faultcap import http
from faultcap.limits import limit, setting
from faultcap.spec.cel import paths
from faultcap.spec.common import seconds
from investigations.comparisons.tester.declared import ExactRefusal, Upstream, origin, run_not_found

ENVELOPE_KEYS = ("items", "packs", "findings", "events", "linksets", "data")
MOST_PAGES = 10_000
CHUNK_BYTES = 64 * 1024
NEXT_LINK = re.compile(r""";\s*rel\s*=\s*["']?(\w+ )*next\b""", re.IGNORECASE)
TOTALS = {"total", "totalcount", "totalitems", "totalelements", "totalresults", "count", "odatacount"}
MORE = re.compile(
    "hasmore|hasnext(page)?|more|(is)?truncated|incompleteresults"
    "|(odata)?next(url|link|page|pageurl|cursor|offset)?|(next|nextpage|continuation)token"
)


class CutShort(Exception):
    """The list is not all of the run's rows. The message says what shows it."""


@dataclass
class Page:
    document: Any
    rows: list[Any]
    headers: Mapping[str, str]
    partial: bool


@dataclass
class Reader:
    name: str
    scope: Upstream
    credentials: Mapping[str, str]
    run_id: str
    bytes_read: int = 0

    def rows(self) -> list[Any]:
        """Raises CutShort or ExactRefusal."""
        allowed = seconds(self.scope.timeout)
        # A socket's timeout starts afresh with each byte, so the whole is timed from outside.
        reading = ThreadPoolExecutor(1)
        try:
            return reading.submit(self._all_pages, time.monotonic() + allowed).result(allowed)
        except TimeoutError:
            raise self._unavailable(f"did not give the whole list within {self.scope.timeout}") from None
        except http.NoAnswer:
            raise self._unavailable("could not be reached, or broke off its answer") from None
        finally:
            reading.shutdown(wait=False)

    def _all_pages(self, deadline: float) -> list[Any]:
        url: str | None = self._first_url()
        rows: list[Any] = []
        seen, total = set[str](), 0
        while url:
            if url in seen or len(seen) >= MOST_PAGES:
                raise CutShort("its pages do not end")
            page = self._page(url, deadline, first=not seen)
            seen.add(url)
            rows += page.rows
            total = max([total, *_totals(page)])
            url = self._next_url(page, url)
        if total > len(rows):
            raise CutShort(f"it says that there are {total:,} rows, and gave {len(rows):,}")
        return rows

    def _first_url(self) -> str:
        parts = urlsplit(self.scope.url)
        query = [pair for pair in parse_qsl(parts.query, keep_blank_values=True) if pair[0] != "runId"]
        return parts._replace(query=urlencode([*query, ("runId", self.run_id)], quote_via=quote)).geturl()

    def _next_url(self, page: Page, url: str) -> str | None:
        found = next(iter(paths.find(self.scope.next, page.document)), None) if self.scope.next else None
        if not found:
            if page.partial or any(value and MORE.fullmatch(name) for name, value in _facts(page)):
                raise CutShort("it says that there is more, and the scope's `next` leads to no further page")
            return None
        try:
            following = urljoin(url, found) if isinstance(found, str) else ""
        except ValueError:
            following = ""
        if origin(following) != origin(self.scope.url):
            raise CutShort("its next page is not on the declared origin")
        return following

    def _page(self, url: str, deadline: float, *, first: bool) -> Page:
        if time.monotonic() > deadline:
            raise TimeoutError
        headers = {**self.credentials, "Accept": "application/json"}
        with http.request("GET", url, headers, timeout=seconds(self.scope.timeout) + 1, direct=True) as answer:
            if answer.status in (401, 403):
                detail = "The service refused these credentials."
                raise ExactRefusal(
                    answer.status, "upstream_denied", detail, scope=self.name, service=self.scope.service
                )
            if answer.status == 404 and first:
                raise run_not_found(self.run_id, self.name)
            if answer.status not in (200, 206):
                raise self._unavailable(f"answered {answer.status}")
            body = bytearray()
            while chunk := answer.read1(CHUNK_BYTES):
                if time.monotonic() > deadline:
                    raise TimeoutError
                body += chunk
                self.bytes_read += len(chunk)
                if self.bytes_read > limit("journal_bytes"):
                    raise CutShort(f"it is larger than {setting('journal_bytes')} allows")
            partial = answer.status == 206 or bool(NEXT_LINK.search(answer.headers.get("Link", "")))
        try:
            document = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise self._unavailable("did not answer with JSON") from None
        lists = [document.get(key) for key in ENVELOPE_KEYS] if isinstance(document, dict) else [document]
        rows = next((each for each in lists if isinstance(each, list)), None)
        if rows is None:
            raise self._unavailable("answered with no list of rows")
        return Page(document, rows, answer.headers, partial)

    def _unavailable(self, what: str) -> ExactRefusal:
        facts = {"scope": self.name, "service": self.scope.service}
        return ExactRefusal(502, "upstream_unavailable", f"The service {what}.", **facts)


def _facts(page: Page) -> Iterator[tuple[str, Any]]:
    """What the envelope says beside its rows, also under `meta`, `links` and the like, with names in bare letters."""
    members = list(page.document.items()) if isinstance(page.document, dict) else []
    members += [inner for _, value in members if isinstance(value, dict) for inner in value.items()]
    return ((re.sub("[^a-z]", "", name.lower()), value) for name, value in members)


def _totals(page: Page) -> Iterator[int]:
    for name, value in (*_facts(page), ("total", page.headers.get("X-Total-Count"))):
        if name in TOTALS and re.fullmatch("[0-9]{1,18}", str(value)):
            yield int(str(value))
