from xml.etree.ElementTree import fromstring

import msgspec
import pytest

from faultcap.cli.junit import junit
from faultcap.judge import repeats
from faultcap.judge.opaque import opaque
from faultcap.judge.outcome import judge
from faultcap.judge.timeline import describe, timeline
from faultcap.spec import journal as j
from tests.judge.journals import Story

OK = {"observe": "steps.read.status", "equals": 200}
FAILING = {"observe": "steps.read.status", "equals": 201}
DELAY = {"kind": "delay", "at": {"dependency": "push", "occurrence": [1, 2]}, "for": "1s"}


def judged(story, *assertions, **more):
    return judge(story.recipe(*assertions, **more), story.journal())


def test_a_clean_run_passes_with_full_coverage():
    result = judged(Story().answer("read"), OK)

    assert (result.outcome, result.gaps) == ("passed", [])
    assert msgspec.to_builtins(result.coverage) == {
        "steps": {"done": 1, "of": 1},
        "faults": {"done": 0, "of": 0},
        "assertions": {"done": 1, "of": 1},
    }


@pytest.mark.parametrize(
    ("answered", "expected", "verdict"),
    [
        (1, {"equals": 1.0}, "held"),
        (True, {"equals": 1}, "failed"),
        (0, {"equals": False}, "failed"),
        ({"a": [1]}, {"equals": {"a": [True]}}, "failed"),
        ("1", {"equals": 1}, "failed"),
        (None, {"equals": None}, "held"),
        (1, {"one_of": [True, 2]}, "failed"),
        (2, {"one_of": [True, 2]}, "held"),
        (2, {"at_most": 2}, "held"),
        (3, {"at_most": 2}, "failed"),
        (1, {"at_least": 2}, "failed"),
        (True, {"at_least": 1}, "unmeasured"),
        ("10", {"at_most": 20}, "unmeasured"),
        (None, {"at_most": 20}, "unmeasured"),
        (7, {"equals": "${kept}"}, "held"),
        ("id 7", {"equals": "id ${kept}"}, "held"),
        (6, {"at_least": "${kept}"}, "failed"),
        (None, {"equals": "${never_captured}"}, "unmeasured"),
    ],
)
def test_what_is_observed_is_compared_as_json(answered, expected, verdict):
    story = Story().answer("read", {"value": answered}).add(j.Captured(name="kept", value=7))

    assert judged(story, {"observe": "steps.read.json.value", **expected}).assertions[0].verdict == verdict


@pytest.mark.parametrize(
    ("spoil", "outcome", "reason"),
    [
        (lambda s: s.add(j.ProcessExited(service="worker", code=0)), "measurement_failed", "worker process exited"),
        (lambda s: s.probe("rows", None, error="no such table"), "measurement_failed", "no such table"),
        (lambda s: s.probes.update(rows=[]), "measurement_failed", "rows was not read"),
        (lambda s: s.stream("inbox", early="reset"), "measurement_failed", "inbox closed early"),
        (lambda s: s.stream("inbox", opened=False), "measurement_failed", "inbox never opened"),
        (lambda s: s.steps.append({"id": "b", "request": {"path": "/"}}), "measurement_failed", "b did not finish"),
        (lambda s: s.add(j.ScenarioBroke(reason="got 500")), "measurement_failed", "got 500"),
        (lambda s: s.add(j.ToolReported(step="t", tool="k6", cases=[])), "measurement_failed", "holds no case"),
        (lambda s: s.answer("big", j.Body("{", missing="truncated")), "capture_incomplete", "big was truncated"),
        (lambda s: s.effect("push", j.Body(missing="omitted")), "capture_incomplete", "push was omitted"),
        (lambda s: s.add(j.FixtureRequired(tool="geo", args={}, args_hash="h")), "capture_incomplete", "geo needs"),
        (lambda s: s.add(j.CallBlocked(destination="sms", reason="blocked")), "policy_blocked", "call to sms"),
        (lambda s: s.add(j.GapFound(outcome="provisioning_failed", reason="no port")), "provisioning_failed", "port"),
    ],
)
def test_a_gap_rules_out_a_pass_though_every_assertion_held(spoil, outcome, reason):
    story = Story().answer("read")
    spoil(story)

    result = judged(story, OK)

    assert [each.verdict for each in result.assertions] == ["held"]
    assert result.outcome == outcome
    assert reason in result.reason


def test_a_journal_with_no_end_never_passes():
    story = Story().answer("read")

    assert judge(story.recipe(OK), story.journal(finished=False)).outcome == "measurement_failed"


def test_a_recipe_that_still_needs_values_is_incomplete():
    assert judged(Story().answer("read"), OK, needs=["api_key"]).outcome == "capture_incomplete"


def test_a_fault_that_fired_only_in_part_leaves_its_effects_unjudged():
    story = Story().answer("read").effect("push").add(j.FaultFired(fault=0, kind="delay", boundary="held"))
    two_pushes = {"observe": "size(effects.push)", "equals": 2}

    result = judged(story, OK, two_pushes, faults=[DELAY])

    assert (result.outcome, result.coverage.faults.done) == ("measurement_failed", 0)
    assert [each.verdict for each in result.assertions] == ["held", "unmeasured"]


def test_the_first_row_of_the_table_decides_and_the_rest_are_gaps():
    story = Story().answer("read").probe("rows", None, error="locked")
    assert judged(story, FAILING).outcome == "assertion_failed"

    result = judged(story.add(j.CallBlocked(destination="sms", reason="blocked")), FAILING)

    assert result.outcome == "policy_blocked"
    assert [gap.outcome for gap in result.gaps] == ["assertion_failed", "measurement_failed"]


def test_a_failure_needs_only_the_bodies_that_were_judged():
    story = Story().answer("read").answer("big", j.Body("{", missing="truncated"))

    assert judged(story, FAILING).outcome == "assertion_failed"
    assert judged(story, FAILING, {"observe": "steps.big.json", "equals": None}).outcome == "capture_incomplete"


@pytest.mark.parametrize(
    ("results", "outcome"),
    [
        (["passed", "skipped"], "passed"),
        (["passed", "failed"], "assertion_failed"),
        (["passed", "error"], "measurement_failed"),
        (["skipped"], "measurement_failed"),
    ],
)
def test_each_case_of_a_tool_is_an_assertion(results, outcome):
    cases = [j.ToolCase("same name", each) for each in results]

    result = judged(Story().answer("read").add(j.ToolReported(step="suite", tool="pytest", cases=cases)))

    assert result.outcome == outcome
    assert len({each.id for each in result.assertions}) == len(results) - results.count("skipped")
    assert bool(result.not_measured) == ("skipped" in results)


def test_one_failure_is_never_outvoted_and_the_interval_leaves_out_unmeasured_runs():
    story = Story().answer("read")
    passed, failed = judged(story, OK), judged(story, FAILING)
    blocked = judged(story.add(j.CallBlocked(destination="sms", reason="blocked")), OK)

    result = repeats.combine([passed, blocked, failed, passed])

    assert (result.outcome, [gap.outcome for gap in result.gaps]) == ("assertion_failed", ["policy_blocked"])
    assert msgspec.structs.astuple(result.repeats) == (4, 1, 3, (0.06, 0.79))
    assert repeats.combine([passed, blocked, passed]).outcome == "policy_blocked"


@pytest.mark.parametrize(
    ("failed", "measured", "interval"),
    [(5, 5, (0.57, 1.0)), (0, 5, (0.0, 0.43)), (50, 100, (0.4, 0.6)), (0, 1000, (0.0, 0.01)), (0, 0, None)],
)
def test_the_wilson_interval(failed, measured, interval):
    assert repeats.wilson(failed, measured) == interval


def test_junit_holds_recorded_text_as_text_and_shows_a_gap_as_an_error():
    hostile = "]]></failure>\x1b[2J\x00\uffff<&"
    story = (
        Story().answer("read").add(j.ToolReported(step="t", tool="k6", cases=[j.ToolCase(hostile, "failed", hostile)]))
    )

    report = junit([("case", judged(story.probe("rows", None, error=hostile), OK))])

    suite = fromstring(report)[0]
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert suite.find(".//failure").text == "]]></failure>\\x1b[2J\\x00\\uffff<&"


def test_an_opaque_result_keeps_the_verdicts_and_none_of_the_recorded_text():
    story = Story().answer("read", "RECORDED").probe("rows", None, error="RECORDED")
    story.add(
        j.ToolReported(step="t", tool="k6", cases=[j.ToolCase("RECORDED", "failed", "RECORDED")]),
        j.FixtureUsed(tool="geo", args_hash="h", provenance="recorded", evidence={"basis": "RECORDED"}),
        j.FixtureRequired(tool="geo", args={"path": "RECORDED"}, args_hash="h", nearest=[{"why": "RECORDED"}]),
        j.CallBlocked(destination="RECORDED", reason="undeclared"),
    )
    recipe = story.recipe({"observe": "steps.read.json", "equals": "RECORDED too"})
    result = judge(recipe, story.journal())
    assert b"RECORDED" in msgspec.json.encode(result)

    hidden = opaque(result, recipe)

    assert b"RECORDED" not in msgspec.json.encode(hidden)
    assert [(each.id, each.verdict) for each in hidden.assertions] == [("check_1", "failed"), ("case 2", "failed")]


def test_the_timeline_nests_by_cause_whatever_the_clocks_say():
    story = Story().answer("first").answer("second")
    request = story.journal().of(j.RequestSent)[0]
    story.add(j.Effect(dependency="push", occurrence=1, method="POST", path="/late", cause=request.seq))
    story.recorder.events[-1].at_ms = -5

    lines = [(line.depth, line.text) for line in timeline(story.journal()) if line.tone != "quiet"]

    assert lines[:5] == [(1, "first"), (2, "GET /"), (3, "200 null"), (3, "effect on push: POST /late"), (1, "second")]


def test_every_kind_of_event_has_its_own_wording():
    blanks = {"phase": "steps", "moment": "after", "body": j.Body(), "cases": [], "kind": "request"}
    blanks |= {"state": "held", "done": 1, "of": 1}
    for kind in j.AnyEvent.__args__:
        required = [field.name for field in msgspec.structs.fields(kind) if field.required]
        event = kind(**{name: blanks.get(name, "x") for name in required})

        assert describe(event)[0] != event.type
