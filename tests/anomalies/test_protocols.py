import gzip
import json
import zlib
from urllib.parse import urlsplit

import brotli
import pytest
import sentry_sdk
from django.test import Client
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from investigations.anomalies.models import Anomaly, Occurrence
from tests.importers.files import TRACE_ID, envelope, event, otlp, span
from tests.support.store import ProjectClient, signed_in

ENCODERS = {"": bytes, "gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress}


def send_envelope(project, data, key=None, **headers):
    auth = {"X-Sentry-Auth": f"Sentry sentry_version=7, sentry_key={key}"} if key else {}
    return Client().post(f"/api/{project.number}/envelope/", data, content_type="text/plain", headers=auth | headers)


def test_the_sentry_sdk_reports_through_a_dsn(api, project, site_url):
    dsn = site_url.replace("://", f"://{api('reporter').token}@") + f"/{project.number}"
    scope = sentry_sdk.Scope()
    scope.set_client(sentry_sdk.Client(dsn=dsn, default_integrations=False))
    scope.set_user({"email": "ann@example.test"})
    for order in (17, 18):
        try:
            raise ValueError(f"order {order} has no total")
        except ValueError as error:
            sdk_event, hint = sentry_sdk.utils.event_from_exception(error, scope.client.options)
            scope.client.capture_event(sdk_event, hint, scope)
    scope.client.close(timeout=120)

    client = api()
    [anomaly] = client.get("anomalies").json()["results"]
    assert (anomaly["title"], anomaly["source"], anomaly["count"]) == ("ValueError: order 17 has no total", "sentry", 2)
    assert client.get(f"anomalies/{anomaly['id']}").json()["payload"]["user"]["email"] not in ("", "ann@example.test")


def test_an_envelope_is_taken_in_every_encoding_and_a_resent_event_counts_once(api, project):
    key = api("reporter").token
    for number, (name, encode) in enumerate(ENCODERS.items()):
        data = encode(envelope(event(), event_id=f"{number + 1:032x}"))
        for _ in range(2):
            assert send_envelope(project, data, key, **{"Content-Encoding": name}).json() == {
                "id": f"{number + 1:032x}"
            }

    assert Anomaly.objects.get().count == Occurrence.objects.count() == 4


def test_the_key_may_come_in_any_place_but_must_agree(api, project, other_project):
    key, other = api("reporter").token, api("reporter").token
    in_header = envelope(event(), dsn=f"http://{key}@host/{project.number}")
    in_query = Client().post(f"/api/{project.number}/envelope/?sentry_key={key}", envelope(event()), "text/plain")

    assert (in_query.status_code, in_query["Access-Control-Allow-Origin"]) == (200, "*")
    assert send_envelope(project, in_header).status_code == 200
    assert send_envelope(project, in_header, other).status_code == 401
    assert send_envelope(project, envelope(event())).status_code == 401
    assert send_envelope(other_project, in_header).status_code == 404
    assert send_envelope(project, envelope(event()), api("viewer").token).status_code == 403
    assert Occurrence.objects.count() == 2


@pytest.mark.parametrize(
    ("data", "encoding", "status"),
    [
        (b"nonsense", "", 400),
        (b'{}\n{"type":"event","length":99}\n{}', "", 400),
        (b'{}\n{"type":"event"}\n[1]', "", 400),
        (b"{}", "gzip", 400),
        (gzip.compress(b" " * 5000), "gzip", 413),
        (brotli.compress(b" " * 5000), "br", 413),
        (b'{}\n{"type":"event"}\n' + b'{"a":' * 101 + b"1" + b"}" * 101, "", 413),
    ],
    ids=["no header", "cut short", "no object", "not gzip", "gzip bomb", "br bomb", "deep"],
)
def test_a_bad_envelope_is_never_acknowledged(api, project, monkeypatch, data, encoding, status):
    monkeypatch.setenv("FAULTCAP_LIMIT_REPORT_BYTES", "2000")

    assert send_envelope(project, data, api().token, **{"Content-Encoding": encoding}).status_code == status
    assert not Occurrence.objects.exists()


def test_the_opentelemetry_exporter_leaves_a_trace_and_one_anomaly(api, site_url):
    headers = {"Authorization": f"Bearer {api('reporter').token}"}
    exporter = OTLPSpanExporter(f"{site_url}/v1/traces", headers=headers, compression=Compression.Gzip, timeout=120)
    provider = TracerProvider(resource=Resource({"service.name": "billing"}), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    with (
        pytest.raises(KeyError),
        tracer.start_as_current_span("POST /pay", attributes={"user.email": "ann@example.test", "n": 3}) as root,
        tracer.start_as_current_span("charge"),
    ):
        raise KeyError("card")
    provider.shutdown()

    client, trace_id = api(), f"{root.get_span_context().trace_id:032x}"
    [anomaly] = client.get(f"anomalies?q={trace_id}").json()["results"]
    assert anomaly["title"] == "charge failed in billing: KeyError: 'card'"
    assert client.get(f"anomalies/{anomaly['id']}").json()["traces"] == [{"reference": trace_id, "state": "live"}]
    outer, inner = client.get(f"traces/{trace_id}").json()["spans"]
    assert (inner["parent_id"], outer["attributes"]["n"]) == (outer["span_id"], 3)
    assert outer["attributes"]["user.email"] != "ann@example.test"


def test_otlp_answers_as_its_protocol_says(api):
    client = api()

    def export(data, content_type="application/json"):
        return client.post("/v1/traces", data, content_type=content_type)

    partly = export(json.dumps(otlp(span(), span("0" * 16))))
    assert (partly.status_code, partly.json()["partialSuccess"]["rejectedSpans"]) == (200, "1")
    assert len(client.get(f"traces/{TRACE_ID}").json()["spans"]) == 1
    assert (export("{}").json(), export("[").status_code) == ({}, 400)
    refused = export(b"\xff\xff", "application/x-protobuf")
    assert (refused.status_code, refused["Content-Type"]) == (400, "application/x-protobuf")
    assert Client().post("/v1/traces", "{}", content_type="application/json").status_code == 401


def test_the_public_dsn_can_only_report_and_can_be_replaced(api, project, admin, command, site_url, tmp_path):
    dsn = command("dsn", "--project", "shop").out.strip()
    key = urlsplit(dsn).username
    client = sentry_sdk.Client(dsn=dsn, default_integrations=False)
    client.capture_event({"message": "Sent twice"})
    client.close(timeout=60)
    assert Occurrence.objects.count() == 1
    assert all(key in signed_in(admin).get(f"/p/shop/{page}").text for page in ("imports", "tokens"))
    assert key in api("viewer").get("dsn").json()["dsn"]
    as_token = ProjectClient(admin, key)
    refused = [as_token.get("me"), as_token.post("anomalies"), as_token.post("imports"), as_token.post("/v1/traces")]
    assert [answer.status_code for answer in refused] == [401] * 4
    assert api("approver").post("dsn/replace").status_code == 403
    assert command("snapshot", "--out", tmp_path / "snapshot").code == 0

    keys = [key, urlsplit(api("admin").post("dsn/replace").json()["dsn"]).username]
    signed_in(admin).post("/p/shop/dsn/replace")
    keys.append(urlsplit(command("dsn", "--project", "shop", "--replace", "--json").json["dsn"]).username)

    assert [send_envelope(project, b"{}", each).status_code for each in keys] == [401, 401, 200]
    assert command("restore", tmp_path / "snapshot", "--yes").code == 0
    assert send_envelope(project, b"{}", key).status_code == 401


def test_a_stronger_token_that_was_used_as_a_dsn_is_marked(api, project, admin, command):
    used, browser = [api(role) for role in ("reporter", "viewer", "analyst")], signed_in(admin)
    assert "Replace analyst" not in browser.get("/p/shop/").text

    assert [send_envelope(project, b"{}", each.token).status_code for each in used * 2] == [200, 403, 200] * 2

    client = api("admin")
    marked = {row["role"] for row in client.get("tokens").json()["results"] if row["used_as_dsn_at"]}
    assert marked == {"viewer", "analyst"}
    assert len(client.get("ledger?action=token.used_as_dsn").json()["results"]) == 2
    assert all("Replace analyst" in browser.get(f"/p/shop/{page}").text for page in ("", "tokens"))
    printed = command("dsn", "--project", "shop", "--json")
    assert ("analyst token analyst" in printed.err, len(printed.json["exposed_tokens"])) == (True, 2)
    client.delete(f"tokens/{used[2].actor.id}")
    assert "Replace analyst" not in browser.get("/p/shop/").text
