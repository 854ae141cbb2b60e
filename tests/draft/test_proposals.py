"""What an unedited draft of a 5xx makes of the answers that a real server gives in its place."""

import msgspec
import pytest

from tests.draft.recordings import call, drafted
from tests.support.engine import run


def result_of(folder, *exchanges):
    """The server answers /say with the status in the query, whatever was recorded."""
    return run(folder, msgspec.to_builtins(drafted(*exchanges).recipe)).result


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        (201, "passed"),
        (500, "assertion_failed"),
        (302, "measurement_failed"),
        (400, "measurement_failed"),
        (401, "measurement_failed"),
        (404, "measurement_failed"),
    ],
)
def test_a_refusal_or_a_redirect_is_neither_a_pass_nor_a_reproduction(tmp_path, status, outcome):
    result = result_of(tmp_path, call(f"POST /say?status={status}", status=500))
    assert result.outcome == outcome
    assert str(status) in result.reason or outcome == "passed"


@pytest.mark.parametrize(
    ("recorded", "replayed", "outcome", "failed"),
    [
        ((200, 500), (500, 200), "assertion_failed", ["at_once_does_not_fail"]),
        ((200, 500), (401, 401), "measurement_failed", []),
        ((404, 500), (204, 404), "passed", []),
        ((404, 500), (404, 404), "assertion_failed", ["delete_say_2_has_a_winner"]),
    ],
)
def test_a_race_that_nobody_won_does_not_pass(tmp_path, recorded, replayed, outcome, failed):
    race = [
        call(f"DELETE /say?status={now}", status=then, at=0, ms=20)
        for then, now in zip(recorded, replayed, strict=True)
    ]
    result = result_of(tmp_path, *race)
    assert (result.outcome, [each.id for each in result.assertions if each.verdict == "failed"]) == (outcome, failed)
