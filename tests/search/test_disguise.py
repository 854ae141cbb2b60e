"""Disguising a recipe: on a simulated target where many runs are needed, and as a user runs it."""

import json
import random

import pytest

from faultcap.errors import Refusal
from faultcap.search.disguise.cases import Rules, Subject, disguise
from faultcap.search.runs import Budget
from faultcap.spec.loading import load_recipe
from tests.search.simulated import Reply, Simulated, post, recipe
from tests.support import engine
from tests.support.engine import cli, holds, step, write, write_target

ORDER = {"who": "Mara Okafor", "tier": "platinum", "coupon": "SPRING", "count": 4711}


def disguised(plan, handle, fixed=None, **rules):
    target, other = Simulated(handle), fixed and Simulated(fixed, "fixed")
    passes_on = other and (lambda fixtures, each: other(each))
    result = disguise(Subject([plan]), lambda fixtures, each: target(each), Rules(passes_on=passes_on, **rules))
    assert result.report.runs == len(target.ran) + (len(other.ran) if other else 0)
    return result.subject.recipes[0], result.report


def kept(report):
    return {each.value for each in report.kept}


def fails_for_platinum(step, app):
    app.rows = [{"id": 1}] if step.request.json["tier"] == "platinum" else []


def test_two_of_200_values_and_a_route_take_at_most_20_runs():
    values = {f"f{number}": f"value-{number}" for number in range(200)}

    def handle(step, app):
        app.rows = (
            [{"id": 1}] if (step.request.json["f31"], step.request.json["f170"]) == ("value-31", "value-170") else []
        )
        return Reply(200 if step.request.path == "/submit" else 404)

    new, report = disguised(recipe([post("submit", json=values)]), handle)

    assert (kept(report), report.replaced) == ({"submit", "value-31", "value-170"}, 198)
    assert report.runs <= 20
    assert len(set(new.steps[0].request.json.values()) & set(values.values())) == 2


def test_a_value_stays_if_a_status_or_the_fixed_build_needs_it():
    def buggy(step, app):
        fails_for_platinum(step, app)
        return Reply(200 if step.request.json["count"] == 4711 else 202)

    def fixed(step, app):
        app.rows = [] if step.request.json["coupon"] == "SPRING" else [{"id": 2}]

    new, report = disguised(recipe([post("order", json=ORDER)]), buggy, fixed)

    assert kept(report) == {"platinum", "SPRING", "4711"}
    assert {name for name, value in new.steps[0].request.json.items() if ORDER[name] != value} == {"who"}
    assert {attempt.verdict for attempt in report.attempts} >= {"accepted", "spoiled"}


def test_an_error_that_echoes_a_value_is_the_same_error_and_another_is_not():
    def handle(step, app):
        error = "KeyError" if step.request.json["tier"] == "platinum" else "ValueError"
        return Reply(
            500,
            log=f"{error}: no plan for {step.request.json['who']} in job {random.choices('abcdef', k=9)}\n".replace(
                "', '", ""
            ),
        )

    _, report = disguised(recipe([post("order", json=ORDER)], "steps.order.status", 200), handle)

    assert kept(report) == {"platinum"}


def test_with_no_fixed_build_what_a_failed_assertion_expects_changes_only_with_what_is_sent():
    plan = recipe([post("order", json=ORDER)], "steps.order.json", {"text": "Welcome, Mara", "total": 9422})

    new, report = disguised(plan, lambda step, app: Reply(json={}))

    sent = new.steps[0].request.json
    assert new.assertions[0].equals == {"text": f"Welcome, {sent['who'].split()[0]}", "total": 9422}
    assert (sent["count"], kept(report)) == (4711, {"4711", "9422", "Welcome"})


@pytest.mark.parametrize("seed", range(4))
def test_a_flaky_failure_keeps_no_value_by_bad_luck(seed):
    chance = random.Random(seed)

    def handle(step, app):
        if chance.random() < 0.6:
            fails_for_platinum(step, app)

    _, report = disguised(recipe([post("order", json=ORDER)]), handle)

    assert kept(report) == {"platinum"}
    assert 0 < report.rate.failed < report.rate.runs


def test_names_and_titles_lose_the_values_too_and_a_spent_budget_lists_what_is_untried():
    send = post("order_for_okafor", "/order", json=ORDER, **{"as": "okafor"})
    principals = {"okafor": {"basic": {"user": "okafor", "password": "${fresh.okafor}"}}}
    plan = recipe(
        [send, {"id": "again", "retry_of": "order_for_okafor"}],
        principals=principals,
        title="Okafor's order is lost",
        faults=[{"kind": "lose_ack", "at": "order_for_okafor"}],
        assertions=[{"id": "answered", "observe": "steps.order_for_okafor.status", "equals": 200}],
    )

    new, report = disguised(plan, fails_for_platinum)
    assert "okafor" not in str(new).lower()
    assert [each.value for each in report.written] == [new.title]

    same, report = disguised(plan, fails_for_platinum, budget=Budget(runs=1))
    assert (same, report.ending, report.replaced) == (plan, "budget_spent", 0)
    assert kept(report) >= {"Mara Okafor", "SPRING"}


def test_a_recipe_that_passes_is_refused():
    with pytest.raises(Refusal, match="nothing to disguise"):
        disguised(recipe([post("order", json=ORDER)]), lambda step, app: None)


def test_the_command_disguises_fixtures_with_their_recipe_and_cases_add_offers_it(tmp_path):
    asks = {
        "dependencies": {"tool": {"effect": "read", "mode": "pause_for_fixture"}},
        "env": {"TOOL": "${dependencies.tool}"},
    }
    steps = [
        step("ask", "/call?to=TOOL", "POST", {"json": {"about": "lupus"}}, expect=200),
        step("send", "/items", "PUT", {"headers": {"Idempotency-Key": "k"}, "json": {"about": "lupus"}}, expect=201),
        {"id": "again", "retry_of": "send"},
    ]
    plan = write(tmp_path / "recipe.yaml", engine.recipe(steps, holds("size(state.items)", 1), title="Lupus twice"))
    on = ("--target", write_target(tmp_path / "target", **asks), "--build")
    [call] = cli("run", plan, *on, "faulty", "--json").json["requirements"]
    fixture = {"tool": "tool", "args": call["args"], "output": {"json": {"doctor": "Okafor"}}}
    evidence = {"provenance": "analyst_fixture", "author": "ann", "basis": "What Okafor said"}
    answers = write(tmp_path / "answers.yaml", {"format": 1, "fixtures": [fixture | evidence]})
    given = (*on, "faulty", "--passes-on", "fixed", "--fixtures", answers, "--json")
    out = tmp_path / "out" / "case.yaml"

    done = cli("disguise", plan, *given, "--out", out)

    assert done.returncode == 0, done.stderr
    assert {"where": "steps.ask.request.path", "value": "TOOL"} in done.json["kept"]
    assert load_recipe(out).steps[1].request.json == load_recipe(out).steps[0].request.json
    replay = ("run", out, "--fixtures", done.json["fixtures"], *on)
    assert [cli(*replay, build).returncode for build in ("faulty", "fixed")] == [1, 0]

    added = cli("cases", "add", tmp_path / "cases", plan, *given, "--disguise", "--repeat", 1)
    assert added.json["disguise"]["kept"] == done.json["kept"]
    files = [path for folder in ("out", "cases") for path in (tmp_path / folder).rglob("*") if path.is_file()]
    written = json.dumps({str(path.relative_to(tmp_path)): path.read_text() for path in files}).lower()
    assert [word for word in ("lupus", "okafor", "doctor") if word in written] == ["doctor"]
