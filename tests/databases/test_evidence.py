"""Statements, changes and orders as evidence: compared, shown, stored, exported and erased."""

import msgspec
import pytest
from msgspec.structs import replace

from faultcap.cli.report import short_timeline
from faultcap.errors import InvalidFile
from faultcap.judge.compare.learning import Learner
from faultcap.judge.compare.rows import side_of
from faultcap.judge.compare.runs import compare_sides
from faultcap.judge.outcome import judge
from faultcap.orders import OrderRun, decided
from faultcap.spec import journal as j
from faultcap.spec.policy import DEFAULT_POLICY, policy_from
from faultcap.spec.recipe import Before, Order
from investigations.bundles.services import export_bundle
from tests.corpus.test_bundles import members
from tests.judge.journals import Story
from tests.lifecycle.support import erase, files_holding, kinds_holding
from tests.support.runs import stored_capsule, stored_run
from tests.support.store import signed_in


class OnADatabase(Story):
    def journal(self, finished=True):
        journal = super().journal(finished)
        return replace(journal, manifest=replace(journal.manifest, databases={"main": "postgres"}))


def ran(kind, table="seat", step="send", **more):
    facts = {"sql": f"{kind} {table}", "rows": 1, "tables": [table], "written": [table] * (kind == "write")}
    facts |= {"commits": kind == "commit", **more}
    return j.StatementRan(database="main", step=step, connection=1, transaction=1, kind=kind, **facts)


def changed(**rows):
    return j.ChangesRead(database="main", tables={"seat": j.TableChanges(key=["id"], **rows)})


def side(*events, **rows):
    story = OnADatabase().answer("send").add(*events, changed(**rows))
    return side_of(story.recipe(), story.journal())


def verdicts(one, other, policy=DEFAULT_POLICY):
    return [scope.verdict for scope in compare_sides(one, other, policy, ["state", "statements"]).scopes]


@pytest.mark.parametrize(
    ("events", "verdict"),
    [
        ([ran("read"), ran("read", "hall"), ran("write", sql="reworded"), ran("commit")], "identical"),
        ([ran("write"), ran("write"), ran("commit")], "drift"),
        ([ran("write"), ran("write", "log"), ran("commit")], "drift"),
        ([ran("write")], "drift"),
        ([ran("write"), ran("commit", error="40001")], "drift"),
        ([ran("write"), ran("commit"), j.StatementsMissed(database="main", reason="unread")], "indeterminate"),
        ([], "indeterminate"),
    ],
)
def test_statements_are_compared_by_role(events, verdict):
    state = "identical" if events else "indeterminate"

    assert verdicts(side(ran("write"), ran("commit")), side(*events)) == [state, verdict]


def test_noise_is_learnt_in_changes_and_in_a_workers_statements_and_hides_no_failure():
    def run(second, polls, *more):
        row = {"id": 1, "at": f"2027-01-31T12:00:0{second}"}
        return side(ran("write"), *(ran("write", "job", rows=0) for _ in range(polls)), *more, inserted=[row])

    learner = Learner(run(1, 2), DEFAULT_POLICY)
    learner.add(run(2, 3))
    policy = policy_from(msgspec.to_builtins(learner.policy), "policy")

    assert verdicts(run(1, 2), run(3, 5)) == ["drift", "drift"]
    assert (verdicts(run(1, 2), run(3, 5), policy), learner.unexplained) == (["identical", "identical"], {})
    assert verdicts(run(1, 2), run(3, 2, ran("write", "job", error="23505")), policy)[1] == "drift"
    learner.add(run(1, 2, ran("write")))
    assert [each.at for each in learner.unexplained.values()] == ["main.seat"]
    with pytest.raises(InvalidFile, match="only be ignored by table"):
        policy_from({"format": 1, "ignore": [{"scope": "statements", "path": "$.error"}]}, "policy")


def test_a_thousand_alike_are_one_row_and_other_statements_load_in_portions(analyst):
    loop = [ran("read", table, values={"id": number}) for number in range(1000) for table in ("hall", "seat")]
    story = OnADatabase().answer("send").add(*loop, *(ran("write", f"t{number}") for number in range(300)))
    story.add(changed(inserted=[{"id": 1, "row": "<b>F</b>"}]))
    run, browser = stored_run(analyst, story=story), signed_in(analyst)

    page = browser.get(run.get_absolute_url(), {"event": loop[1001].seq}).text

    assert page.count("main, 1,000 times, 1,000 rows: read") == 2
    assert all(text in page for text in ("501 of 1,000 alike", "id: 500", "Later events"))
    assert "write t299" not in page
    assert "&lt;b&gt;F" in browser.get(run.get_absolute_url(), {"tab": "changes"}).text
    journal = story.journal()
    lines = list(short_timeline(journal, judge(story.recipe(), journal)))
    assert sum("1,000 times" in line for line in lines) == 2


def race():
    story, order = OnADatabase(), Order(first="a", before=Before(database="main", statement="write", table="seat"))
    group = story.recorder.add(j.StepStarted(step="both", kind="together"), story.cause).seq
    story.add(*(j.StepStarted(step=step, kind="request", cause=group) for step in "ab"))
    story.add(ran("read", "hall", "a"), ran("read", step="a"), j.Turn(step="a", state="held"), ran("write", step="b"))
    story.add(ran("write", step="a", error="23505"), j.StepFinished(step="a"), j.StepFinished(step="b"))
    story.add(j.ChangesRead(database="main", tables={name: j.TableChanges() for name in ("hall", "seat")}))
    story.add(j.SerialCompared(unlike=["the status of a"]), j.OrdersTried(step="both", order=order, done=3, of=4))
    story.steps = [
        {"id": "both", "interleave": True, "together": [{"id": each, "request": {"path": "/"}} for each in "ab"]}
    ]
    return {"story": story, "recipe": story.recipe({"observe": "unlike_serial", "equals": []})}


@pytest.mark.parametrize(("unread", "outcome"), [(0, "passed"), (1, "measurement_failed")])
def test_statements_missed_in_an_order_that_is_not_shown_rule_out_a_pass(unread, outcome):
    alone = OnADatabase().add(*[j.StatementsMissed(database="main", reason="unread")] * unread)
    held = OnADatabase().answer("a").add(j.Turn(step="a", state="held"), ran("write", step="b"))
    held.add(j.Turn(step="b", state="ended")).answer("b").add(j.StepFinished(step="both"))
    held.steps = [{"id": "both", "interleave": True, "together": held.steps}]
    recipe = held.recipe({"observe": "steps.a.status", "equals": 200})
    before = Before(database="main", statement="write", table="seat")
    tried = [
        OrderRun(Order(first="b"), alone.journal(), "passed", 2),
        OrderRun(Order(first="a", before=before), held.journal(), "passed", 2),
    ]

    assert judge(recipe, decided(recipe.steps[0], tried)).outcome == outcome


def test_the_failing_order_is_drawn_and_given_by_the_api_and_judged_again(analyst, api, command):
    capsule = stored_capsule(analyst, **race())

    page = signed_in(analyst).get(capsule.run.get_absolute_url()).text
    lanes = page[page.index('class="lanes"') : page.index('class="row spread timeline-head"')]
    assert lanes.count('aria-label="collides"') == 3
    assert all(text in lanes for text in ("1 other statement", "is held", "write seat fails with 23505"))
    for route in (f"runs/{capsule.run_id}", f"capsules/{capsule.id}"):
        result = api("viewer").get(route).json()["result"]
        assert (result["order"]["first"], result["coverage"]["orders"]) == ("a", {"done": 3, "of": 4})
    assert command("verify", "--deep").code == 0


@pytest.mark.parametrize(
    "holding",
    [
        lambda value: ran("write", values={"note": ["x", value]}),
        lambda value: ran("write", error="23000", message=f"Duplicate entry '{value}' for key 'email'"),
        lambda value: ran("write", error="42601", sql=f"select id from person where email = {value}"),
        *(lambda value, kind=kind: changed(**{kind: [{"id": 1, "a": value}]}) for kind in ("inserted", "deleted")),
        lambda value: changed(updated=[{"id": 1, "a": None}], previous=[{"id": 1, "a": value}]),
    ],
)
def test_a_value_that_only_the_database_saw_is_sealed_left_out_of_a_bundle_and_erased(project, store, analyst, holding):
    address, sql = "noor@example.test", 'UPDATE "user" SET "password" = ?, "email" = ? WHERE "user"."token" = ?'
    secret = ran(
        "write", sql=sql, values={"password": "hunter2-hunter2", "phone": {"$decimal": "4.4207946095812345678"}}
    )
    capsule = stored_capsule(analyst, story=OnADatabase().answer("send").add(secret, holding(address)))
    assert kinds_holding(address) >= {"journal"}
    assert files_holding(store, address.encode()) == []

    files = members(export_bundle(capsule, actor=analyst))
    assert not any(each in data for data in files.values() for each in (b"noor@", b"hunter2", b"4207946095812345678"))
    assert msgspec.json.decode(files["journal.json"], type=j.Journal).of(j.StatementRan)[0].sql == sql

    erase(project, address)
    assert kinds_holding(address) == set()
