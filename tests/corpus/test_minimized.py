"""A case whose capsule gets a new version after the promotion."""

import os

import msgspec
import pytest

from capsules import runs
from capsules.runs.models import Capsule
from capsules.vault.models import Sealed
from capsules.vault.payloads import reading
from faultcap.spec.loading import load_target, recipe_from
from investigations.corpus.services import add_case
from projects.actors.tokens import create_token
from projects.models import Role
from tests.corpus.test_corpus import EMAIL, run_corpus
from tests.lifecycle.support import erase
from tests.support.engine import cli, recipe, step
from tests.support.refunds import ASKS, answered, calling, ok, started, status
from tests.support.store import drain, signed_in


@pytest.fixture
def padded(project, analyst, target_file):
    """The capsule of a failure with one step that it does not need."""
    target = runs.register_target(load_target(target_file), actor=project.operator())
    send = step("send", "/items", "PUT", {"headers": {"Idempotency-Key": "k"}}, expect=201)
    steps = [send, {"id": "again", "retry_of": "send"}, step("spare", "/health")]
    plain = recipe(steps, {"observe": "size(state.items)", "at_most": 1})
    run = runs.start_run(runs.Plan(target, "faulty", recipe_from(plain)), actor=analyst)
    drain()
    run.refresh_from_db()
    return run.capsule


def test_a_recipe_minimized_after_promotion_gates_beside_the_original_once_it_has_passed(
    padded, approver, api, project, site_url, target_file, tmp_path
):
    client, folder = api("analyst"), tmp_path / "cases"
    env = {**os.environ, "FAULTCAP_TOKEN": create_token(Role.VIEWER, actor=project.operator())[1]}
    add_case(approver, capsule=padded)
    assert client.post(f"capsules/{padded.id}/minimize", {"max_runs": 8}).status_code == 202
    drain()

    def parts(build):
        return {(row["part"], row["gates"], row["outcome"]) for row in run_corpus(client, build)["runs"]}

    def gate(build):
        done = cli("gate", folder, "--target", target_file, "--build", build, "--json")
        [case] = done.json["cases"]
        return done.returncode, [
            (case[part]["outcome"], case[part]["coverage"]["steps"]["of"]) for part in ("result", "minimized")
        ]

    assert parts("faulty") == {("original", True, "assertion_failed"), ("minimized", False, "assertion_failed")}
    assert parts("fixed") == {("original", True, "passed"), ("minimized", True, "passed")}
    assert client.get("regression-cases").json()["results"][0]["minimized_gates"]

    assert cli("cases", "pull", folder, "--server", site_url, env=env).returncode == 0
    assert gate("faulty") == (1, [("assertion_failed", 3), ("assertion_failed", 2)])
    assert gate("fixed") == (0, [("passed", 3), ("passed", 2)])


def test_a_fixture_that_a_case_takes_in_after_promotion_leads_an_erasure_to_it(api, approver, project, tmp_path):
    client = api("analyst")

    def answered_run(question, answer):
        paused = started(client, calling(project, tmp_path, ("tool", question), tool=ASKS))
        return answered(client, paused, answer | {"scope": "project"})[0]

    capsule = Capsule.objects.get(id=answered_run("wrong", status(404))["capsule"])
    case = add_case(approver, capsule=capsule)
    assert answered_run("right", status(200, basis=f"A mail from {EMAIL}"))["outcome"] == "passed"
    ok(client.post("capsules", {"run": capsule.run_id, "title": "A new version"}))
    drain()
    assert len(ok(client.get(f"regression-cases/{case.id}"))["contents"]["fixtures"]) == 2

    erase(project, EMAIL)
    assert ok(client.get(f"regression-cases/{case.id}"))["contents"] is None


def test_erasing_a_minimized_capsule_takes_every_copy_of_its_recipe(padded, api, project, approver):
    client = api("approver")
    anomaly = ok(client.post("anomalies", {"title": "Stored twice", "source": "support"}))["id"]
    route = f"investigations/{ok(client.post(f'anomalies/{anomaly}/admit', {}))['id']}"
    ok(client.post(f"{route}/verify", {}))
    given = {"target": "app", "build": "faulty", "recipe": msgspec.to_builtins(padded.contents.recipe), "repeat": 1}
    ok(client.post(f"{route}/reproduce", given))
    drain()
    search = ok(client.post(f"{route}/minimize", {"max_runs": 8}))["id"]
    drain()
    small = Capsule.objects.get(id=ok(client.get(f"minimizations/{search}"))["minimized"])
    case = add_case(approver, capsule=small)
    drain()

    def holders():
        """The kinds that hold a recipe with the retry and without the spare step."""
        found = set()
        for batch in reading.with_keys(Sealed.objects.keyed()):
            for sealed, key in batch:
                text = b"".join(reading.plaintext(sealed, key))
                if b'"retry_of"' in text and (b"spare" not in text or b'"minimized"' in text):
                    found.add(sealed.kind)
        return found

    assert {"capsule", "recipe", "run", "search_report", "case_form"} <= holders()

    erase(project, capsule=small.id)

    assert holders() == set()
    assert client.get(f"minimizations/{search}/attempts").status_code == 410
    assert "erased" in ok(client.get(f"regression-cases/{case.id}"))["obstacle"]
    assert [version["number"] for version in ok(client.get(f"{route}/recipes"))["results"]] == [1]
    assert small.supersedes.contents.recipe == padded.contents.recipe
    ok(client.post(f"{route}/members", {"id": str(approver.id)}))
    browser = signed_in(approver)
    assert {browser.get(f"/p/shop/{route}{tab}").status_code for tab in ("", "/recipe")} == {200}
