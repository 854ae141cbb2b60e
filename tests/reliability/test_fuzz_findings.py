"""What benchmarks/fuzz.py has found."""

import logging

import msgspec
import pytest

from benchmarks.fuzzing import databases
from faultcap.errors import InvalidFile
from faultcap.gate.cases import Facts
from faultcap.privacy.pseudonyms import Pseudonyms
from faultcap.runner.databases.rows import plain
from faultcap.spec.cel import paths
from faultcap.spec.files import documents
from faultcap.spec.loading import parse_recipe, recipe_from
from faultcap.sql import statements_in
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


@pytest.mark.parametrize("dialect", databases.TALKS)
def test_a_name_in_another_encoding_is_relayed_and_journalled(dialect):
    opening, query = databases.TALKS[dialect][: databases.OPENINGS[dialect]], b"delete from caf\xe9"
    if dialect == "postgres":
        talk = [(True, databases.message_of(b"Q", query + b"\0")), (False, databases.message_of(b"C", b"DELETE 1\0"))]
    else:
        talk = [(True, databases.packet_of(0, b"\3" + query)), (False, databases.packet_of(1, b"\0\1\0\2\0\0\0"))]

    assert databases.relay(dialect, msgspec.msgpack.encode(opening + talk))[-1].sql == "delete from caf?"


@pytest.mark.parametrize("greeting", [b"", b"\x0ano end", b"\x0a5\0short"])
def test_a_greeting_that_cannot_be_read_is_passed_on(greeting):
    events = databases.relay("mysql", msgspec.msgpack.encode([(False, databases.packet_of(0, greeting))]))

    assert events[-1].reason == "connection 1 was relayed unread from its opening on"


def test_a_number_with_a_huge_exponent_is_read_at_once():
    [statement] = statements_in(f"select 1e999999999, 1e{'9' * 22}", "postgres")

    assert [plain(each) for each in statement.values] == [{"$decimal": "1E+999999999"}, f"1e{'9' * 22}"]


def test_sql_that_cannot_be_read_stays_out_of_the_log(caplog):
    logging.getLogger("sqlglot").disabled = False  # As configuring logging does.

    statements_in("truncate noor example test", "postgres")

    assert "noor" not in caplog.text


def test_a_copy_into_a_name_that_cannot_be_read_is_an_unread_write():
    [statement] = statements_in("copy $$ from stdin", "postgres")

    assert (statement.shape.kind, statement.shape.parsed) == ("write", False)
