import gzip

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from capsules.vault.models import Sealed
from investigations.anomalies.models import Anomaly, Import
from investigations.intake import importing
from tests.importers.files import TRACE_ID, encoded, entry, envelope, event, har, junit, otlp, span

TOKEN = "s3cr3t-t0ken-value-123"
RECORDING = har(
    entry("POST", "/login", content={"mimeType": "application/json", "text": f'{{"token": "{TOKEN}"}}'}),
    entry("GET", "/users/ann@example.test/orders/17", 500, headers={"Authorization": f"Bearer {TOKEN}"}, second=1),
    entry("GET", "/users/bob@example.test/orders/18", 500, second=2),
    {"request": "broken"},
)


def upload(client, document, name="shop.har", **more):
    return client.post("imports", {"file": SimpleUploadedFile(name, encoded(document)), **more}, format="multipart")


def test_a_recording_becomes_an_anomaly_with_its_sanitized_requests(api):
    client = api()

    made = upload(client, gzip.compress(encoded(RECORDING))).json()

    assert (made["format"], made["counts"]["entries"], made["counts"]["broken"]) == ("har", 3, 1)
    assert made["warnings"][0].startswith("Entry 4 was left out")
    [anomaly] = made["anomalies"]
    shown = client.get(f"anomalies/{anomaly['id']}")
    assert (anomaly["count"], shown.json()["coverage"]["gaps"]) == (2, ["Requests not captured: at least 1 of 4."])
    recording = client.get(f"occurrences/{shown.json()['occurrences']['oldest']}/recording")
    assert len(recording.json()["recording"]["exchanges"]) == 3
    for answer in (shown, recording, client.get(f"anomalies/{anomaly['id']}/occurrences"), client.get("imports")):
        assert answer.status_code == 200
        assert TOKEN.encode() not in answer.content
        assert b"ann@example" not in answer.content


def test_only_an_admin_reads_the_raw_upload_and_no_file_holds_it_in_the_clear(api, store):
    made = upload(api(), RECORDING).json()["id"]

    assert api("approver").get(f"imports/{made}/raw").status_code == 403
    assert b"".join(api("admin").get(f"imports/{made}/raw").streaming_content) == encoded(RECORDING)
    assert not [path for path in store.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_a_recording_with_no_error_is_still_reported_and_a_green_report_is_not(api):
    client = api()

    assert [each["title"] for each in upload(client, har(entry())).json()["anomalies"]] == ["Reported in shop.har"]
    assert upload(client, junit('<testcase name="ok"/>')).json()["anomalies"] == []


def test_attached_evidence_makes_no_anomaly(api):
    client = api()
    anomaly = client.post("anomalies", {"title": "t", "source": "s"}).json()["id"]

    made = upload(client, RECORDING, anomaly=anomaly).json()

    assert (Anomaly.objects.get().count, len(made["findings"])) == (1, 2)
    assert client.get(f"anomalies/{anomaly}").json()["attachments"] == [made["id"]]
    assert client.get(f"imports/{made['id']}/recording").status_code == 200
    assert upload(api("reporter"), RECORDING, anomaly=anomaly).status_code == 403


def test_nothing_is_stored_of_a_file_that_is_refused_or_fails_midway(api, monkeypatch):
    client = api()
    refused = upload(client, "name,age\n", "people.csv")
    assert refused.status_code == 400
    assert "not in a format that Faultcap reads" in refused.json()["detail"]

    monkeypatch.setattr(importing.ledger, "record", lambda *args, **facts: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        upload(client, RECORDING)

    assert not Sealed.objects.keyed().exists()
    assert not Anomaly.objects.exists()
    assert not Import.objects.exists()


def test_a_trace_is_a_reference_that_an_approver_can_revoke(api):
    client = api()
    [anomaly] = upload(client, otlp(span(status={"code": 2, "message": "declined"}))).json()["anomalies"]
    assert client.get(f"traces/{TRACE_ID}").json()["spans"][0]["message"] == "declined"
    assert client.post(f"traces/{TRACE_ID}/revoke").status_code == 403

    api("approver").post(f"traces/{TRACE_ID}/revoke")
    upload(client, otlp(span("00000000000000a2")))

    assert client.get(f"traces/{TRACE_ID}").status_code == 410
    assert client.get(f"anomalies/{anomaly['id']}").json()["traces"] == [{"reference": TRACE_ID, "state": "revoked"}]


def test_erasure_reaches_the_raw_upload_and_the_recording(api, command):
    client = api("admin")
    events = envelope(event("a", user={"email": "ann@example.test"}), event("b", "other"))
    recorded, reported = upload(client, RECORDING).json()["id"], upload(client, events).json()["id"]
    paths = [f"imports/{recorded}/raw", f"imports/{recorded}/recording", f"imports/{reported}/raw"]
    assert [client.get(path).status_code for path in paths] == [200] * 3

    assert command("erase", "--project", "shop", "--subject", "ann@example.test", "--yes").code == 0

    assert [client.get(path).status_code for path in paths] == [410] * 3
    assert [row["title"] for row in client.get("anomalies").json()["results"]] == ["ValueError: b"]
    assert upload(client, RECORDING).status_code == 409
    again = upload(client, events).json()
    assert (len(again["anomalies"]), len(again["warnings"])) == (1, 2)


def test_the_command_imports_as_the_api_does(project, command, tmp_path):
    (tmp_path / "r.xml").write_text(junit('<testcase name="pay"><failure message="\x1b[2Jwrong"/></testcase>'))

    assert command("import", tmp_path / "r.xml", "--project", "shop", "--json").json["counts"]["failures"] == 1
    assert "pay failed" in command("import", tmp_path / "r.xml", "--project", "shop").out
    assert command("import", tmp_path / "none", "--project", "shop").code == 2
    assert Anomaly.objects.get().count == 2
