import secrets

import pytest

from faultcap.search.failure import Failure
from faultcap.search.minimize import minimize
from tests.search.simulated import Reply, Simulated, ids, noise, post, recipe

TRACEBACK = 'Traceback (most recent call last):\n  File "/app/{}", line {}, in view\n    work()\n{}\n'
KEY_ERROR = TRACEBACK.format("groups.py", 10, "KeyError: 'members'")
STATUS = recipe([post("call")], "steps.call.status", equals=200)


def difference(original, candidate, checked=STATUS):
    """Each is a function that gives the step's reply."""
    failure = Failure([Simulated(lambda step, app: original())(checked) for _ in range(3)])
    return failure.difference(Simulated(lambda step, app: candidate())(checked))


def storing(count):
    return Simulated(lambda step, app: app.rows.extend({"id": number} for number in range(count)))


@pytest.mark.parametrize(
    ("expected", "original", "candidate", "same"),
    [(1, 2, 2, True), (1, 3, 2, True), (1, 2, 0, False), (1, 2, 1, False), (5, 3, 4, True), (5, 3, 0, False)],
)
def test_a_count_stays_on_its_side_and_a_shortfall_never_deepens(expected, original, candidate, same):
    checked = recipe([post("call")], "size(state.rows.filter(r, r.id >= 0))", equals=expected)

    assert (Failure([storing(original)(checked)]).difference(storing(candidate)(checked)) is None) == same


@pytest.mark.parametrize("observe", ["size(state.rows) == 1", "true && state.rows.filter(r, ')' != '').size() == 1"])
def test_a_count_inside_a_comparison_stays_on_its_side_too(observe):
    checked = recipe([post("call")], observe, equals=True)
    failure = Failure([storing(3)(checked)])

    assert failure.difference(storing(2)(checked)) is None
    assert "on another side" in failure.difference(storing(0)(checked))


def test_a_number_that_is_no_count_must_not_change():
    checked = recipe([post("call")], "size(state.rows) + size(state.rows)", equals=0)

    assert Failure([storing(2)(checked)]).difference(storing(1)(checked)) == "sound: observed 2, not 4"


@pytest.mark.parametrize(
    ("candidate", "why"),
    [
        (Reply(404, {"error": "Broken", "errno": 999}, KEY_ERROR), "observed 404, not 500"),
        (Reply(503, {"error": "Broken", "errno": 999}, KEY_ERROR), "observed 503, not 500"),
        (Reply(500, {"error": "No such table", "errno": 999}, KEY_ERROR), "the answer holds a different error"),
        (Reply(500, {"error": "Broken", "errno": 121}, KEY_ERROR), "the answer holds a different error"),
        (Reply(500, {"error": "Broken", "errno": 999}, KEY_ERROR.replace("members", "id")), "the log holds"),
        (Reply(500, {"error": "Broken", "errno": 999}, KEY_ERROR.replace("10", "77")), "the log holds"),
        (Reply(500, {"error": "Broken", "errno": 999}), "the log holds"),
    ],
)
def test_another_error_is_another_failure(candidate, why):
    assert why in difference(lambda: Reply(500, {"error": "Broken", "errno": 999}, KEY_ERROR), lambda: candidate)


@pytest.mark.parametrize(
    "log",
    [
        "TypeError: Cannot read properties of undefined (reading '{}')\n    at find (/app/db.js:4:9)\n",
        "2026-01-01 10:00:00 ERROR could not read {}\n",
        "lookup failed for {}\n",
        TRACEBACK.format("models.py", 3, "shop.DoesNotExist: no {}"),
    ],
)
def test_errors_are_told_apart_in_other_kinds_of_log(log):
    def logging(word):
        return lambda: Reply(500, log=log.format(word))

    assert difference(logging("price"), logging("price")) is None
    assert "the log holds a different error" in difference(logging("price"), logging("owner"))


def test_ids_times_and_counters_do_not_make_another_failure():
    def reply():
        name = "".join(secrets.choice("abcdefghijklmnop") for _ in range(12))
        log = TRACEBACK.format("a.py", 1, f"ValueError: row {secrets.randbelow(999)} of {name} is bad")
        return Reply(500, {"error": "Broken", "request": name, "at": f"10:{secrets.randbelow(60)}"}, log)

    assert difference(reply, reply) is None


def test_a_reduction_may_not_break_an_assertion_that_held():
    also = [{"id": "has_rows", "observe": "size(state.rows)", "at_least": 1}]
    checked = recipe([post("call")], "steps.call.status", equals=201, assertions=also)

    assert "has_rows failed too" in Failure([storing(1)(checked)]).difference(storing(0)(checked))


def test_minimizing_does_not_slide_from_one_500_to_another():
    def handle(step, app):
        app.sent.append(step.id)
        if step.id == "grumble":
            return Reply(404, log="LookupError: nothing to grumble about\n")
        if step.id == "list" and "bucket" not in app.sent:
            return Reply(500, log=TRACEBACK.format("buckets.py", 4, "AttributeError: no bucket"))
        return Reply(500, log=KEY_ERROR) if step.id == "list" and "group" in app.sent else None

    steps = [post("bucket"), *noise(4), post("group"), post("grumble"), post("list")]

    result = minimize(recipe(steps, "steps.list.status", equals=200), Simulated(handle))

    assert ids(result.recipe) == ["bucket", "group", "list"]
    assert "failed_differently" in {attempt.verdict for attempt in result.attempts}


def test_a_failure_of_absence_warns_that_nothing_shows_the_result_can_pass():
    result = minimize(recipe(noise(3), equals=1), Simulated(lambda step, app: None))

    assert "something is missing" in result.notes[0]


def test_a_write_that_a_crash_loses_is_not_reduced_to_a_write_never_made():
    def oracle(candidate):
        def handle(step, app):
            app.rows += [{}] if step.id == "write" and not candidate.faults else []

        return Simulated(handle)(candidate)

    result = minimize(recipe([*noise(3), post("write")], equals=1, faults=[{"kind": "crash", "at": "write"}]), oracle)

    assert (ids(result.recipe), len(result.recipe.faults)) == (["write"], 1)
