import random

import msgspec
import pytest

from capsules import runs, vault
from capsules.audit import rejudging
from capsules.audit.rejudging import verify_replay
from capsules.vault.models import Sealed
from faultcap import seam
from faultcap.spec import journal as j
from tests.judge.journals import Story
from tests.support.runs import stored_capsule, stored_run


def generated(chance):
    story = Story(build="faulty").answer("send", {"n": chance.random(), "big": chance.getrandbits(70)})
    story.probe("rows", [{"id": index} for index in range(chance.randrange(3))], moment="before")
    for index in range(chance.randrange(4)):
        story.answer(f"more_{index}", {str(chance.random()): [None, "é"]}, status=chance.choice([200, 404, 500]))
        story.effect(chance.choice(["push", "mail"]), {"n": index})
    story.stream("inbox", *range(chance.randrange(3)), early=chance.choice([None, None, "reset"]))
    story.probe("rows", [{"id": index, "n": chance.random()} for index in range(chance.randrange(3))])
    if chance.random() < 0.2:
        story.add(chance.choice([j.CallBlocked(destination="sms", reason="blocked"), j.ScenarioBroke(reason="late")]))
    checks = [{"observe": "steps.send.json", "equals": 1}, {"observe": "size(state.rows)", "at_most": 1}]
    return story, story.recipe(*chance.sample(checks, chance.randrange(3)))


def problems(project):
    return [(each.kind, each.id, each.problem) for each in verify_replay(project).problems]


def test_replay_is_deterministic_over_generated_journals_some_with_a_superseded_capsule(analyst):
    chance, outcomes, capsules = random.Random(5), set(), 0
    for _ in range(48):
        story, recipe = generated(chance)
        run = stored_run(analyst, story=story, recipe=recipe)
        outcomes.add(run.outcome)
        if run.outcome == "assertion_failed":
            runs.seal_capsule(run, actor=analyst, title="Again", supersedes=runs.seal_capsule(run, actor=analyst))
            capsules += 2

    report = verify_replay(analyst.project)

    assert (report.verdict, report.journals) == ("deterministic", 48 + capsules)
    assert capsules >= 10
    assert outcomes == {"passed", "assertion_failed", "measurement_failed", "policy_blocked"}


def test_an_empty_project_verifies_nothing(project):
    assert verify_replay(project).verdict == "nothing_verified"


def test_a_corrupt_payload_is_caught(analyst):
    capsule = stored_capsule(analyst)
    damaged = bytearray(capsule.sealed_journal.inline)
    damaged[-1] ^= 1

    Sealed.objects.filter(pk=capsule.sealed_journal_id).update(inline=bytes(damaged))

    assert problems(analyst.project) == [("capsule", capsule.id, "corrupt")]


def test_a_journal_put_in_place_of_another_does_not_give_the_sealed_result(analyst):
    failed = stored_run(analyst, story=Story().answer("send", status=500), fails=False)
    passed = stored_run(analyst, fails=False)

    failed.journal_rows.update(content=passed.journal_rows.get().content)

    assert problems(analyst.project) == [("run", failed.id, "digest_mismatch")]


@pytest.mark.parametrize(("field", "value"), [("cause", 99), ("cause", 1), ("seq", 0)])
def test_an_event_that_does_not_follow_its_cause_is_caught(analyst, field, value):
    story = Story().answer("send")
    setattr(story.journal().of(j.ResponseReceived)[0], field, value)
    run = stored_run(analyst, story=story)

    assert problems(analyst.project) == [("run", run.id, "causality")]


def test_an_event_that_cannot_be_judged_is_caught(analyst):
    run = stored_run(analyst)
    plain = msgspec.to_builtins(run.journal())
    plain["events"][-1]["type"] = "run.invented"

    run.journal_rows.update(content=vault.seal(run.project, "journal", plain, part_of=run.content))

    assert problems(analyst.project) == [("run", run.id, "unjudgeable")]


def test_a_judge_that_varies_is_caught_but_the_clock_and_ids_are_pinned(analyst, monkeypatch):
    run, judge = stored_run(analyst), rejudging.judge

    def judging_with(reason):
        monkeypatch.setattr(rejudging, "judge", lambda *given: msgspec.structs.replace(judge(*given), reason=reason()))
        return problems(analyst.project)

    assert judging_with(lambda: str(random.random())) == [("run", run.id, "nondeterministic")]
    assert judging_with(lambda: f"{seam.now()} {seam.new_id()}") == [("run", run.id, "digest_mismatch")]


def test_what_has_gone_is_a_stated_bound_and_an_edited_record_is_no_problem(analyst):
    kept, gone = stored_run(analyst), stored_run(analyst)
    vault.destroy(analyst.project, [gone.content])
    kept.build = "renamed"
    kept.save()

    report = verify_replay(analyst.project)

    assert (report.verdict, report.journals) == ("deterministic", 1)
    assert "0 expired, 0 erased, 1 deleted" in report.bounds[0]
    assert any("Direct database writes" in bound for bound in report.bounds)
