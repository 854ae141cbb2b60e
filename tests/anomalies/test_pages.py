import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from selectolax.lexbor import LexborHTMLParser

from faultcap.importers.types import Failure
from investigations.anomalies import states, triage
from investigations.anomalies.models import Anomaly
from investigations.intake import reporting
from tests.importers.files import TRACE_ID, encoded, entry, event, har, otlp, span
from tests.support.store import signed_in

MARKUP = "<script>alert(1)</script><b hx-post=/x>"


def page(client, path, status=200):
    answer = client.get(path if path.startswith("/") else f"/p/shop/{path}")
    assert answer.status_code == status
    return LexborHTMLParser(answer.content.decode()).css_first("main")


def upload(client, document):
    return client.post("/p/shop/imports", {"file": SimpleUploadedFile("f", encoded(document))})


def report(actor, title):
    return reporting.report(Failure(title=title, fingerprint=[title]), "ci", actor=actor).anomaly


def test_an_empty_inbox_offers_the_import_form_which_explains_a_refusal(analyst):
    client = signed_in(analyst)
    assert page(client, "anomalies").css("input[type=file]")

    refused = upload(client, "hello")

    assert (refused.status_code, b"not in a format" in refused.content) == (400, True)


def test_the_inbox_puts_what_waits_first_and_hides_what_is_closed(analyst):
    ids = {title: report(analyst, title) for title in ("rare", "back", "done", "taken")}
    triage.resolve(ids["back"], actor=analyst)
    triage.resolve(ids["done"], actor=analyst)
    report(analyst, "back")
    report(analyst, "taken")
    states.set_status(Anomaly.objects.get(pk=ids["taken"]), "investigating", actor=analyst)
    client = signed_in(analyst)

    assert [link.text() for link in page(client, "anomalies").css("td.main a")] == ["back", "rare", "taken"]
    assert [link.text() for link in page(client, "anomalies?status=all&q=done").css("td.main a")] == ["done"]


def test_dismissing_on_the_page_asks_why_and_can_be_undone(analyst):
    client, path = signed_in(analyst), f"/p/shop/anomalies/{report(analyst, 'noise')}"

    assert client.post(f"{path}/dismiss", {"reason": ""}).status_code == 400
    client.post(f"{path}/dismiss", {"reason": "A load test"})
    assert "A load test" in page(client, path).text()
    client.post(f"{path}/reopen")
    assert "Admit to investigation" in page(client, path).text()


@pytest.mark.parametrize(
    ("document", "coverage"),
    [
        (har(entry(), entry(path="/x", status=500, content={"text": MARKUP}, second=1)), "2 of 2 requests captured"),
        (event(MARKUP, MARKUP), "contextual evidence"),
        (otlp(span(name=MARKUP, status={"code": 2})), "contextual evidence"),
    ],
    ids=["har", "sentry", "otlp"],
)
def test_an_upload_leads_to_its_anomaly_where_recorded_markup_is_text(admin, document, coverage):
    client = signed_in(admin)
    imported = page(client, upload(client, document)["Location"])
    path = imported.css_first("a.primary").attributes["href"]

    shown = page(client, path)

    assert coverage in shown.text()
    assert MARKUP in shown.text()
    others = [f"{path}?tab=requests", f"{path}?tab=occurrences&occurrence=oldest", "anomalies", "imports"]
    for each in (imported, shown, *(page(client, other) for other in others)):
        assert not each.css("script, [hx-post]")
    page(client, f"{path}?occurrence=nonsense", 404)


def test_a_trace_nests_its_spans_and_shows_when_it_was_revoked(approver):
    client = signed_in(approver)
    child = span("00000000000000b2", name="child", parentSpanId="00000000000000a1", startTimeUnixNano="1")
    upload(client, otlp(child, span(name="root", parentSpanId="00000000000000ff", startTimeUnixNano="9")))

    shown = page(client, f"traces/{TRACE_ID}")
    assert [summary.text() for summary in shown.css("td summary")] == ["root", "· child"]
    assert "sampled out" in shown.text()

    client.post(f"/p/shop/traces/{TRACE_ID}/revoke")
    page(client, f"traces/{TRACE_ID}", 410)
