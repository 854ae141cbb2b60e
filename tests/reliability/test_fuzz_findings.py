"""What benchmarks/fuzz.py has found."""

import pytest

from faultcap.errors import InvalidFile
from faultcap.gate.cases import Facts
from faultcap.privacy.pseudonyms import Pseudonyms
from faultcap.spec.cel import paths
from faultcap.spec.files import documents
from faultcap.spec.loading import parse_recipe, recipe_from
from tests.importers.files import read
from tests.support.engine import holds, recipe, step


@pytest.mark.parametrize("number", [1e-07, 1e16, -1e308, 1.5e-09, 0.1, 2.0])
def test_a_float_is_the_same_number_once_written_and_read(number):
    sent = step("send", "/", "POST", {"query": {"rate": number}, "json": {"rate": number}})
    given = recipe_from(recipe([sent], holds("steps.send.json.rate", number)))

    assert parse_recipe(documents.dump(given)) == given


def test_a_count_too_large_to_reckon_with_is_refused():
    case = "format: 1\nassertions: [once]\nreproduced: {runs: %d, failed: 1}\n"

    assert documents.parse(case % 10**9, Facts, "case.yaml").reproduced.runs_needed > 10**9
    with pytest.raises(InvalidFile, match=r"line 3: .*at most 1000000000"):
        documents.parse(case % 2**63, Facts, "case.yaml")


def test_a_k6_count_keeps_every_digit():
    metric = {"values": {"count": 10**400, "rate": 0.5}, "thresholds": {"count<1": {"ok": False}}}

    [case] = read({"root_group": {}, "metrics": {"http_reqs": metric}}).cases

    assert case.message == f"count={10**400}, rate=0.5"


def test_a_number_in_digits_of_two_scripts_gets_a_pseudonym_of_the_same_shape():
    number = "7946\u0663958"

    pseudonym = Pseudonyms(bytes(32)).of(number)

    assert pseudonym != number
    assert [(sign.isdigit(), sign.isascii()) for sign in pseudonym] == [(True, sign.isascii()) for sign in number]


def test_a_path_with_a_number_past_any_float_is_refused():
    assert "is not a JSONPath" in paths.problem_with("$[?@.a==1e999]")
