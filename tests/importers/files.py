"""Small files of each format, built in code."""

import json

from faultcap.importers.reading import read_bytes

TRACE_ID = "5b8efff798038103d269b633813fc60c"


def encoded(document):
    if isinstance(document, bytes):
        return document
    return (document if isinstance(document, str) else json.dumps(document, indent=1)).encode()


def read(document):
    return read_bytes(encoded(document), "sample")


def pairs(headers):
    return [{"name": name, "value": value} for name, value in headers.items()]


def entry(method="GET", path="/", status=200, *, headers=None, request=None, content=None, second=0, **more):
    return {
        "startedDateTime": f"2025-03-01T10:00:{second:02}.000Z",
        "time": 12.5,
        "request": {"method": method, "url": f"http://shop.test{path}", "headers": pairs(headers or {})}
        | (request or {}),
        "response": {"status": status, "headers": [], "content": content or {"size": 2, "text": "{}"}},
        **more,
    }


def har(*entries, creator="browser"):
    return {"log": {"version": "1.2", "creator": {"name": creator, "version": "1"}, "entries": list(entries)}}


def span(span_id="00000000000000a1", **more):
    return {"traceId": TRACE_ID, "spanId": span_id, "name": "charge", **more}


def otlp(*spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "billing"}}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def junit(cases):
    return f'<?xml version="1.0"?>\n<testsuites>\n<testsuite name="cart">\n{cases}\n</testsuite>\n</testsuites>\n'


def event(value="boom", function="charge", **more):
    frames = [{"function": function, "module": "shop.pay", "lineno": 7, "in_app": True}]
    return {"exception": {"values": [{"type": "ValueError", "value": value, "stacktrace": {"frames": frames}}]}, **more}


def envelope(*events, **header):
    lines = [header] + [line for each in events for line in ({"type": "event"}, each)]
    return "\n".join(map(json.dumps, lines)).encode()
