import base64
import gzip
import json
import zlib

import pytest
from django.test import Client
from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource

from faultcap.importers.reading import read_bytes
from faultcap.importers.telemetry import sentry, traces
from investigations.anomalies.models import Anomaly, Occurrence
from tests.importers.files import envelope, event, otlp, span


def attributes(values):
    return [{"key": key, "value": {"stringValue": str(value)}} for key, value in values.items()]


def failed(number, name="GET", parent=None, raised=None, trace=1, **more):
    events = [{"name": "exception", "attributes": attributes({"exception.type": raised, "exception.message": "no"})}]
    ids = {"traceId": f"{trace:032x}", "parentSpanId": parent and f"{parent:016x}"}
    return span(f"{number:016x}", name=name, status={"code": 2}, events=events if raised else [], **ids, **more)


def call(number, status, host, **more):
    given = {"error.type": status, "http.response.status_code": status, "server.address": host}
    return failed(number, kind=3, attributes=attributes(given), **more)


def counts(client):
    return {row["title"]: row["count"] for row in client.get("anomalies").json()["results"]}


def test_calls_group_by_status_and_host_and_a_parent_keeps_its_own_exception(api):
    client, older = api(), {"http.status_code": 404, "http.url": "https://user@Stock.test:8443/items/9"}
    spans = [call(1, 404, "stock.test", parent=3), call(2, 503, "rates.test"), call(5, 404, "rates.test")]
    spans += [failed(3, "checkout", parent=4, raised="KeyError"), failed(4, "POST /pay", raised="KeyError")]
    spans += [failed(6, attributes=attributes(older)), failed(7, attributes=attributes({"error.type": "timeout"}))]
    spans += [failed(n, "POST /", kind=2, attributes=attributes({"server.address": f"web{n}"})) for n in (8, 9)]

    client.post("/v1/traces", otlp(*spans))

    assert counts(client) == {
        "GET failed in billing: status 404 from stock.test": 2,
        "GET failed in billing: status 503 from rates.test": 1,
        "GET failed in billing: status 404 from rates.test": 1,
        "GET failed in billing: timeout": 1,
        "checkout failed in billing: KeyError: no": 1,
        "POST / failed in billing": 2,
    }


def test_an_anomaly_of_format_1_goes_on_only_if_it_held_one_failure(api, project, monkeypatch):
    client = api()

    def send(trace, *transactions):
        spans = [call(1, 404, "a.test", name="one", trace=trace), call(2, 404, "a.test", name="two", trace=trace)]
        client.post("/v1/traces", otlp(*spans, call(3, 503, "a.test", name="two", trace=trace)))
        for group, name in transactions:
            sent = envelope(event(transaction=name, fingerprint=[group, "{{ transaction }}"]))
            assert (
                client.post(
                    f"/api/{project.number}/envelope/?sentry_key={client.token}", sent, content_type="text/plain"
                ).status_code
                == 200
            )

    def as_released(read):
        def released(*given):
            failure = read(*given)
            payload = {name: value for name, value in failure.payload.items() if name != "circumstances"}
            return replace(failure, fingerprint=failure.former_fingerprint, former_fingerprint=[], payload=payload)

        return released

    events = [("right", "/pay"), ("mixed", "/pay"), ("mixed", "/cart")]
    with monkeypatch.context() as patch:
        for module in (traces, sentry):
            patch.setattr(module, "failure_of", as_released(module.failure_of))
        send(1, *events)
    before = dict(Anomaly.objects.values_list("id", "count"))
    assert sorted(before.values()) == [1, 1, 2, 2]

    send(2, ("right", "/other"), *events)

    after = dict(Anomaly.objects.values_list("id", "count"))
    assert [after.pop(id) for id in before] == [2, 2, 2, 2]
    assert list(after.values()) == [1] * 5


def test_the_log_exporter_reports_exceptions_and_nothing_else(api, site_url):
    headers = {"Authorization": f"Bearer {api('reporter').token}"}
    provider = LoggerProvider(Resource({"service.name": "billing"}), shutdown_on_exit=False)
    exporter = OTLPLogExporter(f"{site_url}/v1/logs", headers=headers, timeout=120)
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    logger = provider.get_logger("test")
    logger.emit(body="Started")
    for order in (17, 18):
        stack = f'Traceback:\n  File "shop.py", line 3, in total\n    x\nValueError: order {order}'
        raised = {"type": "ValueError", "message": f"order {order}", "stacktrace": stack}
        logger.emit(body="For ann@example.test", attributes={f"exception.{k}": v for k, v in raised.items()})
    provider.shutdown()

    client = api()
    [anomaly] = client.get("anomalies").json()["results"]
    assert (anomaly["title"], anomaly["count"]) == ("Logged in billing: ValueError: order 17", 2)
    shown = client.get(f"anomalies/{anomaly['id']}").text
    assert ("total in shop.py" in shown, "For " in shown, "ann@example.test" in shown) == (True, True, False)


def test_a_log_record_counts_once_however_it_is_sent_again(api):
    record = {"timeUnixNano": "1700000000000000000", "attributes": attributes({"exception.type": "KeyError"})}
    client, logs = api(), {"resourceLogs": [{"scopeLogs": [{"logRecords": [record, {"timeUnixNano": "soon"}]}]}]}

    answers = [client.post("/v1/logs", logs).json()["partialSuccess"]["rejectedLogRecords"] for _ in range(2)]

    assert (answers, counts(client)) == (["1", "1"], {"KeyError": 1})
    [failure] = read_bytes(json.dumps(logs).encode(), "logs.json").failures
    assert failure.title == "KeyError"


def test_every_fingerprint_variable_is_filled_in():
    own = {"function": "pay", "module": "shop", "package": "/lib/shop.so", "abs_path": "/s/a.py", "filename": "a.py"}
    raised = {"type": "KeyError", "value": "k", "stacktrace": {"frames": [own | {"in_app": True}, {"function": "x"}]}}
    sent = {"exception": [raised], "transaction": "/pay", "logger": "web", "tags": [["eu", 1]], "environment": "live"}
    wanted = {"transaction": "/pay", "logger": "web", "level": "error", "message": "k", "path": "/s/a.py"}
    wanted |= {"error.type": "KeyError", "type": "KeyError", "error.value": "k", "stack.filename": "a.py"}
    wanted |= {"stack.function": "pay", "function": "pay", "stack.module": "shop", "stack.package": "shop.so"}
    wanted |= {"tags.eu": "1", "tags.environment": "live", "tags.us": "no tags.us", "unknown": "{{ unknown }}"}

    assert sentry.fingerprint_of(sent | {"fingerprint": [f"{{{{ {name} }}}}" for name in wanted]}) == [*wanted.values()]
    assert sentry.fingerprint_of({"fingerprint": ["{{transaction}}"], "tags": 3}) == ["no transaction"]


@pytest.mark.parametrize("encoding", ["", "gzip"])
def test_an_attachment_does_not_count_against_its_event(api, project, monkeypatch, encoding):
    monkeypatch.setenv("FAULTCAP_LIMIT_REPORT_BYTES", "2000")
    monkeypatch.setenv("FAULTCAP_LIMIT_ENVELOPE_BYTES", "20000")
    url = f"/api/{project.number}/envelope/?sentry_key={api().token}"

    def send(size, message):
        attached = b'{"length":%d,"type":"attachment"}\n%b' % (size, b"\n" * size)
        data = b'{}\n%b\n{"type":"event"}\n{"message":"%b"}' % (attached, message)
        data = gzip.compress(data) if encoding else data
        return Client().post(url, data, "text/plain", headers={"Content-Encoding": encoding}).status_code

    assert [send(10_000, b"kept"), send(10_000, b"x" * 3000), send(30_000, b"too much")] == [200, 413, 413]
    assert Occurrence.objects.count() == 1


def test_the_store_route_and_rest_take_compressed_reports(api, project):
    client, bare = api(), json.dumps(event()).encode()

    def send(url, data, encoding=""):
        return client.post(url, data, content_type="application/json", HTTP_CONTENT_ENCODING=encoding)

    store = f"/api/{project.number}/store/?sentry_key={client.token}"
    bodies = [(bare,), (gzip.compress(bare), "gzip"), (base64.b64encode(zlib.compress(bare)),), (b"[]",), (b"",)]
    assert [send(store, *body).status_code for body in bodies] == [200, 200, 200, 400, 400]
    assert send(store.partition("?")[0], bare).status_code == 401
    report = gzip.compress(b'{"title": "Stored twice", "source": "ci"}')
    assert send("anomalies", report, "gzip").status_code == 201
    assert "Content-Encoding: gzip" in send("anomalies", report).json()["detail"]
    assert send("anomalies", report[:-9], "gzip").json()["error"] == "invalid_encoding"
    assert sorted(counts(client).values()) == [1, 3]
