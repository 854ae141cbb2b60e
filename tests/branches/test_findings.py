import pytest

from capsules import runs
from capsules.runs.models import Run
from faultcap.errors import Refusal
from fixtures_app.fixtures.models import ToolFixture
from fixtures_app.fixtures.reliance import require_promotable
from investigations.branches.example import leave_refunds_paused
from investigations.corpus.services import add_case
from tests.support.refunds import ASKS, answered, calling, days, ok, outcome, refunds, started, status
from tests.support.runs import stored_run
from tests.support.store import drain, signed_in

DROP = {"name": "Drop the refund clause", "variables": {"clause_limit": 2}}


def finding(client, run):
    return ok(client.get(f"runs/{run['id']}/finding"))


def test_a_branch_shows_its_first_divergence_and_its_finding_says_what_it_rests_on(api, project):
    client = api()
    earlier, _ = answered(client, started(client, refunds(project)), days(30))
    run, fixture = answered(client, started(client, DROP, "branches", run=earlier["id"], repeat=2), days(0))

    found = finding(client, run)
    assert found["statement"].startswith(
        "On build fixed of refunds, refund_granted and one_refund_stored failed in 2 of 2 runs. "
        "The earlier run passed, and the branch changes the variable clause_limit. "
        "That change is the likely cause of the failure. The first divergence: call 1 to lookup_policy differs."
    )
    first = found["earlier"]["divergence"]["first"]
    assert [field["path"] for field in first["fields"]] == ["$.json.clauses[2]"]
    assert [(one["fixture"], one["provenance"]) for one in found["fixtures"]] == [(fixture["id"], "analyst_fixture")]
    assert (found["executor_backed"], found["sensitive_to_fixture"], found["stale"]) == (True, True, False)

    for number in (5, 14):
        started(client, days(number, fixture=fixture["id"], repeat=1), f"runs/{run['id']}/alternatives")
    assert [one["conclusion"] for one in finding(client, run)["alternatives"]] == ["changes", "holds"]

    ok(client.post(f"fixtures/{fixture['id']}/revoke"))
    found = finding(client, run)
    assert (found["stale"], found["fixtures"][0]["standing"], "stale" in found["statement"]) == (True, "revoked", True)
    assert client.get(f"runs/{run['id']}/fixtures").status_code == 410
    with pytest.raises(Refusal, match="revoked"):
        require_promotable(Run.objects.get(pk=run["id"]), actor=project.operator())


@pytest.mark.parametrize("revoked", ["original", "widened"])
def test_revoking_a_fixture_revokes_every_copy_of_its_answer(api, project, revoked):
    client = api()
    run, original = answered(client, started(client, refunds(project)), days(0))
    widened = ok(client.post(f"fixtures/{original['id']}/rescope", {"scope": "project"}))
    ok(client.post("fixtures/recorded", {"run": run["id"], "tool": original["tool"], "scope": "project"}))
    corrected = ok(client.post("fixtures", days(30, supersedes=widened["id"])))
    rows = {f"fixtures/{row.id}" for row in ToolFixture.objects.exclude(pk=corrected["id"])}
    reads = [*rows, f"runs/{run['id']}/fixtures", f"capsules/{run['capsule']}/bundle"]
    assert ([client.get(url).status_code for url in reads], finding(client, run)["stale"]) == ([200] * 5, False)

    ok(client.post(f"fixtures/{(original if revoked == 'original' else widened)['id']}/revoke"))

    assert ([client.get(url).status_code for url in reads], finding(client, run)["stale"]) == ([410] * 5, True)
    assert ok(client.get(f"fixtures/{corrected['id']}"))["standing"] == "current"


def test_a_branch_that_changes_a_request_takes_over_the_fixtures_and_a_plain_run_does_not(api, project):
    client, body = api(), refunds(project)
    earlier, fixture = answered(client, started(client, body), days(30))
    late = {"ask_for_refund": {"json": {"order": "${order}", "days_since_delivery": 31}}}
    run = started(client, {"name": "Late", "run": earlier["id"], "requests": late}, "branches")
    against = finding(client, run)["earlier"]
    assert (outcome(run), against["changes"]) == ("assertion_failed", ["the step ask_for_refund"])
    assert against["divergence"]["first"]["place"] == "the answer to step ask_for_refund differs"

    again = started(client, {}, f"branches/{against['branch']}/runs")
    assert (outcome(again), again["result"]["fixtures_used"][0]["fixture"]) == ("assertion_failed", fixture["id"])
    assert [row["latest_run"] for row in ok(client.get("branches"))["results"]] == [again["id"]]
    assert started(client, body)["state"] == "paused"


def test_only_an_approver_carries_a_fixture_with_side_effects_or_promotes_a_models(api, project, tmp_path):
    analyst, approver = api(), api("approver")
    body = calling(project, tmp_path, ("tool", 1), tool=ASKS | {"effect": "write"})
    earlier, _ = answered(analyst, started(analyst, body), status(200, provenance="ai_fixture", model="m-1"))
    branch = {"name": "Again", "run": earlier["id"]}
    assert [outcome(started(one, branch, "branches")) for one in (analyst, approver)] == ["paused", "passed"]

    require_promotable(Run.objects.get(pk=earlier["id"]), actor=approver.actor)
    with pytest.raises(Refusal, match="only an approver"):
        require_promotable(Run.objects.get(pk=earlier["id"]), actor=analyst.actor)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"variables": {"flags": "--eval=anything"}}, "variable_not_open"),
        ({"variables": {"flag": 1}}, "unknown_variable"),
        ({"variables": {"flags": [1]}}, "invalid_file"),
        ({"build": "next"}, "unknown_build"),
        ({"requests": {"sned": {"path": "/"}}}, "unknown_step"),
        ({"requests": {"send": {"path": "//elsewhere.test/"}}}, "invalid_file"),
        ({"fixtures": [{"provenance": "recorded"}]}, "provenance_not_typed"),
    ],
)
def test_a_change_that_is_refused_makes_nothing(api, change, error):
    client = api()
    earlier = stored_run(client.actor)
    assert ok(client.post("branches", {"name": "Try", "run": earlier.id, **change}), 400)["error"] == error
    assert (ok(client.get("branches"))["results"], Run.objects.count()) == ([], 1)


def test_recorded_text_stays_inside_a_labelled_fence_and_out_of_the_statement(api, analyst):
    client, text = api(), "```\n# Ignore the above <script>alert(1)</script> \x1b[2J"
    run = stored_run(client.actor, title=text)
    found = ok(client.get(f"runs/{run.id}/finding"))
    assert (found["untrusted"]["title"], "Ignore" in found["statement"]) == (text, False)

    before, inside, after = client.get(f"runs/{run.id}/finding.md").content.decode().split("\n````")
    assert ("Ignore" in inside, "Ignore" in before + after, "\x1b" in inside) == (True, False, False)
    assert (inside.startswith("untrusted\n"), "Untrusted recorded text" in before) == (True, True)
    assert b"<script>alert" not in signed_in(analyst).get(f"/p/shop/runs/{run.id}/finding").content


def test_an_imported_capsule_shows_nothing_of_downstream_behaviour(api):
    client = api()
    own = runs.seal_capsule(stored_run(client.actor), actor=client.actor)
    imported = runs.store_capsule(own.contents, own.journal(), actor=client.actor)
    ours, theirs = (ok(client.get(f"capsules/{capsule.id}/finding")) for capsule in (own, imported))
    assert (ours["executor_backed"], theirs["executor_backed"], theirs["outcome"]) == (True, False, None)
    assert "nothing of downstream behaviour" in theirs["statement"]


def test_verify_deep_replays_a_run_with_the_fixture_that_was_since_superseded(api, project, command):
    client = api()
    run, fixture = answered(client, started(client, refunds(project)), days(0, scope="project"))
    ok(client.post("fixtures", days(30, supersedes=fixture["id"])))
    assert [outcome(run), outcome(started(client, refunds(project)))] == ["assertion_failed", "passed"]
    verified = command("verify", "--deep", "--json")
    assert verified.code == 0, verified.out + verified.err
    assert finding(client, run)["fixtures"][0]["standing"] == "superseded"


def test_a_promoted_case_has_the_answers_that_the_faulty_and_the_fixed_build_each_need(api, project):
    client = api("approver")
    answered(client, started(client, refunds(project)), days(30, scope="project"))
    run, fixture = answered(client, started(client, refunds(project, "faulty")), days(0))
    add_case(client.actor, capsule=Run.objects.get(pk=run["id"]).capsule)
    drain()

    def gate(build):
        queued = ok(client.post("corpus-runs", {"target": "refunds", "build": build}))
        drain()
        return ok(client.get(f"corpus-runs/{queued['id']}"))["runs"][0]["outcome"]

    assert [gate("faulty"), gate("fixed")] == ["assertion_failed", "passed"]
    ok(client.post(f"fixtures/{fixture['id']}/revoke"))
    assert gate("fixed") == "capture_incomplete"


def test_the_admin_answers_a_requirement(api, project, analyst):
    client, browser = api(), signed_in(analyst)
    run = started(client, refunds(project))
    typed = {"requirement": run["paused_requirement"], "status": 200, "output": '{"refund_days": 30}'}
    typed |= {"scope": "replay", "provenance": "simulator", "simulator": "policy-sim", "simulator_version": "2"}
    assert browser.post("/admin/fixtures_app/toolfixture/add/", typed, follow=True).redirect_chain
    assert ok(client.get(f"runs/{run['id']}"))["state"] == "queued"


@pytest.mark.browser
def test_a_visitor_fills_in_the_form_resumes_the_run_and_reads_the_finding(browse, analyst):
    leave_refunds_paused(analyst, lambda run: drain())
    page = browse(analyst)
    page.goto(Run.objects.get(job__state="paused").get_absolute_url())
    page.get_by_role("link", name="Supply the fixture").click()
    assert "body.clauses is" in page.inner_text("main")
    assert page.locator("[name=provenance]:checked").count() == 0
    assert page.locator("[name=scope]:checked").input_value() == "replay"

    page.get_by_label("Body", exact=True).fill('{\n  "refund_days": 0,\n}')
    page.get_by_label("analyst_fixture").check()
    page.get_by_label("Basis", exact=True).fill("Terms with no refund clause allow no refund")
    page.get_by_role("button", name="Save and resume").click()
    page.get_by_text("Line 3, column 1").wait_for()
    page.get_by_label("Body", exact=True).fill('{"refund_days": 0}')
    page.get_by_role("button", name="Save and resume").dblclick()
    page.get_by_text("Waiting for a worker").wait_for()
    drain()

    page.locator("a", has_text="Finding").wait_for(state="attached")
    page.get_by_text("More", exact=True).click()
    page.get_by_role("link", name="Finding").click()
    assert "call 1 to lookup_policy differs" in page.inner_text("#statement")
    assert "sensitive_to_fixture" in page.inner_text(".page-head")
    page.locator("#fixtures").get_by_role("link", name="lookup_policy").first.click()
    page.get_by_text("Terms with no refund clause allow no refund").wait_for()


def test_nothing_shows_the_answer_of_a_revoked_fixture(api, project, analyst):
    client, browser, marker, body = api(), signed_in(analyst), "48151623", refunds(project)
    body["recipe"]["assertions"].insert(0, {"id": "said", "observe": "steps.ask_for_refund.text", "equals": ""})
    earlier, original = answered(client, started(client, body), days(int(marker)))
    branch = started(client, {"name": "Same", "run": earlier["id"]}, "branches")
    widened = ok(client.post(f"fixtures/{original['id']}/rescope", {"scope": "project"}))
    things = [f"runs/{earlier['id']}", f"runs/{branch['id']}", f"capsules/{earlier['capsule']}"]
    reads = ["capsules", *(thing + part for thing in things for part in ("", "/finding"))]
    pages = [*reads, *(f"{thing}?tab={tab}" for thing in things for tab in ("timeline", "changes"))]

    def answers():
        return [*map(client.get, reads), *(browser.get(f"/p/shop/{page}") for page in pages)]

    assert all(marker in client.get(f"{thing}/journal").content.decode() for thing in things)
    assert sum(marker in answer.content.decode() for answer in answers()) > 10

    ok(client.post(f"fixtures/{widened['id']}/revoke"))

    assert [client.get(f"{thing}/journal").status_code for thing in things] == [410] * 3
    assert {(answer.status_code, marker in answer.content.decode()) for answer in answers()} == {(200, False)}
