"""The run and capsule pages, as HTML."""

import io

import pytest
from selectolax.lexbor import LexborHTMLParser

from capsules import runs, vault
from capsules.runs.models import Run
from faultcap.spec import journal as j
from faultcap.spec.loading import load_recipe
from faultcap.spec.result import EXIT_CODES
from projects.actors.members import restrict_to
from projects.pages.tags import badge
from tests.judge.journals import Story
from tests.support.runs import CHAT, stored_capsule, stored_run
from tests.support.store import signed_in

LOST_ACK = [{"kind": "lose_ack", "at": "send"}]


@pytest.fixture
def visit(analyst):
    browser = signed_in(analyst)

    def page(url):
        answer = browser.get(url)
        assert answer.status_code == 200
        return LexborHTMLParser(answer.text)

    return page


def texts(page, selector):
    return [" ".join(node.text().split()) for node in page.css(selector)]


def link(page, label):
    return next(node.attributes["href"] for node in page.css("a") if node.text() == label)


def test_six_outcomes_have_six_labels_and_only_a_pass_is_green():
    badges = {outcome: LexborHTMLParser(badge(outcome)).css_first("span") for outcome in EXIT_CODES}

    assert len({node.text() for node in badges.values()}) == 6
    assert [outcome for outcome, node in badges.items() if "good" in node.attributes["class"]] == ["passed"]


def test_the_page_opens_at_the_first_failed_assertion(visit, analyst):
    story = Story().answer("first", {"n": 1}).answer("second", {"n": 2}).answer("third", {"n": 3})
    recipe = story.recipe(*({"observe": f"steps.{step}.json.n", "equals": 1} for step in ("first", "second", "third")))

    page = visit(stored_run(analyst, story=story, recipe=recipe).get_absolute_url())

    assert texts(page, ".timeline [aria-current] .what") == ['200 {"n":2}']
    assert texts(page, "#event h3")[:2] == ["Input", "Output"]
    assert "1 of 3 assertions held" in texts(page, "summary")
    third = visit(page.css(".sources a")[1].attributes["href"])
    assert '"n": 3' in texts(third, "#event pre")[1]


def test_an_effect_stays_under_its_cause_whatever_the_clocks_say(visit, analyst):
    story = Story().answer("send").answer("later")
    request = next(event for event in story.recorder.events if isinstance(event, j.RequestSent))
    story.add(j.Effect(dependency="push", occurrence=1, method="POST", path="/", cause=request.seq))
    story.recorder.events[-1].at_ms = -500

    rows = texts(visit(stored_run(analyst, story=story).get_absolute_url()), ".timeline .what")

    assert rows.index("GET /") < rows.index("effect on push: POST /") < rows.index("later")


def test_a_fault_that_never_fired_and_a_gap_in_capture_say_so(visit, analyst):
    story = Story().answer("send", j.Body("{", missing="truncated"))
    story.add(j.FaultMissed(fault=0, kind="lose_ack", reason="the commit was not confirmed"))
    recipe = story.recipe({"observe": "steps.send.status", "equals": 200}, faults=LOST_ACK)

    page = visit(stored_run(analyst, story=story, recipe=recipe).get_absolute_url())

    assert texts(page, ".timeline .gap .what") == [
        "200 (body truncated)",
        "fault lose_ack never fired: the commit was not confirmed",
    ]
    assert "lose_ack at send never fired" in texts(page, ".facts dd")
    assert texts(page, ".page-head .badge") == ["capture incomplete"]


def test_an_event_shows_its_fixture_and_the_state_on_each_side(visit, analyst):
    story = Story().answer("send").probe("orders", [], moment="before").effect("policy")
    call = story.recorder.events[-1].seq
    use = j.FixtureUsed(tool="policy", args_hash="h", provenance="ai_fixture", evidence={"model": "m-1"}, cause=call)
    story.add(use, j.EffectAnswered(dependency="policy", status=200, source="fixture", cause=call))
    story.probe("orders", [{"id": 1}])

    page = visit(f"{stored_run(analyst, story=story).get_absolute_url()}?event={call}")

    assert texts(page, "#event dd")[0].startswith("ai_fixture")
    assert texts(page, "#event summary") == [
        "Before: orders, 0 rows, read before the steps",
        "After: orders, 1 row, read after the steps",
    ]


def test_a_long_run_loads_in_portions_with_jumps_to_the_fault_and_the_failure(visit, analyst):
    story = Story()
    for number in range(1250):
        story.answer("send" if number == 1200 else f"step_{number}")
        if number == 300:
            story.add(j.FaultFired(fault=0, kind="lose_ack", boundary="acknowledgement lost, after commit"))

    page = visit(stored_run(analyst, story=story).get_absolute_url())

    assert len(page.css(".timeline li")) <= 200
    assert "send" in texts(page, ".timeline .what")
    assert not page.css(".timeline .fault")
    at_fault = visit(link(page, "Jump to the fault"))
    assert texts(at_fault, ".fault [aria-current] .what") == ["fault lose_ack: acknowledgement lost, after commit"]
    assert texts(visit(link(at_fault, "Later events")), ".timeline .what") != texts(at_fault, ".timeline .what")
    assert "send" in texts(visit(link(at_fault, "Jump to the failure")), ".timeline .what")


def test_every_event_of_a_journal_opens(visit, analyst):
    story = Story().answer("send", j.Body.of(b"\xff\x00")).stream("inbox", {"a": 1}).effect("push")
    story.probe("orders", None, error="no such table").add(j.Logged(service="target", text="x" * 30_000))
    run = stored_run(analyst, story=story.add(j.NoAnswer(step="send", reason="reset", cause=4)))

    for event in run.journal().events:
        assert event.type in texts(visit(f"{run.get_absolute_url()}?event={event.seq}"), "#event code")
    for beyond in ("event=9999", "event=-1", "event=²", "repeat=2"):
        assert signed_in(analyst).get(f"{run.get_absolute_url()}?{beyond}").status_code == 404


def test_a_bad_recipe_comes_back_with_its_line_and_the_input(analyst, chat_target):
    typed = "format: 1\r\nstepz: []\r\n"

    page = signed_in(analyst).post("/p/shop/runs/new", {"build": "chat/faulty", "recipe": typed, "repeat": 1})

    assert "line 2" in texts(LexborHTMLParser(page.text), ".notice")[0]
    assert "stepz: []" in LexborHTMLParser(page.text).css_first("textarea").text()
    assert not Run.objects.exists()


def test_a_recipe_file_saved_on_windows_starts_a_run(analyst, chat_target):
    file = io.BytesIO((CHAT / "recipe.yaml").read_text().replace("\n", "\r\n").encode("utf-8-sig"))

    started = signed_in(analyst).post("/p/shop/runs/new", {"build": "chat/fixed", "file": file, "repeat": 2})

    assert started["Location"] == Run.objects.get(build="fixed", repeat=2).get_absolute_url()


def test_running_again_keeps_the_restriction(visit, analyst):
    earlier = stored_run(analyst, scope=restrict_to(analyst))
    url = link(visit(earlier.get_absolute_url()), "Run again")

    signed_in(analyst).post(
        url, {"build": "chat/fixed", "recipe": visit(url).css_first("textarea").text(), "repeat": 1}
    )

    again = Run.objects.get(build="fixed")
    assert (again.scope, again.recipe) == (earlier.scope, earlier.recipe)


def test_an_old_link_says_when_its_content_went(analyst, project):
    capsule, browser = stored_capsule(analyst), signed_in(analyst)
    assert "Sent twice" in browser.get(capsule.get_absolute_url()).text

    vault.destroy(project, [capsule.content])

    page = browser.get(capsule.get_absolute_url())
    assert page.status_code == 410
    assert "was deleted on 20" in page.text
    assert "No capsules yet" in browser.get("/p/shop/capsules").text


def test_later_failures_fold_away_and_what_was_not_measured_does_not(visit, analyst):
    story = Story().answer("send", {"n": 2})
    observed = ("steps.send.json.n", "steps.send.json.absent", "steps.send.status", "steps.send.json.n - 1")
    recipe = story.recipe(*({"observe": expression, "equals": 1} for expression in observed))

    page = visit(stored_run(analyst, story=story, recipe=recipe).get_absolute_url())

    assert texts(page, "main > .table .badge") == ["failed", "unmeasured"]
    assert texts(page, ".folds summary") == ["1 more of 4 assertions failed", "1 of 4 assertions held"]
    assert texts(page, ".folds .badge") == ["failed", "held"]


def test_a_job_links_to_what_it_works_on(visit, analyst, chat_target):
    run = runs.start_run(runs.Plan(chat_target, "fixed", load_recipe(CHAT / "recipe.yaml")), actor=analyst)

    assert link(visit(run.job.get_absolute_url()), str(run)) == run.get_absolute_url()


def test_the_overview_counts_only_runs_that_are_still_there(visit, analyst, project):
    stored_run(analyst)
    vault.destroy(project, [stored_run(analyst).content])

    assert texts(visit("/p/shop/"), ".tile[href$='/runs'] .figure") == ["1"]


def test_a_finding_that_waits_for_nothing_answers_a_poll_by_reloading(analyst):
    answer = signed_in(analyst).get(f"{stored_run(analyst).get_absolute_url()}/finding", headers={"HX-Request": "true"})

    assert answer["HX-Refresh"] == "true"
