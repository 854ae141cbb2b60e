"""Millions of tiny values are refused before they are built, and text that only looks like them is not."""

import gzip
import json
import random
import tracemalloc

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from faultcap import counting
from faultcap.errors import LimitExceeded, Refusal
from faultcap.importers.reading import read_bytes
from faultcap.limits import MIB, setting
from faultcap.spec.loading import parse_recipe
from tests.support.story import File, send

MANY = 3_000_000
ENTRY = b'{"request": {"method": "POST", "url": "http://shop.test/", %b}}'


def har(entries):
    return b'{"log": {"entries": [%b]}}' % entries


def listed(value=b"{}", count=MANY):
    return b"[%b0]" % ((value + b",") * count)


def field(number, content):
    size, length = len(content), b""
    while size > 0x7F:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def spans(content):
    return field(1, field(2, content))


FILES = {
    "har": ("recording_values", lambda: har(b"{}," * MANY + b"{}")),
    "har past a document's size": ("recording_values", lambda: gzip.compress(har(b"{}," * 70 * MIB), 1)),
    "har entries": ("entries", lambda: har(b"{}," * 300_000 + b"{}")),
    "har entry": ("values", lambda: har(ENTRY % b'"httpVersion": %b' % listed(count=MANY // 2))),
    "har creator": ("values", lambda: b'{"log": {"entries": [], "creator": {"name": %b}}}' % listed(b"0")),
    "json": ("values", lambda: b'{"exception": %b}' % listed(b'""')),
    "json lines": ("entries", lambda: b'{"exception": 1}\n' + b"0\n" * MANY),
    "yaml": ("values", lambda: b"interactions:\n" + b"- {}\n" * MANY),
    "yaml documents": ("values", lambda: b"interactions: []\n" + b"---\n" * MANY),
    "xml cases": ("entries", lambda: b"<testsuite>%b</testsuite>" % (b"<testcase/>" * 300_000)),
    "xml": ("values", lambda: b"<testsuite>%b</testsuite>" % (b'<a b=""/>' * MANY)),
}
ROUTES = {
    "rest": ("values", "anomalies", lambda: b'{"title": "t", "source": "s", "payload": %b}' % listed()),
    "event": ("values", "envelope", lambda: b'{}\n{"type": "event"}\n{"extra": %b}' % listed()),
    "events": (
        "values",
        "envelope",
        lambda: b"{}\n" + b'{"type": "event"}\n{"extra": %b}\n' % listed(count=9000) * 300,
    ),
    "items": ("envelope_items", "envelope", lambda: b"{}\n" + b'{"type":"event"}\n{}\n' * 100_000),
    "otlp": ("values", "/v1/traces", lambda: b'{"resourceSpans": %b}' % listed()),
    "protobuf spans": ("entries", "/v1/traces", lambda: spans(field(2, b"") * MANY)),
    "protobuf attributes": ("values", "/v1/traces", lambda: spans(field(2, field(9, b"") * MANY))),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_refused_in_little_memory(name):
    limit_name, data = FILES[name][0], FILES[name][1]()
    tracemalloc.start()
    try:
        with pytest.raises(LimitExceeded, match=setting(limit_name)):
            read_bytes(data, "upload")
        assert tracemalloc.get_traced_memory()[1] < 100 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ROUTES)
def test_a_report_is_refused(api, project, name):
    (limit_name, route, body), client = ROUTES[name], api()
    route = f"/api/{project.number}/envelope/?sentry_key={client.token}" if route == "envelope" else route

    answer = client.generic("POST", route, body(), f"application/{'x-protobuf' if 'protobuf' in name else 'json'}")

    assert (answer.status_code, setting(limit_name).encode() in answer.content) == (413, True)


def test_a_recorded_body_is_refused(api):
    body = json.dumps({"mimeType": "application/json", "text": listed().decode()}).encode()

    answer = send(api(), "POST", "imports", {"file": File("a.har", har(ENTRY % b'"postData": %b' % body))})

    assert setting("values") in answer.json()["detail"]


@pytest.mark.parametrize("form", [b'{"steps": %b}', b"steps: %b"])
def test_a_recipe_is_refused(form):
    with pytest.raises(Refusal, match=setting("values")):
        parse_recipe((form % listed()).decode())


def test_json_is_counted_outside_its_strings_wherever_a_piece_ends(monkeypatch):
    chance = random.Random(1)
    for size in range(1, 40):
        texts = ["".join(chance.choices('\\",[{a', k=chance.randrange(9))) for _ in range(20)]
        monkeypatch.setattr(counting, "MIB", size)
        monkeypatch.setenv(setting("values"), "20")
        counting.check_json(json.dumps(texts).encode(), "It")
        with pytest.raises(LimitExceeded):
            counting.check_json(json.dumps([*texts, 0]).encode(), "It")


def test_protobuf_is_counted_outside_its_strings(api, monkeypatch):
    monkeypatch.setenv(setting("values"), "30")
    span = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "name": "\x12\x00" * 500, "start_time_unix_nano": 1, "kind": 2}

    def status(count):
        request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [span] * count}]}])
        return api().generic("POST", "/v1/traces", request.SerializeToString(), "application/x-protobuf").status_code

    assert (status(3), status(4)) == (200, 413)
