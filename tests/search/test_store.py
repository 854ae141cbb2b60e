"""Searches and imported bases in the store, with real runs of the chat example."""

import io
import sqlite3
from contextlib import closing

import msgspec
import pytest

from capsules import jobs, runs, vault
from capsules.runs.models import Capsule, StoredBase
from capsules.vault.payloads.reading import keys_of
from faultcap.spec.loading import load_recipe, recipe_from
from investigations.bases.models import ImportedBase
from investigations.bases.services import import_base
from investigations.searches import working
from investigations.searches.models import Search
from investigations.searches.services import original_and_minimized
from investigations.workflow.models import Investigation
from investigations.workflow.progress import require_reproduction
from projects.actors.members import restrict_to
from projects.models import Role
from projects.pages.views import page_url
from tests.lifecycle.support import erase
from tests.search.databases import query
from tests.search.simulated import ids, post
from tests.support.runs import CHAT, stored_capsule, stored_run
from tests.support.store import drain, signed_in

REGISTER = post("register", "/users", json={"name": "rose", "password": "${fresh.rose}"})
ONE_MESSAGE = load_recipe(CHAT / "one-message.yaml")


def capsule_of(recipe, target, actor):
    run = runs.start_run(runs.Plan(target, "faulty", recipe), actor=actor)
    drain()
    return Capsule.objects.get(run=run)


@pytest.fixture
def retry_capsule(chat_target, analyst):
    """The duplicate, with a step that is not needed and that holds a person's address."""
    plain = msgspec.to_builtins(ONE_MESSAGE)
    send, history = plain["steps"]
    history["request"]["query"] = {"from": "noor@clients.io"}
    plain |= {"steps": [send, history, {"id": "retry", "retry_of": "send"}], "title": "Twice <script>"}
    return capsule_of(recipe_from(plain | {"faults": [{"kind": "lose_ack", "at": "send"}]}), chat_target, analyst)


def test_a_minimized_capsule_is_a_new_version_with_its_lineage_and_outlives_an_erasure(retry_capsule, api, analyst):
    client = api(Role.ANALYST)

    started = client.post(f"capsules/{retry_capsule.id}/minimize", {"passes_on": "fixed", "max_runs": 4})
    assert started.status_code == 202
    assert client.post(f"capsules/{retry_capsule.id}/minimize", {}).json()["error"] == "already_minimizing"
    drain()

    found = client.get(f"minimizations/{started.json()['id']}").json()
    assert (found["state"], found["report"]["ending"]) == ("finished", "budget_spent")
    small = Capsule.objects.get(id=found["minimized"])
    assert (small.version, small.supersedes, ids(small.contents.recipe)[-2:]) == (2, retry_capsule, ["send", "retry"])
    assert original_and_minimized(small) == original_and_minimized(retry_capsule) == (retry_capsule, small, True)
    first, *_ = attempts = client.get(f"minimizations/{found['id']}/attempts").json()["results"]
    assert len(attempts) == 4
    assert (first["attempt"]["parent"], first["attempt"]["removed"]) == (0, ["step history"])
    assert client.get(f"runs/{first['run']}").json()["result"]["outcome"] == "assertion_failed"

    page = signed_in(analyst).get(Search.objects.get().get_absolute_url()).text
    for words in ("steps 3 to 2", "budget spent", "lose_ack at send was not needed", "<svg", "Twice &lt;script&gt;"):
        assert words in page

    erase(analyst.project, "noor@clients.io")

    assert client.get(f"capsules/{retry_capsule.id}").status_code == 410
    assert client.get(f"minimizations/{found['id']}/attempts").status_code == 410
    assert client.get(f"runs/{first['run']}").status_code == 410
    assert client.get(f"capsules/{small.id}").status_code == 200
    assert {each.target_id: each.state for each in small.references}[retry_capsule.content_id] == "erased"
    vault.require_needs(small.content)


def test_cancelling_keeps_the_best_so_far(retry_capsule, analyst, monkeypatch):
    store_attempt = working.Work.store_attempt

    def cancelling(work, *arguments):
        store_attempt(work, *arguments)
        jobs.cancel(work.attempt.job, actor=analyst)
        assert work.attempt.cancel.wait(60)

    monkeypatch.setattr(working.Work, "store_attempt", cancelling)

    answer = signed_in(analyst).post(page_url("capsule-minimize", analyst.project, retry_capsule.id))
    drain()

    search = Search.objects.get()
    assert answer.url == search.get_absolute_url()
    assert (search.job.state, search.minimization.ending) == ("cancelled", "cancelled")
    assert "history" not in ids(search.minimized.contents.recipe)
    assert original_and_minimized(retry_capsule) == (retry_capsule, search.minimized, False)


def test_exploring_reports_a_failure_as_an_anomaly_that_can_be_investigated_and_minimized(chat_target, api):
    client = api(Role.ANALYST)
    body = {"target": "chat", "build": "faulty", "recipe": msgspec.to_builtins(ONE_MESSAGE), "max_runs": 2}

    started = client.post("explorations", body).json()
    drain()

    found = client.get(f"explorations/{started['id']}").json()
    assert (found["report"]["tried"], found["report"]["possible"]) == (2, 10)
    assert len(client.get(f"explorations/{found['id']}/variants?verdict=failed").json()["results"]) == 2
    [anomaly] = found["anomalies"]
    case = f"investigations/{client.post(f'anomalies/{anomaly}/admit', {}).json()['id']}"
    assert client.post(f"{case}/minimize", {}).status_code == 409
    client.post(f"{case}/verify", {})
    client.post(f"{case}/reproduce", {"repeat": 1})
    drain()
    assert client.post(f"{case}/explore", {}).json()["error"] == "does_not_pass"
    assert client.post(f"{case}/minimize", {"max_runs": 3}).status_code == 202
    drain()

    investigation = Investigation.objects.get()
    assert (investigation.stage, investigation.current.origin) == ("minimized", "minimized")
    assert investigation.current.written.recipe.faults == []
    assert require_reproduction(investigation).capsule.version == 2


def test_a_search_is_refused_for_an_unknown_build_a_failing_run_and_an_outsider(api, analyst):
    client = api(Role.ANALYST)
    capsule, restricted = stored_capsule(analyst), stored_capsule(analyst, scope=restrict_to(analyst))

    assert client.post(f"capsules/{capsule.id}/minimize", {"passes_on": "fxied"}).json()["error"] == "unknown_build"
    assert client.post(f"runs/{stored_run(analyst).id}/explore", {}).json()["error"] == "does_not_pass"
    assert client.post(f"capsules/{restricted.id}/minimize", {}).status_code == 404
    assert api(Role.VIEWER).post(f"capsules/{capsule.id}/minimize", {}).status_code == 403
    assert not Search.objects.exists()


def production(tmp_path):
    """The chat server's database, in which someone has already taken the name that the recipe registers."""
    schema = (CHAT / "chat.py").read_text().split('SCHEMA = """')[1].split('"""')[0]
    with closing(sqlite3.connect(tmp_path / "chat.db", isolation_level=None)) as database:
        database.executescript(f"pragma journal_mode = wal; {schema}")
        database.execute("insert into conversation values ('c', 'Lunch')")
        for number, email in enumerate(["ines@clients.io", "noor@clients.io"], 1):
            database.execute("insert into user values (?, ?, ?, 'hunter2x', ?, null)", (number, email, email, number))
            database.execute("insert into message values (?, 'c', ?, ?, 'hi', '')", (number, number, f"key{number}"))
    return tmp_path / "chat.db"


def test_an_imported_base_shrinks_to_the_rows_that_matter_and_erasure_spares_the_result(
    chat_target, analyst, api, command, tmp_path
):
    imported = command(
        "base", "import", production(tmp_path), "--project", analyst.project.slug, "--target", "chat", "--json"
    )
    whole = ImportedBase.objects.get(id=imported.json["id"])
    check = {"id": "no_key1", "observe": "size(state.messages.filter(m, m.key == 'key1'))", "equals": 0}
    recipe = recipe_from(
        {"format": 1, "imported_base": str(whole.id), "steps": [post("health", method="GET")], "assertions": [check]}
    )
    client = api(Role.ANALYST)

    client.post(f"capsules/{capsule_of(recipe, chat_target, analyst).id}/minimize", {})
    drain()

    search = Search.objects.get()
    assert (search.minimization.before.rows, search.minimization.after.rows) == (5, 3)
    small = ImportedBase.objects.get(id=search.minimized.contents.recipe.imported_base)
    assert query(vault.unseal(small.content, bytes), "select id, sender from message") == [(1, 1)]

    erase(analyst.project, "noor@clients.io")

    assert [client.get(f"imported-bases/{base.id}").status_code for base in (whole, small)] == [410, 200]
    vault.require_needs(search.minimized.content)
    assert api(Role.APPROVER).post(f"imported-bases/{small.id}/revoke", {}).status_code == 204
    for gone in (recipe, search.minimized.contents.recipe):
        run = runs.start_run(runs.Plan(chat_target, "faulty", gone), actor=analyst)
        drain()
        assert client.get(f"runs/{run.id}").json()["result"]["outcome"] == "capture_incomplete"


def test_deleting_an_imported_base_destroys_its_frozen_copies_too(chat_target, analyst, admin, api, tmp_path):
    data = production(tmp_path).read_bytes()
    used, unused = (import_base(data, target="chat", actor=analyst) for _ in range(2))
    recipe = recipe_from({"format": 1, "imported_base": str(used.id), "steps": [post("health", method="GET")]})
    runs.start_run(runs.Plan(chat_target, "faulty", recipe), actor=analyst)
    drain()
    held = [used.content_id, StoredBase.objects.get().content_id, unused.content_id]
    assert len(keys_of(held)) == 3

    assert api(Role.APPROVER).delete(f"imported-bases/{used.id}").status_code == 403
    api(Role.APPROVER).post(f"imported-bases/{used.id}/revoke", {})
    assert [api(Role.ADMIN).delete(f"imported-bases/{used.id}").status_code for _ in range(2)] == [204, 410]
    assert list(keys_of(held)) == [unused.content_id]

    browser, url = signed_in(admin), page_url("imported-base-delete", admin.project, unused.id)
    assert url in browser.get(unused.get_absolute_url()).text
    browser.post(url)
    assert not keys_of(held)


def test_the_page_and_the_api_import_a_base_and_say_what_is_wrong_with_one(chat_target, analyst, api, tmp_path):
    data = production(tmp_path).read_bytes()
    browser, url = signed_in(analyst), page_url("imported-bases", analyst.project)

    def upload(**fields):
        return {"file": io.BytesIO(fields.pop("data", data)), "target": "chat", **fields}

    made = browser.post(url, upload(treat="message.body = omit\r\n\r\n", title="Tuesday"), follow=True)
    assert "Tuesday" in made.text
    assert query(vault.unseal(ImportedBase.objects.get().content, bytes), "select distinct body from message") == [
        ("[omitted]",)
    ]
    assert "not a SQLite database" in browser.post(url, upload(data=b"select 1;")).text

    client = api(Role.ANALYST)
    answers = [
        client.post("imported-bases", upload(**wrong), format="multipart").json()
        for wrong in ({"path": "chat.py"}, {"treat": "body"}, {})
    ]
    assert [answer.get("error") for answer in answers] == ["unknown_database", "invalid_treatment", None]
    assert client.get("imported-bases").json()["results"][0] == answers[-1]
