"""Read a file in any format that Faultcap knows, recognising it by its content."""

import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from faultcap.compression import GZIP_MAGIC, Undecodable, decompress, read_at_most, start_of, within_limit
from faultcap.counting import check_json
from faultcap.errors import InvalidFile
from faultcap.importers.source import JSON_START, Source
from faultcap.importers.telemetry import jaeger, otlp, sentry
from faultcap.importers.test_reports import junit, k6, zap
from faultcap.importers.traffic import har, keploy, vcr
from faultcap.importers.types import Format, Imported
from faultcap.limits import limit

CONTENT_LINE = re.compile(rb"^[ \t]*(?!---|\.\.\.)[^#\s]", re.MULTILINE)
BYTE_OFFSET = re.compile(r" \(byte ([0-9]+)\)")


class Importer(NamedTuple):
    label: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Imported]


IMPORTERS: dict[Format, Importer] = {
    "junit": Importer("JUnit XML", junit.recognises, junit.read),
    "har": Importer("HAR", har.recognises, har.read),
    "otlp": Importer("OTLP JSON", otlp.recognises, otlp.read),
    "jaeger": Importer("Jaeger JSON", jaeger.recognises, jaeger.read),
    "vcr": Importer("VCR cassette", vcr.recognises, vcr.read),
    "keploy": Importer("Keploy YAML", keploy.recognises, keploy.read),
    "k6": Importer("k6 summary", k6.recognises, k6.read),
    "zap": Importer("ZAP JSON report", zap.recognises, zap.read),
    "sentry": Importer("Sentry event or envelope", sentry.recognises, sentry.read),
}
KNOWN_FORMATS = ", ".join(importer.label for importer in IMPORTERS.values())


def read_file(path: Path | str) -> Imported:
    try:
        with Path(path).open("rb") as stream:
            return read_stream(stream, str(path))
    except OSError as problem:
        raise InvalidFile(str(path), f"It cannot be read: {problem.strerror}.") from None


def read_bytes(data: bytes, source: str) -> Imported:
    return read_stream(io.BytesIO(data), source)


def read_stream(stream: IO[bytes], name: str) -> Imported:
    """`name` is what messages call the file."""
    source = Source(name, content_of(stream, name))
    try:
        importer = next((importer for importer in IMPORTERS.values() if importer.recognises(source)), None)
        if importer is None:
            raise unrecognised(source)
        imported = read_as(importer, source)
    except UnicodeError:
        raise source.invalid("It is not valid UTF-8. Export it again, or save it as UTF-8.") from None
    if source.broken and not any(imported.counts.values()):
        raise source.invalid(f"Nothing in it could be read as {importer.label}. {source.warnings[0]}")
    imported.warnings = source.warnings
    if source.broken:
        imported.counts["broken"] = source.broken
    return imported


def content_of(stream: IO[bytes], name: str) -> bytes:
    data = within_limit(read_at_most(stream, limit("upload_bytes") + 1), "upload_bytes", name)
    if data.startswith(GZIP_MAGIC):
        try:
            _check_start(data, name)
            data = decompress(data, "gzip", "upload_bytes", name)
        except Undecodable as problem:
            raise InvalidFile(name, f"It {problem}.") from None
    encoding = json.detect_encoding(data)
    if encoding == "utf-8-sig":
        return data[3:]
    return data if encoding == "utf-8" else data.decode(encoding, errors="replace").encode()


def _check_start(gzipped: bytes, name: str) -> None:
    """Only a HAR may be larger than a document, so most files that are too large need not be unpacked whole."""
    start = start_of(gzipped, "gzip", limit("document_bytes") + 1)
    if json.detect_encoding(start) == "utf-8" and not JSON_START.match(start):
        within_limit(start, "document_bytes", name)
    elif len(start) > limit("document_bytes"):
        check_json(start, name, "recording_values")


def read_as(importer: Importer, source: Source) -> Imported:
    try:
        return importer.read(source)
    except msgspec.DecodeError as problem:
        raise source.invalid(f"It looks like {importer.label}, but its structure is wrong: {problem}.") from None


def unrecognised(source: Source) -> InvalidFile:
    if not CONTENT_LINE.search(source.data):
        return source.invalid("It is empty or has only comments, so it holds no test case, request or event.")
    if source.data.startswith(b"PK\x03\x04"):
        return source.invalid("It is a ZIP archive. Unpack it, and import the files inside.")
    if {"metric", "type", "data"} <= source.keys:
        return source.invalid("It is the output of k6's `--out json`. Import the summary from `--summary-export`.")
    if source.is_json and not source.keys:
        try:
            source.json(source.data, msgspec.Raw)
        except msgspec.DecodeError as problem:
            at = BYTE_OFFSET.search(str(problem))
            if at is None:
                return source.invalid("The JSON ends too early, so the file was cut short. Export it again.")
            return source.invalid(f"{BYTE_OFFSET.sub('', str(problem))}.", source.data.count(b"\n", 0, int(at[1])) + 1)
    return source.invalid(f"It is not in a format that Faultcap reads: {KNOWN_FORMATS}.")
