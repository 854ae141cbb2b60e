import pytest

from faultcap.errors import Refusal
from faultcap.spec.journal import RequestSent
from faultcap.spec.loading import load_target, recipe_from
from tests.support import engine
from tests.support.engine import holds, recipe, step

PRINTS = (
    "import json, sys; print(json.dumps({'captures': {'words': sys.argv[1:]}, 'headers': {'X-User': sys.argv[1]}}))"
)
SEEDS = {
    "sign_in": {"command": ["${python}", "-c", PRINTS, "${args.user}"]},
    "dashes": {"command": ["echo", '{"captures": {"flag": "--admin"}}']},
    "visit": {"steps": [step("look", "/health", request={"query": {"page": "${args.page}"}})]},
}


def sign_in(**arguments):
    return {"id": "enter", "seed": "sign_in", "as": "ann", "with": arguments}


def test_a_seed_takes_arguments_and_its_headers_outlast_a_frozen_base(tmp_path):
    user = "ann; $(id) 'x'"
    steps = [{"id": "visit", "seed": "visit", "with": {"page": 3}}, step("hers", "/health", **{"as": "ann"})]
    plain = recipe([*steps, step("other", "/health")], holds("captured.words", [user]), setup=[sign_in(user=user)])
    trial = engine.run(tmp_path, plain, seeds=SEEDS, base="copy")
    assert trial.result.outcome == "passed"
    sent = {each.step: each for each in trial.journal.of(RequestSent)}
    assert sent["hers"].headers["x-user"] == [user]
    assert "x-user" not in sent["other"].headers
    assert sent["visit.look"].path == "/health?page=3"


@pytest.mark.parametrize(
    ("arguments", "cause"), [({}, "takes user"), ({"user": 1, "role": 2}, "role"), ({"user": "-x"}, "an option")]
)
def test_wrong_arguments_are_refused_on_loading(tmp_path, arguments, cause):
    target = load_target(engine.write_target(tmp_path, seeds=SEEDS)).target
    with pytest.raises(Refusal, match=cause):
        recipe_from(recipe([sign_in(**arguments)]), target=target)


def test_a_captured_argument_cannot_become_an_option(tmp_path):
    plain = recipe([{"id": "first", "seed": "dashes"}, sign_in(user="${flag}")], holds("true"))
    assert "for an option" in engine.run(tmp_path, plain, seeds=SEEDS).result.reason


@pytest.mark.parametrize("command", [["sh", "-c", "login ${args.a}"], ["bash", "-ec", "${args.a}"], ["${args.a}"]])
def test_an_argument_cannot_be_code(tmp_path, command):
    with pytest.raises(Refusal, match="shell line"):
        load_target(engine.write_target(tmp_path, seeds={"bad": {"command": command}}))
