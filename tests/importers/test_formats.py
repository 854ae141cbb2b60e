import base64
import gzip
import json

import pytest

from faultcap.errors import InvalidFile, LimitExceeded
from tests.importers.files import TRACE_ID, envelope, event, junit, otlp, read, span

CASSETTE = """\
interactions:
- request: {method: get, uri: "http://shop.test/a", body: null, headers: {Accept: ["*/*"]}}
  response:
    status: {code: 500}
    headers: [!!python/tuple [Content-Encoding, [gzip]]]
    body: {string: BODY}
"""
KEPLOY = """\
version: api.keploy.io/v1beta1
kind: Http
name: test-1
spec:
  req:
    {method: POST, url: /a, header: {X-N: 007}, body: no, timestamp: 2024-05-24T15:54:01.743928985+05:30}
  resp: {status_code: 502, body: "", timestamp: 2024-05-24T15:54:01.843928985+05:30}
curl: curl --user kept-out
---
version: api.keploy.io/v1beta1
kind: Mongo
spec: {}
"""
JAEGER = {
    "traceID": "1f",
    "processes": {"p1": {"serviceName": "billing"}},
    "spans": [
        {"traceID": "1f", "spanID": "a", "processID": "p1", "tags": [{"key": "error", "value": "true"}]},
        {
            "traceID": "1f",
            "spanID": "b",
            "startTime": 1485467191639875,
            "references": [{"refType": "CHILD_OF", "spanID": "a"}],
            "tags": [{"key": "otel.status_code", "value": "ERROR"}],
        },
    ],
}
ALERT = {"name": "XSS", "riskcode": "3", "confidence": "2", "desc": "<p>Bad &amp; worse</p>", "instances": [{}]}


def test_hex_ids_keep_their_length_and_are_lowered():
    [trace] = read(otlp(span("EEE19B7EC3C1B174", traceId=TRACE_ID.upper(), parentSpanId=""))).traces

    assert (trace.trace_id, trace.spans[0].span_id, trace.spans[0].parent_id) == (TRACE_ID, "eee19b7ec3c1b174", None)


def test_tempos_batches_have_base64_ids_and_named_enums():
    ids = {"traceId": base64.b64encode(bytes.fromhex(TRACE_ID)).decode(), "spanId": "AAAAAAAAAAE="}
    given = ids | {"kind": "SPAN_KIND_SERVER", "status": {"code": "STATUS_CODE_ERROR"}}

    [trace] = read({"batches": [{"instrumentationLibrarySpans": [{"spans": [given]}]}]}).traces

    [one] = trace.spans
    assert (trace.trace_id, one.span_id, one.kind, one.error) == (TRACE_ID, "0000000000000001", "server", True)


@pytest.mark.parametrize("written", [str, int])
def test_nanoseconds_never_pass_through_a_float(written):
    [trace] = read(otlp(span(events=[{"timeUnixNano": written(1712345678901234567)}]))).traces

    assert trace.spans[0].events[0].at_ns == 1712345678901234567


def test_a_trace_may_be_spread_over_lines_or_a_root_array():
    parts = [otlp(span()), otlp(span("00000000000000a2"))]

    assert read(parts).counts == {"spans": 2, "traces": 1, "error_spans": 0}
    assert read("\n".join([*map(json.dumps, parts), '{"cut'])).counts == read(parts).counts | {"broken": 1}


@pytest.mark.parametrize("document", [JAEGER, {"data": JAEGER}, {"data": [JAEGER]}])
def test_only_the_deepest_error_of_a_jaeger_trace_is_a_failure(document):
    imported = read(document)

    parent, child = imported.traces[0].spans
    assert (parent.service, child.parent_id, child.start_ns) == ("billing", parent.span_id, 1485467191639875000)
    assert (imported.counts["error_spans"], [each.event_id for each in imported.failures]) == (
        2,
        [f"{31:032x}-{11:016x}"],
    )


def test_junit_counts_elements_under_either_root():
    case = '<testcase name="pay"><failure message="wrong total"/></testcase>'

    for document in (f'<testsuite tests="0">{case}</testsuite>', junit(f"<testsuite>{case}</testsuite>")):
        imported = read(document)
        assert (imported.counts["testcases"], imported.counts["failures"]) == (1, 1)
        assert imported.failures[0].title == "pay failed: wrong total"


def test_a_flaky_test_passed_and_keeps_its_failed_attempts():
    imported = read(
        junit('<testcase name="a"><flakyFailure><stackTrace>at Cart</stackTrace></flakyFailure></testcase>')
    )

    [case] = imported.cases
    assert (case.result, case.flaky, case.detail, imported.counts["failures"]) == ("passed", True, "at Cart", 0)


def test_a_failure_outside_a_case_or_only_in_its_status_is_not_lost():
    imported = read(junit('<error message="set-up"/><testcase name="a" status="FAILED"/>'))

    assert [case.result for case in imported.cases] == ["error", "failed"]


@pytest.mark.parametrize(
    ("written", "seconds"), [("1,323.333", 1323.333), ("0,03", 0.03), ("2.5", 2.5), ("1,323", None), ("NaN", None)]
)
def test_a_time_follows_its_locale_or_is_unknown(written, seconds):
    assert read(junit(f'<testcase name="a" time="{written}"/>')).cases[0].seconds == seconds


def test_illegal_characters_in_xml_are_replaced_and_the_failure_kept():
    imported = read(junit('<testcase name="a"><failure>got \x12 and &#27;</failure></testcase>'))

    assert (imported.counts["failures"], imported.cases[0].detail) == (1, "got \ufffd and \ufffd")
    assert imported.warnings == ["Characters that XML does not allow were replaced: 2."]


@pytest.mark.parametrize(("verdict", "failed"), [(True, 1), (False, 0), ({"ok": True}, 0), ({"ok": False}, 1)])
def test_a_bare_true_means_that_a_k6_threshold_was_crossed(verdict, failed):
    nested = {"groups": {"g": {"name": "g", "checks": [{"name": "is 200", "passes": 3, "fails": 1}]}}}

    imported = read({"metrics": {"took": {"thresholds": {"p(95)<9": verdict}}}, "root_group": nested})

    assert (imported.counts["failed_thresholds"], imported.counts["failed_checks"]) == (failed, 1)


def test_zaps_site_is_one_or_many_and_may_have_no_alerts():
    site = {"@name": "http://shop.test", "alerts": [ALERT, ALERT | {"riskcode": "0"}, ALERT | {"confidence": "0"}]}

    for sites in (site, [site, {"@name": "http://quiet.test"}]):
        imported = read({"@version": "2.7", "site": sites})
        assert (imported.counts["alerts"], [each.payload["detail"] for each in imported.failures]) == (
            3,
            ["Bad & worse"],
        )


def test_every_item_of_an_envelope_is_walked_by_its_length():
    attachment = b'{}\n{"type":"attachment","length":8}\n\xff\r\n{"a":\n'
    pretty = json.dumps(event("first"), indent=1).encode()
    data = attachment + b'{"type":"event","length":%d}\n%s' % (len(pretty), pretty) + envelope(event("second"))[2:]

    assert [failure.title for failure in read(data).failures] == ["ValueError: first", "ValueError: second"]
    with pytest.raises(InvalidFile, match="not as long as its header says"):
        read(data.replace(b"\n", b"\r\n"))


def test_sentry_events_group_by_type_place_and_wording_but_not_by_ids():
    def group(*args, **more):
        return read(event(*args, **more)).failures[0].fingerprint

    assert group("order 17 of ann@example.test") == group("order 9 of bob@example.test")
    assert len({str(each) for each in (group("a"), group("b"), group("a", "refund"))}) == 3
    assert group("a", fingerprint=["{{ default }}", "eu"]) == [*group("a"), "eu"]


def test_harmless_yaml_tags_are_data_and_any_other_is_refused_by_name():
    zipped = f"!!binary {base64.b64encode(gzip.compress(b'oops')).decode()}"

    for body in (zipped, "!!python/unicode oops"):
        [exchange] = read(CASSETTE.replace("BODY", body)).recording.exchanges
        assert (exchange.request.method, exchange.response.body.text) == ("GET", "oops")
    with pytest.raises(InvalidFile, match=r"line 6: The YAML tag !!python/name:builtins\.len would build"):
        read(CASSETTE.replace("BODY", "!!python/name:builtins.len ''"))


def test_a_schemathesis_cassette_reports_its_failed_checks():
    request = {"method": "GET", "uri": "http://shop.test/a"}
    checked = {
        "request": request,
        "response": {"status": {"code": "200"}, "elapsed": "0.25", "body": {"base64_string": "aG\nk="}},
        "checks": [{"name": "response_schema", "status": "FAILURE"}],
    }

    imported = read({"http_interactions": [checked, {"request": request, "response": None}]})

    answered, unanswered = imported.recording.exchanges
    assert (answered.duration_ms, answered.response.body.text, unanswered.response) == (250, "hi", None)
    assert [failure.title for failure in imported.failures] == ["GET /a answered 200 and failed response_schema"]
    assert read("seed: 1\nhttp_interactions:").counts == {"interactions": 0}


def test_keploy_keeps_text_as_written_and_counts_what_is_not_http():
    imported = read(KEPLOY)

    [exchange] = imported.recording.exchanges
    assert (exchange.request.headers, exchange.request.body.text, exchange.duration_ms) == ({"x-n": ["007"]}, "no", 100)
    assert (imported.counts["interactions"], len(imported.failures), len(imported.warnings)) == (2, 1, 1)
    assert "kept-out" not in str(imported)


def test_yaml_aliases_cannot_multiply_without_end():
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))

    with pytest.raises(LimitExceeded, match="YAML_NODES"):
        read(laughs + "interactions: []")
