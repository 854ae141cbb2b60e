from datetime import timedelta

import pytest

from capsules import vault
from faultcap import seam
from investigations.anomalies import searching
from investigations.anomalies.models import Anomaly, Occurrence
from tests.anomalies.test_imports import RECORDING, upload
from tests.lifecycle.support import erase

pytestmark = pytest.mark.both_databases


def report(client, title, source="ci", fingerprint=None, **payload):
    body = {"title": title, "source": source, "fingerprint": fingerprint, "payload": payload}
    return client.post("anomalies", body).json()["id"]


def listed(client, **query):
    found = client.get("anomalies", query).json()
    assert found["total"] == len(found["results"])
    return [(row["title"], row["count"]) for row in found["results"]]


def test_later_reports_follow_a_merge_and_go_back_when_it_is_undone(api):
    client = api()
    a, b, c = report(client, "one"), report(client, "two", "sentry", release="2.1"), report(client, "three")
    client.post(f"anomalies/{b}/dismiss", {"reason": "Noise"})
    client.post(f"anomalies/{c}/merge", {"ids": [b]})
    assert client.post(f"anomalies/{a}/merge", {"ids": [c]}).json()["merged"] == [c]
    client.post(f"anomalies/{a}/resolve")

    assert report(client, "two", "sentry") == a

    assert listed(client, status="regressed") == [("one", 4)]
    for query in ({"q": "two"}, {"q": b[:8]}, {"source": "Sentry"}, {"release": "2.1"}):
        assert listed(client, **query) == [("one", 4)]
    assert client.get(f"anomalies/{b}").json()["merged_into"] == c
    assert client.post(f"anomalies/{b}/merge", {"ids": [a]}).status_code == 409
    moved = client.post("anomalies/triage", {"action": "unmerge", "ids": [c, a]}).json()
    assert (moved["done"], moved["refused"][0]["error"]) == ([c], "wrong_status")
    assert listed(client, sort="count") == [("three", 3), ("one", 1)]
    back = client.post(f"anomalies/{b}/unmerge").json()
    assert (back["status"], back["reason"], back["count"]) == ("dismissed", "Noise", 2)
    assert not Occurrence.objects.exclude(grouped_as=None).exists()


def test_erasure_and_retention_reach_what_was_merged_and_an_edited_title(api, command, monkeypatch):
    client = api()
    kept = report(client, "kept")
    hers = report(client, "Hers alone", email="ann@example.test")
    shared = report(client, "Her words", fingerprint="x", email="ann@example.test")
    report(client, "His words", fingerprint="x")
    client.post(f"anomalies/{shared}/rename", {"title": "Her words, edited"})
    client.post(f"anomalies/{kept}/rename", {"title": "Typed for bob@example.test"})
    client.post(f"anomalies/{kept}/merge", {"ids": [hers, shared]})
    assert client.get(f"anomalies/{shared}").json()["title"] == "Her words, edited"
    [(title, count)] = listed(client, q="alone")
    assert (title.startswith("Typed for"), "bob@" in title, count) == (True, False, 4)

    assert command("erase", "--project", "shop", "--subject", "ann@example.test", "--yes").code == 0

    assert (listed(client), listed(client, q="alone"), listed(client, q="edited")) == ([(title, 2)], [], [])
    assert (client.get(f"anomalies/{hers}").status_code, Anomaly.objects.get(pk=hers).fingerprint) == (410, "")
    assert client.get(f"anomalies/{shared}").json()["title"] == "His words"

    later = seam.now() + timedelta(days=91)
    monkeypatch.setattr(seam, "now", lambda: later)
    for _ in range(2):  # An edited title stays for as long as its anomaly has a heading.
        assert command("retention").code == 0
    assert not Occurrence.objects.exists()
    assert set(Anomaly.objects.values_list("fingerprint", "count", "source")) == {("", 0, None)}
    assert not Anomaly.objects.filter(new_title__state="live").exists()


def test_search_finds_parts_of_words_in_any_script_and_ids(api, project, monkeypatch):
    client = api()
    titles = ["java.lang.NullPointerException", "注文が二重に登録された", "ÜBERWEISUNG doppelt", "การชำระเงินซ้ำ"]
    ids = [report(client, title) for title in titles]
    for query, index in {"NullPointer": 0, "null exce": 0, "二重": 1, "überweis": 2, "ชำระ": 3}.items():
        assert listed(client, q=query) == [(titles[index], 1)]
    for query in (ids[1], ids[1][:8].upper(), f"Anomaly {ids[1][:8]}"):
        assert listed(client, q=query) == [(titles[1], 1)]
    assert listed(client, q="Pointers") == listed(client, q="%") == []
    assert vault.search(project, "anomaly", "NullPointer") == []  # No fragment is in the index.

    monkeypatch.setattr(searching, "TITLES_OPENED", 1)
    assert (listed(client, q="NullPointer"), len(listed(client, q="NullPointerException"))) == ([], 1)


def test_an_upgraded_store_gets_its_sources_and_releases(api):
    client = api()
    report(client, "old", "shop", release="1.0"), report(client, "other")
    Anomaly.objects.update(source=None)
    Occurrence.objects.update(release=None)
    assert listed(client, source="shop") == listed(client, release="1.0") == []

    searching.label_the_rest()

    assert listed(client, source="shop") == listed(client, release="1.0") == [("old", 1)]


@pytest.mark.parametrize(("times", "count"), [(("09:00", "09:00"), 1), (("09:00", "09:05"), 2), (("", ""), 2)])
def test_a_test_report_counts_once_if_its_time_shows_that_it_is_the_same_run(api, times, count):
    client = api()
    for time in times:
        stamp = time and f'timestamp="2026-03-01T{time}:00"'
        report = f'<testsuite {stamp}><testcase name="pays"><failure message="No"/></testcase></testsuite>'
        assert upload(client, report.encode()).status_code == 201
    assert Anomaly.objects.get().count == count


def test_a_recording_that_is_uploaded_again_counts_once_and_says_so(api):
    client = api()
    first, second = upload(client, RECORDING).json(), upload(client, RECORDING).json()
    assert second["anomalies"] == first["anomalies"]
    assert ("imported before" in str(first["warnings"]), "imported before" in str(second["warnings"])) == (False, True)


def test_an_anomaly_whose_first_report_was_erased_has_a_finding_at_once(api, project):
    client = api("admin")
    [anomaly] = {report(client, who, fingerprint=["one"], email=f"{who}@example.test") for who in ("first", "second")}
    erase(project, "first@example.test")
    assert client.get(f"anomalies/{anomaly}/finding").status_code == 200
