import re
from datetime import timedelta

from django.shortcuts import render

from capsules import vault
from capsules.lifecycle.erasure import views
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.retention import policies
from faultcap import seam
from faultcap.signatures import receipt_holds
from tests.lifecycle.support import kinds_holding, state_of
from tests.support.runs import stored_capsule, stored_run
from tests.support.store import drain, signed_in

ANN = "ann@example.test"


def test_a_person_is_previewed_confirmed_and_erased(admin):
    capsule, client = stored_capsule(admin, answer={"to": ANN}), signed_in(admin)
    assert "bare number" in client.post("/p/shop/erasures", {"subjects": "4812"}).text
    preview = client.post("/p/shop/erasures", {"subjects": f"{ANN}\r\n"}).url
    assert "hx-trigger" in client.get(preview).text
    drain()
    shown = client.get(preview).text
    assert ("Capsules" in shown, "hx-trigger" in shown, ANN in shown) == (True, False, False)
    assert "Nothing was erased" in client.post(preview, {"typed": "bob@example.test"}).text

    vault.seal(admin.project, "note", ANN)
    refreshed = client.post(preview, {"typed": ANN}).url
    drain()
    assert "out of date" in client.get(refreshed).text
    assert kinds_holding(ANN)
    erasure = client.post(refreshed, {"typed": ANN}).url
    drain()

    assert "What remains" in client.get(erasure).text
    assert receipt_holds(vault.public_key(), client.get(f"{erasure}/receipt").json())
    old_link = client.get(capsule.get_absolute_url())
    assert (old_link.status_code, f"was erased on {seam.now():%Y-%m}" in old_link.text) == (410, True)
    assert not kinds_holding(ANN)


def test_the_admin_leads_to_the_same_preview_and_confirmation(admin, analyst):
    capsule, client = stored_capsule(admin), signed_in(admin)
    add = "/admin/capsules/erasure/add/"
    assert signed_in(analyst).post(add, {"project": "shop", "subjects": ANN}).status_code == 403
    assert "Erase one of these" in client.post(add, {"project": "shop"}).text
    preview = client.post(add, {"project": "shop", "capsule": capsule.id}).url
    drain()
    assert state_of(capsule.content) == "live"
    client.post(preview, {"typed": capsule.short_id})
    assert state_of(capsule.content) == "erased"
    assert str(Erasure.objects.get(dry_run=False)) in client.get("/admin/capsules/erasure/").text


def test_shortening_retention_is_previewed_before_it_can_be_saved(project, admin):
    with seam.pinned(seam.now() - timedelta(days=10)):
        run = stored_run(admin)
    client, page = signed_in(admin), "/p/shop/retention/change"
    form = {**policies.periods(policies.current(project)), "run": 5, "based_on": 0, "longest_pin_days": 365, "save": ""}

    previewed = client.post(page, form).text
    assert ("Runs: 5 days" in previewed, "Would expire" in previewed, policies.current(project).version) == (
        True,
        True,
        0,
    )
    client.post(page, form | {"previewed": re.search('name="previewed" value="([^"]+)"', previewed)[1]})
    client.post("/p/shop/retention/apply")
    drain()

    assert "runs from 90 days to 5 days" in client.get("/p/shop/retention").text
    assert state_of(run.content) == "expired"


def test_a_capsule_is_pinned_suppressed_and_lifted_from_its_pages(admin):
    capsule, client = stored_capsule(admin), signed_in(admin)
    page = capsule.get_absolute_url()
    assert "within 365 days" in client.post(f"{page}/pin", {"reason": "x", "until": "2999-01-01"}).text
    client.post(f"{page}/pin", {"reason": "<b>Audit</b>", "until": seam.now().date() + timedelta(days=365)})
    for listing in (page, "/p/shop/retention"):
        assert "&lt;b&gt;Audit" in client.get(listing).text

    assert str(capsule) in client.post(f"{page}/withdraw", {"suppress": ""}, follow=True).text
    assert client.get(page).status_code == 410
    assert client.post(f"{page}/lift", follow=True).status_code == 200
    assert "Pinned" not in client.post(f"{page}/unpin", follow=True).text


def test_the_ledger_page_verifies_and_filters(admin):
    stored_capsule(admin)
    client = signed_in(admin)
    assert "4 entries checked, from 1 to 4" in client.post("/p/shop/ledger", follow=True).text
    client.post("/p/shop/ledger", {"deep": ""})
    drain()
    filtered = client.get("/p/shop/ledger", {"action": "run."}).text
    assert ("deterministic" in filtered, "run.finished" in filtered, "member.added" in filtered) == (True, True, False)


def test_the_catalog_lists_a_snapshot_taken_from_it(admin):
    client = signed_in(admin)
    assert "No snapshots yet" in client.post("/p/shop/snapshots", follow=True).text
    drain()
    assert "In blob storage" in client.get("/p/shop/snapshots").text


def test_a_preview_that_ends_while_its_page_is_made_is_still_polled_for(admin, monkeypatch):
    client = signed_in(admin)
    preview = client.post("/p/shop/erasures", {"subjects": ANN}).url
    monkeypatch.setattr(views, "render", lambda *arguments: (drain(), render(*arguments))[1])

    assert "hx-trigger" in client.get(preview).text
    assert "Erase for good" in client.get(preview).text
