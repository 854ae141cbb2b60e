"""Opens the sample store and bundle of each format. make.py writes them."""

import json
import tarfile
from pathlib import Path

import pytest

from capsules.ledger.models import LedgerEntry
from projects.models import Actor
from projects.store import open_store
from tests.compatibility.contents import digests
from tests.compatibility.make import FORMAT
from tests.lifecycle.support import kinds_holding
from tests.support.store import ProjectClient, signed_in
from tests.support.story import ERASED, File, send

FORMATS = [Path(__file__).with_name(f"format-{number}") for number in range(1, FORMAT + 1)]
pytestmark = pytest.mark.parametrize("sample", FORMATS, ids=lambda folder: folder.name)


@pytest.mark.sqlite_only
def test_a_store_opens_whole_and_verifies(sample, no_store, command):
    expected = json.loads((sample / "expected.json").read_text())
    with tarfile.open(sample / "home.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(no_store)

    open_store()

    assert digests() == expected["payloads"]
    verified = command("verify", "--deep", "--json")
    assert (verified.code, verified.json["verdict"]) == (0, "intact"), verified.out
    member = Actor.objects.get(name="ada")
    api, pages = ProjectClient(member, expected["token"]), signed_in(member)
    statuses = {url: (api if url.startswith("/api/") else pages).get(url).status_code for url in expected["opens"]}
    assert statuses == dict.fromkeys(expected["opens"], 200)
    assert len(api.get("anomalies?q=export").json()["results"]) == 1
    assert kinds_holding(ERASED) == set()
    shown = set(LedgerEntry.objects.filter(scope=None).values_list("action", flat=True))
    assert "member.added" in shown
    assert LedgerEntry.objects.filter(action="investigation.admitted").exists()
    assert [action for action in shown if action.startswith("investigation.")] == []
    turned_away = api.post("anomalies", {"title": "Again", "source": "support", "payload": {"email": ERASED}})
    assert (turned_away.status_code, turned_away.json()["error"]) == (409, "subject_suppressed")
    assert api.post("anomalies", {"title": "New", "source": "support"}).status_code == 201
    assert command("verify").code == 0


def test_a_bundle_imports_and_still_shows_its_failure(sample, api):
    client = api("analyst")

    made = send(client, "POST", "capsules", {"file": File("capsule.zip", (sample / "capsule.zip").read_bytes())})

    assert made.status_code == 201, made.content
    [assertion] = [each for each in made.json()["result"]["assertions"] if each["verdict"] == "failed"]
    assert (assertion["id"], assertion["expected"], assertion["observed"]) == ("once", {"equals": 1}, 2)
