"""Runs and capsules through the API, on real processes."""

import shutil
import subprocess

import pytest

from capsules import runs, vault
from capsules.runs.models import Capsule, Run, StoredBase
from faultcap.spec.loading import load_target
from projects.actors.members import restrict_to
from projects.errors import Forbidden
from tests.support.runs import CHAT, chat_recipe, stored_capsule, stored_run
from tests.support.store import drain


def run(client, build="faulty", **more):
    queued = client.post("runs", {"target": "chat", "build": build, "recipe": chat_recipe(), **more})
    assert (queued.status_code, queued.json()["state"], queued["Retry-After"]) == (202, "queued", "1")
    drain()
    return client.get(queued["Location"]).json()


def test_a_failure_is_reproduced_and_sealed_as_a_capsule(api, chat_target, store):
    client = api()

    failed, passed = run(client, repeat=2), run(client, "fixed")

    assert (failed["state"], failed["result"]["outcome"]) == ("finished", "assertion_failed")
    assert failed["result"]["repeats"]["failed"] == 2
    assert (passed["result"]["outcome"], passed["capsule"]) == ("passed", None)
    assert "fault.fired" in {event["type"] for event in client.get(f"runs/{failed['id']}/journal").json()["events"]}
    assert client.get(f"runs/{failed['id']}/journal?repeat=3").status_code == 404

    [listed] = client.get("capsules").json()["results"]
    capsule = client.get(f"capsules/{listed['id']}").json()
    assert capsule["run"] == failed["id"]
    assert capsule["versions"]["base"] == failed["result"]["versions"]["base"]
    assert capsule["principals"][0] == {"name": "alice", "values": ["alice_token"]}
    assert [work["idempotency_key"] for work in capsule["workload"][1:]] == ["k", "k"]
    assert [(fault["kind"], fault["fired"]) for fault in capsule["faults"]] == [("lose_ack", True)]
    assert [row["kind"] for row in capsule["changes"]["state"][0]["rows"]] == ["only_in_b", "only_in_b"]
    assert len(capsule["changes"]["effects"]) == 2
    assert {reference["kind"] for reference in capsule["references"]} == {"run", "base"}

    assert list((store / "scratch").iterdir()) == []
    assert not [file for file in store.rglob("*") if file.is_file() and b"Lunch today" in file.read_bytes()]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_target_carries_its_source_and_its_base_is_reused(api, project, tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(CHAT, checkout)
    text = (checkout / "target.yaml").read_text().replace("${target_dir}/", "")
    (checkout / "target.yaml").write_text(text + "source: {git: HEAD}\n")
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.test commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=checkout, check=True)
    runs.register_target(load_target(checkout), actor=project.operator())
    shutil.rmtree(checkout)

    first, second = run(api()), run(api())

    assert first["outcome"] == second["outcome"] == "assertion_failed"
    assert StoredBase.objects.count() == 1


def test_a_target_gets_a_new_version_only_when_it_changes(command, store, tmp_path, api):
    folder = shutil.copytree(CHAT, tmp_path / "chat")

    def register():
        return command("target", "add", folder, "--project", "shop", "--json").json["version"]

    assert [register(), register()] == [1, 1]
    (folder / "chat.py").write_text("changed = True\n")
    assert register() == 2

    [listed] = api("viewer").get("targets").json()["results"]
    shown = api("viewer").get(f"targets/{listed['id']}").json()
    assert (shown["version"], shown["destinations"][0]["mode"], shown["probes"]) == (2, "sandbox", ["messages"])


def test_not_even_an_admin_registers_a_target(admin):
    with pytest.raises(Forbidden, match="faultcap target add"):
        runs.register_target(load_target(CHAT), actor=admin)


@pytest.mark.parametrize(
    ("change", "error", "advice"),
    [
        ({"target": "shop"}, "unknown_target", "Choose one of: chat"),
        ({"build": "main"}, "unknown_build", "faulty, fixed"),
        ({"repeat": 10**30}, "invalid_repeat", "from 1 to"),
        ({"recipe": {"format": 1, "stepz": []}}, "invalid_file", "steps"),
        ({"recipe": "steps: []"}, "invalid_file", "recipe"),
        ({"recipe": None}, "invalid_request", "recipe"),
    ],
)
def test_a_bad_request_says_what_to_do_and_stores_nothing(api, chat_target, change, error, advice):
    refused = api().post("runs", {"target": "chat", "build": "faulty", "recipe": chat_recipe(), **change})

    assert (refused.status_code, refused.json()["error"]) == (400, error)
    assert advice in refused.json()["detail"]
    assert not Run.objects.exists()


def test_a_cancelled_run_has_no_outcome(api, chat_target):
    client = api()
    queued = client.post("runs", {"target": "chat", "build": "fixed", "recipe": chat_recipe()}).json()

    client.post(f"runs/{queued['id']}/cancel")
    drain()

    shown = client.get(f"runs/{queued['id']}").json()
    assert (shown["state"], shown["outcome"], shown["result"]) == ("cancelled", None, None)
    assert client.get(f"runs/{queued['id']}/journal").json()["error"] == "run_not_finished"


def test_only_a_failed_assertion_makes_a_capsule(api, analyst):
    refused = api().post("capsules", {"run": stored_run(analyst, fails=False).id})

    assert (refused.status_code, refused.json()["error"]) == (409, "run_not_reproduced")


def test_a_change_makes_a_new_version_and_leaves_the_old(api, analyst):
    client, first = api(), stored_capsule(analyst)

    assert client.post("capsules", {"run": first.run_id}).json()["id"] == str(first.id)
    second = client.post("capsules", {"run": first.run_id, "title": "Stored twice"}).json()

    assert (second["version"], second["supersedes"], second["title"]) == (2, str(first.id), "Stored twice")
    old = client.get(f"capsules/{first.id}").json()
    assert (old["title"], old["superseded"]) == ("Sent twice", True)
    assert [row["id"] for row in client.get("capsules?q=stored").json()["results"]] == [second["id"]]


def test_a_revoked_capsule_is_gone_from_every_route(api, analyst, project):
    client, capsule = api(), stored_capsule(analyst)
    routes = [f"capsules/{capsule.id}", f"capsules/{capsule.id}/journal"]
    assert [client.get(route).status_code for route in routes] == [200, 200]

    vault.revoke(project, [capsule.content])

    assert [client.get(route).status_code for route in routes] == [410, 410]
    assert client.get("capsules").json()["results"] == []


def test_what_is_restricted_does_not_exist_for_anyone_else(api, analyst):
    inside, outside = api(), api("admin")
    capsule = stored_capsule(analyst, scope=restrict_to(analyst, inside.actor))

    for route in (f"capsules/{capsule.id}", f"runs/{capsule.run_id}", f"runs/{capsule.run_id}/journal"):
        assert (inside.get(route).status_code, outside.get(route).status_code) == (200, 404)
    for route in ("runs", "capsules", "capsules?q=twice"):
        assert [len(client.get(route).json()["results"]) for client in (inside, outside)] == [1, 0]
    assert outside.post("capsules", {"run": capsule.run_id, "title": "Mine"}).status_code == 404
    assert Capsule.objects.count() == 1
