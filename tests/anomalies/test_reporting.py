from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from capsules import vault, webhooks
from capsules.sanitizing.rules import add_rule
from faultcap.importers.types import Failure
from faultcap.privacy.policy import Rule
from faultcap.spec.recipe import Recipe
from investigations.anomalies import finding, searching
from investigations.anomalies.models import Anomaly, Occurrence
from investigations.intake import reporting
from projects.actors.members import restrict_to


def report(client, title="Checkout answered 500", **more):
    answer = client.post("anomalies", {"title": title, "source": "ci", **more})
    assert answer.status_code == 201, answer.content
    return answer.json()["id"]


def titles(client, query=""):
    return [row["title"] for row in client.get(f"anomalies?{query}").json()["results"]]


def test_a_report_is_sanitized_and_read_back(api):
    client = api()
    payload = {"password": "hunter2-hunter2", "customer": {"email": "ann@example.test"}, "total": 12}
    made = report(client, "hunter2-hunter2 failed for ann@example.test", payload=payload)

    answer = client.get(f"anomalies/{made}")

    shown = answer.json()
    assert (shown["status"], shown["count"], shown["source"], shown["payload"]["total"]) == ("untriaged", 1, "ci", 12)
    assert shown["payload"]["customer"]["email"] in shown["title"]
    assert shown["privacy_policy"]
    assert b"hunter2" not in answer.content
    assert b"ann@example.test" not in answer.content


def test_grouping_keeps_every_report_and_never_merges_distinct_ones(api):
    client = api()
    common = {report(client, f"Timeout {n}", fingerprint="timeout", payload={"n": n}) for n in range(3)}
    others = {
        report(client, "Order 1 lost"),
        report(client, "Order 2 lost"),
        report(client, "Order 1 lost", source="qa"),
    }

    assert (len(common), len(others)) == (1, 3)
    kept = client.get(f"anomalies/{common.pop()}/occurrences").json()["results"]
    assert [each["payload"] for each in kept] == [{"n": 2}, {"n": 1}, {"n": 0}]


def test_reports_that_arrive_together_make_one_anomaly_and_count_an_event_once(analyst):
    def send(number):
        try:
            reporting.report_events([Failure(title="x", fingerprint=["x"], event_id=str(number // 2))], actor=analyst)
        finally:
            connections.close_all()

    send(0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(12)))

    assert (Anomaly.objects.get().count, Occurrence.objects.count()) == (6, 6)


def test_a_flood_does_not_hide_a_rare_failure_from_search(api, monkeypatch):
    monkeypatch.setattr(searching, "MOST_MATCHES", 3)
    client = api()
    report(client, "Payment stored twice", payload={"order": "zq7781"})
    for _ in range(5):
        report(client, "Payment timed out")

    assert titles(client, "q=payment") == ["Payment timed out", "Payment stored twice"]
    assert titles(client, "q=TWICE+payment") == ["Payment stored twice"]
    assert titles(client, "q=refund") == []


def test_search_finds_an_anomaly_by_a_value_in_any_occurrence(api):
    client = api()
    for order in ("zq7781", "zq7782"):
        report(client, payload={"tags": {"order": order}})

    assert titles(client, "q=zq7782") == ["Checkout answered 500"]


def test_a_resolved_anomaly_that_returns_is_regressed_and_announced(api, monkeypatch):
    events = []
    monkeypatch.setattr(webhooks, "emit", lambda event, row: events.append(event))
    client = api()
    made = report(client)
    assert client.post(f"anomalies/{made}/resolve").json()["status"] == "resolved"
    assert titles(client, "status=unresolved") == []

    report(client)
    report(client)

    assert titles(client, "status=regressed") == ["Checkout answered 500"]
    assert events == ["anomaly.created", "anomaly.regressed"]


def test_dismissing_needs_a_reason_and_can_be_undone(api):
    client = api()
    made = report(client)
    assert client.post(f"anomalies/{made}/dismiss", {"reason": " "}).status_code == 400
    assert client.post(f"anomalies/{made}/reopen").status_code == 409

    client.post(f"anomalies/{made}/dismiss", {"reason": "A load test"})
    report(client)

    shown = client.get(f"anomalies/{made}").json()
    assert (shown["status"], shown["reason"], shown["count"]) == ("dismissed", "A load test", 2)
    assert client.post(f"anomalies/{made}/reopen").json()["status"] == "untriaged"


def test_a_reporter_reads_only_the_status_of_its_own(api):
    mine, other = api("reporter"), api("reporter")
    made = report(mine, payload={"a": 1})

    shown = mine.get(f"anomalies/{made}").json()

    assert shown["status"] == "untriaged"
    assert not shown.keys() & {"title", "payload", "occurrences"}
    assert other.get(f"anomalies/{made}").status_code == 404
    assert mine.get("anomalies").status_code == 403
    assert api("viewer").post("anomalies", {"title": "x", "source": "y"}).status_code == 403


def test_a_retried_report_counts_once(api):
    client = api("reporter")
    body = {"title": "x", "source": "y"}
    first, second = (client.post("anomalies", body, HTTP_IDEMPOTENCY_KEY="k").json() for _ in range(2))

    assert first == second
    assert Anomaly.objects.get().count == 1


def test_a_restricted_finding_joins_no_open_anomaly_and_keeps_its_recipe(member):
    inside, outside = member(), member()
    recipe = Recipe(format=1, title="ann@example.test", steps=[])
    found = {"fingerprint": ["f"], "payload": {}, "recipe": recipe, "actor": inside}
    open_one = reporting.report_found("t", "explore", **found)
    restricted = reporting.report_found("t", "explore", scope=restrict_to(inside), **found)

    assert list(finding.anomalies(actor=outside)) == [open_one]
    assert finding.details_of(finding.most_complete(restricted)).reproducer.recipe == recipe


def test_the_title_goes_with_its_occurrence_and_the_anomaly_with_its_last(api, project):
    client = api()
    made = report(client, "First wording", fingerprint=["f"])
    report(client, "Second wording", fingerprint=["f"])
    first, second = Occurrence.objects.order_by("created_at")
    assert titles(client, "q=first") == ["First wording"]

    vault.destroy(project, [first.content])
    assert (titles(client, "q=first"), titles(client, "q=second")) == ([], ["Second wording"])
    assert client.get(f"anomalies/{made}").json()["count"] == 1

    vault.destroy(project, [second.content])
    assert titles(client) == []
    assert client.get(f"anomalies/{made}").status_code == 410
    assert report(client, fingerprint=["f"]) != made


def test_erasing_a_person_takes_their_reports_and_turns_later_ones_away(api, command):
    client = api()
    made = report(client, "Failed for ann@example.test", fingerprint=["f"])
    report(client, "Failed for another", fingerprint=["f"])
    declared = report(client, "About her", subjects=["ann@example.test"])
    assert len(titles(client)) == 2

    assert command("erase", "--project", "shop", "--subject", "ann@example.test", "--yes").code == 0

    assert titles(client) == ["Failed for another"]
    assert client.get(f"anomalies/{declared}").status_code == 410
    again = client.post("anomalies", {"title": "x", "source": "ci", "payload": {"to": "Ann@example.test"}})
    assert (again.status_code, again.json()["error"]) == (409, "subject_suppressed")
    assert client.get(f"anomalies/{made}").json()["count"] == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"title": ""},
        {"title": "a\0b"},
        {"fingerprint": {"a": 1}},
        {"recording": {"exchanges": [{}]}},
        {"recording": {"exchanges": [{"request": {"method": "GET", "url": "http://[", "body": {}}}]}},
        {
            "recording": {
                "exchanges": [{"request": {"method": "PUT", "url": "/", "body": {"text": "a", "base64": True}}}]
            }
        },
    ],
)
def test_a_malformed_report_is_refused_by_field(api, wrong):
    answer = api().post("anomalies", {"title": "x", "source": "y"} | wrong)

    assert answer.status_code == 400
    assert answer.json()["detail"].startswith(next(iter(wrong)))


def test_lists_make_a_fixed_number_of_queries(api):
    client = api()

    def queries():
        with CaptureQueriesContext(connection) as main, CaptureQueriesContext(connections["keys"]) as keys:
            assert client.get("anomalies?q=failure").json()["results"]
            assert client.get(f"anomalies/{made}/occurrences").json()["results"]
        return len(main), len(keys)

    made = report(client, "failure")
    few = queries()
    for number in range(6):
        report(client, f"failure {number}")
        report(client, "failure")

    assert queries() == few


def test_the_projects_newest_rules_apply_from_the_payloads_root(api, admin):
    client = api()
    add_rule(Rule(field="voucher", treat="secret"), actor=admin)
    policy = add_rule(Rule(path="$.cart.note", treat="secret"), actor=admin)

    made = report(client, payload={"voucher": "spring-sale", "cart": {"note": "ring twice", "size": "large"}})

    answer = client.get(f"anomalies/{made}")
    assert (answer.json()["privacy_policy"], answer.json()["payload"]["cart"]["size"]) == (policy.label, "large")
    assert b"spring-sale" not in answer.content
    assert b"ring twice" not in answer.content
