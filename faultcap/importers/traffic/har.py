"""HAR 1.1 and 1.2, as browsers and proxies write them. Entries are parsed one at a time."""

import re
from typing import Any
from urllib.parse import quote_plus

import msgspec

from faultcap.counting import check_json
from faultcap.importers.source import Loose, Source
from faultcap.importers.traffic import exchanges
from faultcap.importers.traffic.exchanges import OMITTED, body_of, from_base64, header
from faultcap.importers.types import Exchange, Imported, Request, Response
from faultcap.importers.values import moment
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body

HTTP_VERSION = re.compile(r"(http/?[0-9.]*(\+\S+)?|h[23]\S*|spdy\S*|quic\S*|[a-z-]*)", re.IGNORECASE)
ALREADY_ENCODED = re.compile(r"[\w.~*+-]*(%[0-9A-Fa-f]{2}[\w.~*+-]*)+", re.ASCII)
BOUNDARY = re.compile(r'boundary="?([^";]+)')
OWN_BOUNDARY = "rebuilt-form-boundary"


class Pair(Loose, gc=False):
    name: str
    value: str | int | float | None = None
    file_name: str | None = None
    content_type: str | None = None
    latin1: bool = msgspec.field(default=False, name="_latin1")

    @property
    def text(self) -> str:
        return "" if self.value is None else str(self.value)


class Content(Loose):
    """A request's `postData` or a response's `content`."""

    text: str | None = None
    encoding: str | None = None
    mime_type: str | None = None
    size: float | None = None
    params: list[Pair] | None = None
    truncated: bool = msgspec.field(default=False, name="_truncated")


class HarRequest(Loose):
    method: str
    url: str
    http_version: Any = None
    headers: list[Pair] | None = None
    cookies: list[Pair] | None = None
    post_data: Content | None = None
    body_size: float | None = None


class HarResponse(Loose):
    status: int = 0
    http_version: Any = None
    headers: list[Pair] | None = None
    content: Content | None = None
    error: str | None = msgspec.field(default=None, name="_error")
    failure_text: str | None = msgspec.field(default=None, name="_failureText")


class Frame(Loose):
    type: str = ""
    opcode: int = 1
    data: str = ""


class Entry(Loose):
    request: HarRequest
    response: HarResponse | None = None
    started_date_time: Any = None
    time: float | None = None
    kind: str | None = msgspec.field(default=None, name="_resourceType")
    frames: list[Frame] | None = msgspec.field(default=None, name="_webSocketMessages")


class Creator(Loose):
    name: Any = ""
    version: Any = ""


class Log(Loose):
    entries: list[msgspec.Raw]
    creator: msgspec.Raw = msgspec.Raw(b"null")
    dropped: int = msgspec.field(default=0, name="_dropped")


class Har(Loose):
    log: Log


class Top(Loose):
    log: msgspec.Raw
    message: msgspec.Raw = msgspec.Raw()


def recognises(source: Source) -> bool:
    """Without `source.keys`, which is for files with no more values than can be parsed at once."""
    try:
        return source.is_json and not source.uncounted_json(source.data, Top).message
    except msgspec.DecodeError:
        return False


def read(source: Source) -> Imported:
    check_json(source.data, source.name, "recording_values")
    log: Log = source.uncounted_json(source.data, Har).log
    program: Creator | None = source.json(log.creator, Creator | None)
    creator = f"{program.name} {program.version}" if program else ""
    reader = EntryReader(source, files_in_base64=creator.startswith("Charles"))
    found = source.each("Entry", log.entries, reader.exchange)
    recording = exchanges.recording_of(found, creator=creator, dropped=source.broken + max(log.dropped, 0))
    statuses = [exchange.response.status if exchange.response else 0 for exchange in found]
    counts = {
        "entries": len(found),
        "unanswered": statuses.count(0),
        "status_400_plus": sum(status >= 400 for status in statuses),
    }
    return Imported(format="har", counts=counts, recording=recording, failures=exchanges.server_errors(recording))


class EntryReader:
    def __init__(self, source: Source, *, files_in_base64: bool) -> None:
        self.source = source
        self.files_in_base64 = files_in_base64

    def exchange(self, raw: msgspec.Raw, place: str) -> Exchange:
        entry: Entry = self.source.json(raw, Entry)
        answer = entry.response or HarResponse()
        if not all(HTTP_VERSION.fullmatch(str(side.http_version or "")) for side in (entry.request, answer)):
            self.source.warn(f"{place} has a garbled httpVersion, which was ignored.")
        request = self.request(entry.request, place)
        return Exchange(
            request=request,
            response=self.response(answer, request.method, place) if exchanges.answered(answer.status) else None,
            error=answer.error or answer.failure_text or "",
            started_at=moment(entry.started_date_time),
            duration_ms=entry.time if entry.time is not None and 0 <= entry.time < 1e12 else None,
            kind=(entry.kind or "").lower(),
            messages=[message_of(frame) for frame in entry.frames or () if frame.type == "receive"],
        )

    def request(self, given: HarRequest, place: str) -> Request:
        headers = exchanges.headers_of((pair.name, pair.text) for pair in given.headers or ())
        if given.cookies and "cookie" not in headers:
            headers["cookie"] = ["; ".join(f"{cookie.name}={cookie.text}" for cookie in given.cookies)]
        posted = given.post_data or Content()
        if posted.mime_type and (posted.text or posted.params):
            headers.setdefault("content-type", [posted.mime_type])
        sent = exchanges.declared_length(headers) or 0
        content: str | bytes | None = None if sent or (given.body_size or 0) > 0 else b""
        cut = posted.truncated
        if posted.text:
            content = self.content(posted, place)
            if _lacks_its_files(content, headers, sent):
                self.source.warn(f"{place} uploads a file whose bytes the browser left out.")
                cut = True
        elif posted.params:
            form = self.form(posted.params, headers)
            content, cut = form.data if form.base64 else form.text, bool(form.missing)
        # A browser sends each character of a header as one byte.
        in_browser = "sec-fetch-mode" in headers
        latin1 = [
            pair.name.lower()
            for pair in given.headers or ()
            if (pair.latin1 or in_browser) and not pair.text.isascii() and max(pair.text) <= "\xff"
        ]
        request = exchanges.request_of(given.method, given.url, headers, content, truncated=cut, latin1=latin1)
        return msgspec.structs.replace(request, rebuilt=True) if posted.params and not posted.text else request

    def form(self, fields: list[Pair], headers: Headers) -> Body:
        headers.pop("content-length", None)
        content_type = header(headers, "content-type")
        if not content_type.startswith("multipart/"):
            return Body("&".join(f"{form_encoded(field.name)}={form_encoded(field.text)}" for field in fields))
        found = BOUNDARY.search(content_type)
        boundary = found[1] if found else OWN_BOUNDARY
        if not found:
            headers["content-type"] = [f"multipart/form-data; boundary={boundary}"]
        parts = b"".join(f"--{boundary}\r\n".encode() + self.part(field) + b"\r\n" for field in fields)
        lost_file = any(field.file_name and field.value is None for field in fields)
        return Body.of(parts + f"--{boundary}--\r\n".encode(), truncated=lost_file)

    def part(self, field: Pair) -> bytes:
        head = f'Content-Disposition: form-data; name="{quoted(field.name)}"'
        data = field.text.encode()
        if field.file_name is not None:
            head += f'; filename="{quoted(field.file_name)}"'
            if self.files_in_base64 and not (field.content_type or "").startswith("text/"):
                data = from_base64(field.text) or data
        if field.content_type:
            head += f"\r\nContent-Type: {quoted(field.content_type)}"
        return f"{head}\r\n\r\n".encode() + data

    def response(self, given: HarResponse, method: str, place: str) -> Response:
        headers = exchanges.headers_of((pair.name, pair.text) for pair in given.headers or ())
        content = given.content or Content()
        if content.mime_type and content.text:
            headers.setdefault("content-type", [content.mime_type])
        body = body_of(self.content(content, place), headers, truncated=content.truncated)
        may_have_one = method != "HEAD" and given.status >= 200 and given.status not in (204, 304)
        if content.text is None and content.size != 0 and may_have_one:
            body = OMITTED
        return Response(status=given.status, headers=headers, body=body)

    def content(self, content: Content, place: str) -> str | bytes:
        text = content.text or ""
        if (content.encoding or "").lower() != "base64":
            return text
        data = from_base64(text)
        if data is None:
            self.source.warn(f"{place} has a body that is labelled base64 and is not. It was kept as text.")
            return text
        return data


def _lacks_its_files(content: str | bytes, headers: Headers, sent: int) -> bool:
    is_upload = header(headers, "content-type").startswith("multipart/") and "content-encoding" not in headers
    return is_upload and isinstance(content, str) and len(content.encode(errors="replace")) < sent


def message_of(frame: Frame) -> Body:
    data = from_base64(frame.data) if frame.opcode == 2 else None
    return Body(frame.data) if data is None else Body.of(data)


def form_encoded(text: str) -> str:
    """Chrome keeps a field as it was sent, and proxies decode it."""
    return text if ALREADY_ENCODED.fullmatch(text) else quote_plus(text)


def quoted(name: str) -> str:
    return name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")
