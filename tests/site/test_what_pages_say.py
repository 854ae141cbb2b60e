"""Pages open with what happened and one next action, and a message names the cause that it has."""

from datetime import timedelta

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from capsules import jobs, runs
from faultcap import seam
from faultcap.judge.outcome import judge
from faultcap.search.minimize import does_not_pass
from faultcap.search.runs import Run
from faultcap.spec import journal as j
from faultcap.spec.loading import load_target
from faultcap.spec.recipe import Fault
from investigations.corpus.models import RegressionCase
from investigations.corpus.services import add_case
from projects.pages.tags import when
from tests.judge.journals import Story
from tests.support.engine import write_target
from tests.support.refunds import answered, days, ok, refunds, started
from tests.support.runs import stored_capsule
from tests.support.store import drain, signed_in


@pytest.mark.parametrize(
    ("ahead", "said"),
    [({"days": 90, "seconds": -1}, "in 90 days"), ({"days": -365}, "365 days ago"), ({"minutes": 60}, "in 1 hour")],
)
def test_a_time_is_not_rounded_down(ahead, said):
    assert f">{said}<" in when(seam.now() + timedelta(**ahead))


def test_an_unfired_fault_is_not_called_a_broken_scenario():
    story = Story().answer("send", j.Body("{}")).probe("rows", [])
    recipe = story.recipe({"observe": "size(state.rows)", "equals": 0})

    result = judge(replace(recipe, faults=[Fault(kind="lose_ack", at="send")]), story.journal())

    assert result.assertions[0].reason == "a fault did not fire, so state cannot be judged"


def test_a_search_asks_for_the_fixture_that_is_missing_and_not_for_another_build():
    story = Story().answer("send", j.Body("{}"))
    recipe = story.recipe({"observe": "steps.send.status", "equals": 0})

    def advice():
        journal = story.journal()
        return does_not_pass(Run(recipe=recipe, journal=journal, result=judge(recipe, journal))).detail

    assert "Name a build that has the fix" in advice()
    story.add(j.FixtureRequired(tool="rates", args={}, args_hash="sha256:0", occurrence=1))
    assert ("Add a fixture for rates" in advice(), "Name a build" in advice()) == (True, False)


def test_a_fresh_case_says_that_it_is_being_proved(approver):
    case = add_case(approver, capsule=stored_capsule(approver))
    RegressionCase.objects.update(proof="pending", proof_job=jobs.enqueue("case_proof", actor=approver))
    text = signed_in(approver).get(case.get_absolute_url()).text
    assert ("must be seen to fail once" in text, "Is a worker running" in text) == (True, False)


def test_the_targets_page_says_what_seeds_and_probes_do_and_shows_no_secret(api, member, project, tmp_path):
    seeds = {"user": {"command": ["make-user", "${args.name}", "--password", "hunter2-hunter2"]}}
    databases = {"main": {"engine": "sqlite", "path": "shop.db"}}
    probes = {"orders": {"database": "main", "query": "select id from orders", "key": ["id"]}}
    file = write_target(tmp_path, seeds=seeds, databases=databases, probes=probes)
    runs.register_target(load_target(file), actor=project.operator())

    analyst, viewer = (signed_in(member(role)).get("/p/shop/targets").text for role in ("analyst", "viewer"))

    for said in ("SQLite, in shop.db", "Takes name", "select id from orders", "state.orders"):
        assert (said in analyst, said in viewer) == (True, True), said
    assert ("make-user ${args.name}" in analyst, "hunter2" in analyst, "make-user" in viewer) == (True, False, False)
    [listed] = ok(api().get("targets"))["results"]
    assert ok(api().get(f"targets/{listed['id']}"))["parts"]["seeds"][0]["how"] == []


@pytest.mark.browser
def test_the_sidebar_keeps_the_daily_path_in_view_and_a_capsule_offers_one_action(browse, analyst):
    capsule, page = stored_capsule(analyst), browse(analyst, java_script_enabled=False)
    page.goto("/p/shop/")
    sidebar, head = page.get_by_role("navigation", name="Project"), page.locator(".page-head")
    expect(sidebar.get_by_role("link")).to_have_text(["Overview", "Inbox", "Investigations", "Corpus", "Runs"])

    sidebar.get_by_text("Evidence").press("Enter")
    sidebar.get_by_role("link", name="Capsules").click()
    expect(sidebar.locator("[aria-current]")).to_be_visible()
    page.goto(capsule.get_absolute_url())

    expect(head).to_contain_text("1 of 1 assertion failed")
    expect(head.locator(":is(a.button, button):visible")).to_have_text(["Minimize"])
    expect(page.get_by_text("Privacy policy")).to_be_hidden()
    head.get_by_text("More").press("Enter")
    head.get_by_role("link", name="Compare builds").click()
    expect(page.get_by_label("Candidate")).to_be_visible()


@pytest.mark.browser
def test_a_comparison_leads_to_the_fixture_to_widen_and_says_what_it_rests_on(browse, api, analyst, project):
    client, page = api(), browse(analyst)
    run, _ = answered(client, started(client, refunds(project)), days(30))

    def compare():
        page.goto(f"/p/shop/comparisons/new?run={run['id']}")
        page.get_by_label("Candidate").select_option("fixed")
        page.locator("main form button.primary").click()
        page.wait_for_url(lambda url: "/new" not in url)
        drain()
        page.reload()

    compare()
    expect(page.get_by_role("status")).to_contain_text("indeterminate")
    page.get_by_role("link", name="Widen its scope").click()
    with page.expect_navigation():
        page.get_by_role("button", name="project").click()
    compare()

    expect(page.get_by_role("status")).to_contain_text("both passed")
    expect(page.get_by_text("This rests on 1 typed answer")).to_be_visible()
    [typed] = ok(client.get(f"comparisons/{page.url.rpartition('/')[2]}"))["typed_answers"]
    assert typed["provenance"] == "analyst_fixture"
