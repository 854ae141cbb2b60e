from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from capsules import vault
from faultcap import seam
from faultcap.errors import Refusal
from investigations.corpus.services import add_case
from tests.support.engine import cli, holds
from tests.support.runs import chat_recipe, stored_capsule
from tests.support.store import drain, signed_in

EMAIL = "noor@example.test"
PLAIN = {"json": {"n": 1}}


def run_corpus(client, build, **more):
    started = client.post("corpus-runs", {"target": "app", "build": build, **more})
    assert started.status_code == 202
    drain()
    return client.get(f"corpus-runs/{started.json()['id']}").json()


def test_a_case_goes_to_git_under_pseudonyms_and_stays_red_from_its_loss_until_it_is_retired(
    reproduce, approver, api, remote, site_url, target_file, tmp_path, project
):
    capsule = reproduce({"json": {"email": EMAIL}})
    case = add_case(approver, capsule=capsule)
    assert api("viewer").get(f"regression-cases/{case.id}").json()["proof"] == "pending"
    drain()
    folder = tmp_path / "cases"

    def gate(build, *source):
        return remote("gate", *source, "--target", target_file, "--build", build)

    [name] = remote("cases", "pull", folder, "--server", site_url).json["cases"]
    assert "email" in (folder / name / "recipe.yaml").read_text()
    assert EMAIL not in (folder / name / "recipe.yaml").read_text()
    assert (gate("faulty", folder).returncode, gate("fixed", "--server", site_url).returncode) == (1, 0)

    vault.revoke(project, [capsule.content])
    red = gate("fixed", "--server", site_url)
    assert (red.returncode, red.json["cases"][0]["outcome"]) == (1, "capture_incomplete")
    remote("cases", "pull", folder, "--server", site_url)
    assert [path.name for path in folder.iterdir()] == ["cases.lock"]
    assert "revoked" in gate("fixed", folder).json["cases"][0]["reason"]

    assert api("analyst").post(f"regression-cases/{case.id}/retire", {}).status_code == 403
    assert api("approver").post(f"regression-cases/{case.id}/retire", {"reason": "Revoked"}).status_code == 200
    assert len(remote("cases", "pull", folder, "--server", site_url).json["removed"]) == 1
    assert gate("fixed", folder).json["summary"] == "There are no cases, so nothing was measured"


def test_a_case_whose_failure_is_lost_in_sanitizing_never_passes(reproduce, approver, api):
    needs_the_very_address = holds("state.items[0].body.contains('oor@e' + 'xample')", False)
    case = add_case(approver, capsule=reproduce({"json": {"email": EMAIL}}, needs_the_very_address))
    drain()
    client = api("analyst")
    assert client.get(f"regression-cases/{case.id}").json()["proof"] == "lost"
    assert run_corpus(client, "fixed")["summary"] == "0 passed, 0 failed, 1 not measured, of 1"


def test_the_corpus_keeps_the_builds_on_either_side_of_a_failure(reproduce, approver, analyst, api):
    case = add_case(approver, capsule=reproduce(PLAIN, title="<script>twice</script>"))
    client = api("analyst")
    assert client.get("regression-cases").json()["results"][0]["status"] == "not_measured"
    good, bad = run_corpus(client, "fixed"), run_corpus(client, "faulty", cases=[str(case.id)])
    assert (good["passed"], bad["passed"]) == (True, False)
    [listed] = client.get("regression-cases").json()["results"]
    assert (listed["status"], listed["last_passing"]["build"], listed["first_failing"]["build"]) == (
        "failed",
        "fixed",
        "faulty",
    )
    pages = signed_in(analyst)
    assert "0 passed, 1 failed, 0 not measured, of 1" in pages.get("/p/shop/corpus").text
    for path in ("corpus", f"corpus/{case.id}", f"corpus/runs/{bad['id']}"):
        assert "&lt;script&gt;twice" in pages.get(f"/p/shop/{path}").text

    tomorrow = str((seam.now() + timedelta(days=1)).date())
    assert api("approver").post(f"regression-cases/{case.id}/open", {"until": tomorrow}).json()["status"] == "open"
    passed = [client.get(f"corpus-runs/{run['id']}").json()["passed"] for run in (good, bad)]
    assert passed == [False, True]


def test_concurrency_variants_have_their_own_results_and_do_not_gate(approver, analyst, api, chat_target, command):
    plain = chat_recipe()
    plain["faults"], plain["assertions"] = [], plain["assertions"][:1]
    client = api("analyst")
    run = client.post("runs", {"target": "chat", "build": "faulty", "recipe": plain}).json()
    drain()
    add_case(approver, capsule=chat_target.runs.get(id=run["id"]).capsule)
    drain()
    done = run_corpus(client, "fixed", target="chat", variants=True)
    assert sorted((row["part"], row["gates"], row["outcome"]) for row in done["runs"]) == [
        ("original", True, "passed"),
        ("variant", False, "passed"),
    ]
    assert command("verify", "--deep").code == 0
    assert "Concurrency variant 1" in signed_in(analyst).get("/p/shop/corpus").text


def test_promotion_is_refused_to_an_analyst_twice_and_for_what_cannot_be_classified(reproduce, analyst, approver):
    def refusal(actor, capsule):
        with pytest.raises(Refusal) as caught:
            add_case(actor, capsule=capsule)
        return caught.value

    capsule = stored_capsule(analyst)
    assert refusal(analyst, capsule).status == 403
    add_case(approver, capsule=capsule)
    assert refusal(approver, capsule).code == "already_promoted"
    assert refusal(approver, reproduce({"body_base64": "AAECAwQFBgcI"})).code == "unsafe_export"


def test_the_list_makes_the_same_queries_for_more_cases(analyst, approver, api):
    client = api("viewer")

    def queries_with(more):
        for _ in range(more):
            add_case(approver, capsule=stored_capsule(analyst))
        client.get("regression-cases")
        with CaptureQueriesContext(connection) as queries:
            client.get("regression-cases")
        return len(queries)

    assert queries_with(1) == queries_with(3)


def test_a_server_that_refuses_is_not_a_green_gate(site_url, target_file):
    done = cli("gate", "--server", site_url, "--token", "wrong", "--target", target_file, "--build", "fixed", "--json")
    assert (done.returncode, done.json["error"]) == (2, "server_refused")
