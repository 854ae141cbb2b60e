"""What an unedited draft of a 5xx makes of the answers that a real server gives in its place."""

import random
from pathlib import Path

import msgspec
import pytest

from faultcap.compression import ENCODERS, CutShort, compress, start_of
from faultcap.spec.loading import load_target
from tests.draft.recordings import bearer, call, drafted
from tests.support.engine import run, write_target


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


ENTER = call("GET /enter", gives={"set-cookie": "sid=5e55105e5510"})
SESSION = {"cookie": "sid=5e55105e5510"}


def against(folder, flavour, plain, **more):
    start = ["${python}", "-IS", str(Path(__file__).with_name("walls.py")), "${port}"]
    return run(folder, msgspec.to_builtins(plain), start=start, env={"FLAVOUR": flavour}, probes={}, **more).result


@pytest.mark.parametrize(
    ("flavour", "path", "headers", "outcome"),
    [
        ("fixed", "/export", SESSION, "passed"),
        ("fixed", "/settings", SESSION, "passed"),
        ("form", "/export", SESSION, "measurement_failed"),
        ("form", "/export", {}, "measurement_failed"),
        ("forgotten", "/export", SESSION, "measurement_failed"),
        ("json", "/export", SESSION, "measurement_failed"),
    ],
)
def test_a_sign_in_page_with_status_200_is_no_pass(tmp_path, flavour, path, headers, outcome):
    result = against(tmp_path, flavour, drafted(ENTER, call(f"GET {path}", headers=headers, status=500)).recipe)
    assert (result.outcome, "past the sign-in" in result.reason) == (outcome, outcome != "passed")


@pytest.mark.parametrize("flavour", ["short", "chunks", "reset", "gzip"])
def test_an_answer_cut_short_fails_a_draft_and_passes_no_other_recipe(tmp_path, flavour):
    recipe = drafted(ENTER, call("GET /export", headers=SESSION, error="net::ERR_CONTENT_LENGTH_MISMATCH")).recipe
    result = against(tmp_path, flavour, recipe)
    assert (result.outcome, result.reason.partition(":")[0]) == ("assertion_failed", "get_export_is_complete")
    status_only = msgspec.structs.replace(recipe, assertions=recipe.assertions[:1])
    assert against(tmp_path, flavour, status_only).outcome == "measurement_failed"


@pytest.mark.parametrize("encoding", ENCODERS)
def test_half_a_compressed_stream_is_told_from_a_whole_one(encoding):
    plain = random.Random(1).randbytes(20_000)
    whole = compress(plain, encoding)
    assert start_of(whole, encoding, 10**6) == plain
    with pytest.raises(CutShort):
        start_of(whole[:10_000], encoding, 10**6)


def test_a_draft_replays_through_a_seed_that_prints_the_header_in_place_of_the_token(tmp_path):
    seeds = {"sign_in": {"command": ["printf", '{"headers": {"Cookie": "sid=%s"}}', "${args.user}"]}}
    target = load_target(write_target(tmp_path, seeds=seeds)).target
    recipe = drafted(
        call("POST /login", {"user": "ann", "password": "pw-123456"}, answer={"token": "tok-ann-111"}),
        call("GET /export", headers=bearer("tok-ann-111"), status=500),
        target=target,
    ).recipe
    assert against(tmp_path, "fixed", recipe, seeds=seeds).outcome == "passed"
