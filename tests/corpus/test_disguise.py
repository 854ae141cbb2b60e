"""What promotion and bundles take out of the store, when the failure needs one value of several."""

import io
import json
import time
from types import SimpleNamespace

import msgspec
import pytest
from django.urls import reverse

from capsules.jobs import upkeep
from capsules.jobs.registry import name_of
from capsules.runs.models import Capsule
from investigations.bundles import disguised
from investigations.bundles.services import import_bundle
from investigations.corpus.services import add_case
from investigations.searches.models import Search
from tests.corpus.test_bundles import members
from tests.corpus.test_corpus import EMAIL, run_corpus
from tests.lifecycle.support import erase
from tests.support.engine import holds
from tests.support.refunds import ok
from tests.support.store import drain, signed_in

# No pattern knows any of these.
BODY = {"json": {"condition": "lupus", "tier": "<b>platinum"}}
NEEDS_THE_TIER = holds("size(state.items.filter(i, i.body.matches('[p][l][a][t][i][n][u][m]')))", 1, id="once")
KEPT = [{"where": "steps.send.request.json.tier", "value": "<b>platinum"}]


@pytest.fixture
def capsule(reproduce):
    return reproduce(BODY, NEEDS_THE_TIER, title="Orders about lupus are stored twice")


def investigation_of(capsule, client):
    anomaly = ok(client.post("anomalies", {"title": "Stored twice", "source": "support"}))["id"]
    route = f"investigations/{ok(client.post(f'anomalies/{anomaly}/admit', {}))['id']}"
    ok(client.post(f"{route}/verify", {}))
    ok(client.post(f"{route}/accept-gaps", {"reason": "The recipe is typed."}))
    given = {"target": "app", "build": "faulty", "recipe": msgspec.to_builtins(capsule.contents.recipe), "repeat": 1}
    ok(client.post(f"{route}/reproduce", given))
    drain()
    return route


def test_the_approver_decides_on_the_values_that_remain(capsule, api, approver, project):
    client, pages = api("approver"), signed_in(approver)
    route = investigation_of(capsule, client)
    ok(client.post(f"{route}/members", {"id": str(approver.id)}))
    assert "patterns alone" in ok(client.get(f"{route}/promotion"))["remains_summary"]
    assert "patterns alone" in pages.get(f"/p/shop/{route}/promotion").text

    search = ok(client.post(f"{route}/disguise", {"passes_on": "fixed"}))["id"]
    assert client.post(f"{route}/disguise", {}).json()["error"] == "already_disguising"
    drain()

    seen = ok(client.get(f"{route}/promotion"))
    assert (seen["disguise"], seen["remains"]["disguise"]["kept"]) == (search, KEPT)
    assert "lupus" not in json.dumps(seen)
    in_admin = reverse("admin:investigations_investigation_change", args=[route.rpartition("/")[2]])
    for path in (f"/p/shop/{route}/promotion", f"/p/shop/disguises/{search}", in_admin):
        assert "&lt;b&gt;platinum" in pages.get(path).text
    verdicts = {row["attempt"]["verdict"] for row in ok(client.get(f"disguises/{search}/attempts"))["results"]}
    assert verdicts == {"accepted", "failed_differently"}

    assert client.post(f"{route}/promote", {"disguise": str(capsule.id)}).json()["error"] == "disguise_changed"
    case = ok(client.post(f"{route}/promote", {"disguise": search}))["id"]
    drain()
    promoted = ok(client.get(f"regression-cases/{case}"))
    assert (promoted["contents"], promoted["remains"]) == (seen["preview"], seen["remains"])
    assert [run_corpus(client, build)["passed"] for build in ("faulty", "fixed")] == [False, True]

    erase(project, capsule=Search.objects.get().original_id)
    assert client.get(f"disguises/{search}").status_code == 410


def test_a_case_that_was_promoted_undisguised_is_disguised_before_a_gate_gets_it(capsule, api, approver):
    token = api("viewer")
    case = add_case(approver, capsule=capsule)
    assert ok(token.get(f"regression-cases/{case.id}"))["proof"] == "pending"
    drain()
    promoted = ok(token.get(f"regression-cases/{case.id}"))
    assert (promoted["proof"], promoted["remains"]["disguise"]["kept"]) == ("proven", KEPT)
    assert "lupus" not in json.dumps(promoted)

    ok(api("approver").put("privacy-policy", {"policy": {"rules": [{"field": "tier", "treat": "omit"}]}}))
    ok(api("approver").post(f"regression-cases/{case.id}/retire", {}))
    again = add_case(approver, capsule=capsule)
    drain()
    assert "platinum" not in json.dumps(ok(token.get(f"regression-cases/{again.id}")))


def test_what_cannot_be_run_is_said_to_rest_on_patterns_alone(reproduce, analyst, approver, api):
    needs_the_very_address = holds("state.items[0].body.contains('oor@e' + 'xample')", False)
    client, capsule = api("analyst"), reproduce({"json": {"email": EMAIL}}, needs_the_very_address)
    search = ok(client.post(f"capsules/{capsule.id}/disguise", {}))["id"]
    drain()
    assert ok(client.get(f"disguises/{search}"))["state"] == "failed"
    case = add_case(approver, capsule=capsule)
    drain()
    assert "does not fail" in ok(client.get(f"regression-cases/{case.id}"))["remains"]["obstacle"]
    for path in (f"capsules/{capsule.id}", f"disguises/{search}", f"corpus/{case.id}"):
        assert "patterns alone" in signed_in(analyst).get(f"/p/shop/{path}").text


def test_an_export_waits_for_its_disguise_and_holds_that_runs_journal(capsule, api, analyst, monkeypatch, serve):
    client, route = api("analyst"), f"capsules/{capsule.id}/bundle"
    with_no_worker = members(client.get(route).content)
    assert b"lupus" in with_no_worker["journal.json"]
    assert json.loads(with_no_worker["manifest.json"])["disguised"] is False
    assert "No worker is running to disguise it" in signed_in(analyst).get(capsule.get_absolute_url()).text
    upkeep.run_if_due(name_of(upkeep.heartbeat))
    assert "patterns alone" not in signed_in(analyst).get(capsule.get_absolute_url()).text
    with monkeypatch.context() as patch:
        patch.setenv("FAULTCAP_LIMIT_BUNDLE_WAIT_SECONDS", "0")
        assert client.get(route).json()["error"] == "being_disguised"
    ok(client.post(f"jobs/{Search.objects.get().job_id}/cancel", {}))

    bundle = serve().api(client.token)("GET", route).content

    files = members(bundle)
    assert json.loads(files["manifest.json"])["disguised"]
    assert [name for name, data in files.items() if b"lupus" in data] == []
    assert b"platinum" in files["journal.json"]
    assert import_bundle(io.BytesIO(bundle), analyst) in Capsule.objects.all()


def test_no_bundle_leaves_if_its_disguise_is_cancelled_while_the_export_waits(capsule, api, monkeypatch):
    client = api("analyst")
    upkeep.run_if_due(name_of(upkeep.heartbeat))

    def cancel(seconds):
        ok(client.post(f"jobs/{Search.objects.get().job_id}/cancel", {}))

    monkeypatch.setattr(disguised, "time", SimpleNamespace(monotonic=time.monotonic, sleep=cancel))

    answer = client.get(f"capsules/{capsule.id}/bundle")

    assert (answer.status_code, "stopped before it was done" in answer.json()["detail"]) == (409, True)
