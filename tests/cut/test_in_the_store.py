"""Reproducing from data on a worker: over REST, on the pages, and by itself."""

import io
import json
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from html import unescape
from unittest import mock

import pytest
from django.urls import reverse

from capsules import runs
from capsules.jobs.models import Job
from capsules.ledger.models import LedgerEntry
from capsules.vault.models import Sealed
from faultcap import seam
from faultcap.cut import cutting
from faultcap.spec.loading import load_recipe, load_target
from investigations.cuts.automatic import try_new_anomalies
from investigations.cuts.models import Cut
from investigations.workflow import members
from investigations.workflow.models import Investigation
from projects.actors.members import set_member
from tests.cut.conftest import event_of, library_target
from tests.lifecycle.support import erase, files_holding, kinds_holding
from tests.support.engine import cli
from tests.support.store import drain, signed_in

NO_DESK = "Fails when a row of loan has no desk. With one, it answers 200."
PLANTED = ("Canarydesk", "Canarytale", " Quill", "canary1")


@pytest.fixture
def library(production, project, command):
    source = production("sqlite")
    runs.register_target(load_target(source.target), actor=project.operator())
    assert add(command, source.address).code == 0
    return source


def add(command, address, *more):
    return command("source", "add", address, "--project", "shop", "--target", "library", "--build", "faulty", *more)


def event(route="desks", **changes):
    return event_of(route, **{"user": {"id": "1"}, "event_id": seam.new_id().hex, **changes})


def upload(client, document, name="event.json"):
    file = io.BytesIO(document if isinstance(document, bytes) else json.dumps(document).encode())
    file.name = name
    return client.post("imports", {"file": file}, format="multipart").json()["anomalies"][0]["id"]


def admit(client, document):
    return f"investigations/{client.post(f'anomalies/{upload(client, document)}/admit').json()['id']}"


def done(client, route, body=None):
    answer = client.post(route, body or {})
    assert answer.status_code < 300, answer.content
    drain()
    return client.get(answer["Location"]).json()


def as_member(client, investigation):
    member = set_member("ada", "admin", actor=client.actor.project.operator())
    members.add_member(Investigation.objects.get(pk=investigation.partition("/")[2]), member.id, actor=client.actor)
    return signed_in(member)


def test_an_event_alone_becomes_a_case_that_gates_and_a_bundle_that_replays(
    library, api, other_project, site_url, settings, tmp_path
):
    client = api("approver")
    investigation = admit(client, event())

    cut = done(client, f"{investigation}/cut", {"passes_on": "fixed"})

    assert (cut["state"], cut["reproduced"], cut["outcome"]["reason"]) == ("finished", True, NO_DESK)
    rows = cut["outcome"]["recipe"]["data"]["main"]["rows"]
    assert (kinds_holding(*PLANTED), files_holding(settings.FAULTCAP_HOME, b"anary")) == (set(), [])
    assert LedgerEntry.objects.filter(action="source.read").get().facts == {"cut": cut["id"]}
    assert done(client, f"{investigation}/minimize", {"max_runs": 3})["state"] == "finished"
    assert "disguised when they were cut" in client.get(f"{investigation}/promotion").json()["remains_summary"]
    case = done(client, f"{investigation}/promote")
    server = ("--server", site_url)
    with mock.patch.dict("os.environ", FAULTCAP_TOKEN=client.token):
        gates = [cli("gate", *server, "--target", library.target, "--build", each) for each in ("faulty", "later")]
        assert [each.returncode for each in gates] == [1, 0]
        assert cli("cases", "pull", tmp_path / "cases", *server).returncode == 0
    assert load_recipe(next(tmp_path.glob("cases/*/recipe.yaml"))).data["main"].rows == rows
    assert cli("gate", tmp_path / "cases", "--target", library.target, "--build", "faulty").returncode == 1

    elsewhere, bundle = (
        api("approver", other_project),
        io.BytesIO(client.get(f"capsules/{case['capsule']}/bundle").content),
    )
    runs.register_target(load_target(library.target), actor=other_project.operator())
    assert elsewhere.post("capsules", {"file": bundle}, format="multipart").status_code == 201
    [anomaly] = elsewhere.get("anomalies").json()["results"]
    imported = "investigations/" + elsewhere.post(f"anomalies/{anomaly['id']}/admit").json()["id"]
    elsewhere.post(f"{imported}/verify")
    done(elsewhere, f"{imported}/reproduce", {"target": "library", "build": "faulty", "repeat": 1})
    assert elsewhere.get(f"{imported}/promotion").json()["preview"]["recipe"]["data"]["main"]["rows"] == rows

    assert client.post(f"cuts/{cut['id']}/revoke").status_code == 204
    assert {client.get(route).status_code for route in (f"cuts/{cut['id']}", f"capsules/{case['capsule']}")} == {410}
    with mock.patch.dict("os.environ", FAULTCAP_TOKEN=client.token):
        assert cli("gate", *server, "--target", library.target, "--build", "later").returncode != 0
    assert as_member(client, investigation).get(f"/p/shop/{investigation}").status_code == 200


def test_only_what_is_lacking_is_asked_for_and_erasing_the_user_takes_all_that_came_of_it(library, api, project):
    client, report = api(), event("borrowed", user={})
    report["request"]["query_string"] = "member=[Filtered]"
    cut = done(client, f"{admit(client, report)}/cut")
    assert (cut["state"], [need["name"] for need in cut["outcome"]["needs"]]) == ("paused", ["user", "member"])
    assert not LedgerEntry.objects.filter(action="source.read").exists()
    assert client.post(f"cuts/{cut['id']}/values", {"values": {"other": "1"}}).json()["error"] == "unknown_value"

    cut = done(client, f"cuts/{cut['id']}/values", {"values": {"user": "1", "member": "7"}})

    made_up = cut["outcome"]["recipe"]["data"]["main"]["rows"]["book"][0]["title"]
    assert kinds_holding(made_up) >= {"cut_outcome", "recipe", "run", "base", "capsule"}
    erase(project, "user_id:1")
    assert (kinds_holding(made_up), Sealed.objects.keyed().filter(kind__startswith="cut").count()) == (set(), 0)
    assert client.get(f"cuts/{cut['id']}").status_code == 410


def har(url):
    request = {
        "method": "GET",
        "url": url,
        "headers": [{"name": "Authorization", "value": "Bearer 4f9a1c7e2b8d40aa91c3"}],
    }
    entry = {"startedDateTime": "2026-05-01T09:00:00Z", "request": request, "response": {"status": 500, "headers": []}}
    return {"log": {"version": "1.2", "entries": [entry]}}


def trace(url):
    known = {"http.request.method": "GET", "url.full": url, "user.id": "ann@post.test"}
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in known.items()]
    span = {"traceId": "1" * 32, "spanId": "2" * 16, "name": "GET", "kind": 2, "status": {"code": 2}}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span | {"attributes": attributes}]}]}]}


def sentry(url):
    return event(user={"id": "ann@post.test"}, request={"method": "GET", "url": url})


@pytest.mark.parametrize("report", [sentry, trace, har])
def test_a_value_that_sanitizing_replaced_is_asked_for_and_then_sent(library, api, project, report):
    client, url = (
        api(),
        "https://library.test/people/zoe.hart@post.test?page=2&email=bo.lund@post.test&api_key=k93hf82mq7",
    )
    cut = done(client, f"{admit(client, report(url))}/cut")
    typed = {
        "user": "1",
        "path.2": "zoe.hart@post.test",
        "query.email": "bo.lund@post.test",
        "query.api_key": "k93hf82mq7",
    }
    assert {need["name"] for need in cut["outcome"]["needs"]} == typed.keys()

    with mock.patch.object(cutting, "Subject", wraps=cutting.Subject) as subject:
        cut = done(client, f"cuts/{cut['id']}/values", {"values": typed})

    recipe = subject.call_args.args[1]
    sent = repr(recipe.steps[0].request).replace("%40", "@")
    assert ([value for value in typed.values() if value not in sent + "1"], recipe.setup[0].arguments) == (
        [],
        {"user": "1"},
    )
    assert (cut["reproduced"], "it answered 404" in cut["outcome"]["reason"]) == (False, True)
    assert kinds_holding("bo.lund", "k93hf82mq7") == {"raw_artifact", "cut_values"}
    erase(project, "bo.lund@post.test")
    assert kinds_holding("k93hf82mq7") == set()


@pytest.mark.both_databases
def test_new_anomalies_are_tried_within_the_budget_and_the_cut_is_there_on_admission(library, api, analyst, project):
    client, page = api("admin"), signed_in(analyst)
    older = upload(client, event(fingerprint=["older"]))
    [source] = client.get("sources").json()["results"]
    assert api().patch(f"sources/{source['id']}", {"daily_cuts": 1}).status_code == 403
    assert client.patch(f"sources/{source['id']}", {"daily_cuts": 1}).json()["daily_cuts"] == 1
    first, second = upload(client, event()), upload(client, event("borrowed"))

    for _ in range(2):
        try_new_anomalies()
        drain()

    [cut] = client.get("cuts").json()["results"]
    assert (cut["anomaly"], cut["automatic"], cut["reproduced"]) == (first, True, True)
    assert page.get(reverse("inbox", args=["shop"])).text.count(">reproduced<") == 1
    assert NO_DESK in page.get(f"/p/shop/anomalies/{first}").text
    assert NO_DESK not in page.get(f"/p/shop/anomalies/{second}").text + page.get(f"/p/shop/anomalies/{older}").text
    assert api("viewer").get(f"cuts/{cut['id']}").status_code == 403
    investigation = client.post(f"anomalies/{first}/admit").json()["id"]
    drain()
    assert client.get(f"investigations/{investigation}/promotion").json()["ready"]
    erase(project, "user_id:1")
    assert not Sealed.objects.keyed().filter(kind__in=["cut", "cut_outcome", "run", "base", "capsule"]).exists()


def test_a_cut_that_fails_or_is_cancelled_says_how_far_it_got_and_expires(library, api, command, tmp_path):
    client = api("admin")
    investigation = admit(client, event())
    pages = as_member(client, investigation)
    assert add(command, library.address, "--max-rows", 30).code == 0

    spent = done(client, f"{investigation}/cut")

    assert (spent["state"], spent["error"]) == ("failed", "row_budget_spent")
    assert re.search(
        r"Find rows<small>stopped here.*more than 30 rows", pages.get(f"/p/shop/cuts/{spent['id']}").text, re.S
    )
    add(command, library.address)

    def cancel_then_shrink(*arguments, real=cutting.Shrinker):
        client.post(f"jobs/{Job.objects.get(state='running').id}/cancel")
        assert arguments[0].subject.cancel.wait(30)
        return real(*arguments)

    with mock.patch.object(cutting, "Shrinker", cancel_then_shrink):
        cancelled = done(client, f"{investigation}/cut")
    assert (cancelled["state"], cancelled["progress"]["stage"], cancelled["outcome"]) == (
        "cancelled",
        "shrinking",
        None,
    )
    waiting = client.post(f"{investigation}/cut").json()
    assert client.post(f"{investigation}/cut").json()["error"] == "already_cutting"
    assert command("source", "remove", "library", "--project", "shop").code == 0
    assert client.get(f"cuts/{waiting['id']}").json()["state"] == "cancelled"
    assert client.post(f"{investigation}/cut").json()["error"] == "no_source"
    Sealed.objects.filter(kind="cut").update(created_at=seam.now() - timedelta(days=91))
    done(client, "retention/runs")
    assert {cut.content.state for cut in Cut.objects.all()} == {"expired"}


@pytest.mark.servers
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_servers_password_is_sealed_and_never_shown(production, project, command, api, monkeypatch, settings, engine):
    source, password, client = production(engine), "Open:s@same/9%", api("admin")
    source.change(
        f"create role reader login password '{password}' in role pg_read_all_data"
        if engine == "postgres"
        else f"create user reader identified by '{password}'"
    )
    if engine == "mysql":
        source.change("grant select, show view, trigger on main.* to reader")
    runs.register_target(load_target(source.target), actor=project.operator())
    address = source.address.replace("faultcap:faultcap", "reader")
    assert add(command, source.address, "--json").json["error"] == "password_in_address"
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{password}\r\n"))

    said = [add(command, address, "--password-stdin"), command("source", "list", "--project", "shop", "--json")]
    investigation = admit(client, event())
    cut = done(client, f"{investigation}/cut")

    assert (cut["outcome"]["reason"], said[1].json[0]["has_password"]) == (NO_DESK, True)
    shown = [said, cut, client.get("sources").json(), as_member(client, investigation).get("/p/shop/sources").text]
    assert ("same" in repr(said), "s@same" in repr(shown), kinds_holding("s@same", "s%40same")) == (
        False,
        False,
        {"source"},
    )
    assert (kinds_holding(*PLANTED), files_holding(settings.FAULTCAP_HOME, b"s@same", b"anary")) == (set(), [])
    command("source", "remove", "library", "--project", "shop")
    assert kinds_holding("s@same") == set()


def test_a_sources_file_is_kept_out_of_the_targets_files(production, project, command, tmp_path):
    folder = tmp_path / "app"
    folder.mkdir()
    target, inside = library_target(folder, "sqlite"), shutil.copy(production("sqlite").address, folder / "live.db")
    target.write_text(target.read_text() + "\nsource: .\n")

    def register():
        return command("target", "add", target, "--project", "shop")

    assert register().code == 0
    assert "as live.db" in add(command, production("sqlite").address).err
    with closing(sqlite3.connect(inside, isolation_level=None)) as database:
        database.execute("delete from loan")
    assert "as live.db" in add(command, inside).err

    (folder / ".gitignore").write_text("*.db")
    assert (register().code, add(command, inside).code) == (0, 0)
    (folder / "live.db-wal").write_text("Canary")
    assert "live.db-wal holds the raw rows of the source library" in register().err
    (folder / ".gitignore").unlink()
    assert "live.db holds the raw rows" in register().err
    assert runs.target_named("library", actor=project.operator()).version == 2


def test_the_recipe_page_folds_the_data_away_and_edited_rows_count_as_recorded_again(library, api):
    client = api()
    investigation = admit(client, event())
    done(client, f"{investigation}/cut")
    pages, url = as_member(client, investigation), f"/p/shop/{investigation}/recipe"
    areas = dict(re.findall(r'<textarea name="(\w+)"[^>]*>\n(.*?)</textarea>', pages.get(url).text, re.S))
    typed = {name: unescape(text).replace("\n", "\r\n") for name, text in areas.items()}
    assert ("create table" in typed["text"].lower(), "create table" in typed["text_data"].lower()) == (False, True)

    pages.post(url, {"action": "save", **typed})
    assert Investigation.objects.get().current.number == 1
    typed["text_data"] = re.sub(r"email: [^,}\r]+", "email: real.person@post.test", typed["text_data"])
    pages.post(url, {"action": "save", **typed})
    done(client, f"{investigation}/reproduce", {"repeat": 1})

    assert "real.person" in Investigation.objects.get().current.written.text
    assert "real.person" not in json.dumps(client.get(f"{investigation}/promotion").json()["preview"])


@pytest.mark.browser
def test_an_analyst_with_only_a_browser_gets_the_explanation_and_the_deciding_cell(library, api, analyst, browse):
    page = browse(analyst)
    page.goto(f"/p/shop/anomalies/{upload(api(), event(user={}))}")
    page.click("button:has-text('Admit')")
    page.click("button:has-text('Reproduce from data')")
    page.wait_for_selector("text=Reproducing from data")
    drain()
    page.get_by_label("User id").fill("1")
    page.click("text=Go on")
    page.wait_for_selector("[aria-label='Stages of the cut']")

    drain()

    page.wait_for_selector("h1:has-text('Fails when a row of loan has no desk')")
    assert page.locator("table").first.locator("caption, mark").all_inner_texts() == ["loan", "◆ null"]
    assert "anary" not in page.content()
    assert Investigation.objects.get().stage == "reproduced"
