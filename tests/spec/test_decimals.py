"""Numbers that round to one float are still different numbers."""

import pytest

from faultcap.judge.compare import canonical
from faultcap.judge.compare.diff import diff_keyed
from faultcap.runner.gateway.arguments import literal_args
from faultcap.runner.gateway.calls import Call
from faultcap.spec.files import documents
from faultcap.spec.fixtures import FixturesFile, args_hash

PAIRS = [
    ("1.000000000000000001", "1.000000000000000009", False),
    ("1.000000000000000001", "1.0", False),
    ("1e-400", "0.0", False),
    ("1.000000000000000001", "10.000000000000000010e-1", True),
    ("10.50", "10.5", True),
    ("0.1", "0.10000000000000001", True),
]


@pytest.mark.parametrize(("one", "other", "same"), PAIRS)
def test_in_a_comparison(one, other, same):
    a, b = (canonical.in_order([canonical.decode(f'{{"id": 1, "n": {number}}}')]) for number in (one, other))
    assert [diff.field_names for diff in diff_keyed(a, b, ["id"])] == ([] if same else [["n"]])


@pytest.mark.parametrize(("one", "other", "same"), PAIRS)
def test_between_a_fixture_and_a_call(one, other, same):
    written = f"{{tool: pay, provenance: recorded, output: {{}}, args: {{method: POST, body: {{n: {one}}}}}}}"
    loaded = documents.parse(f"format: 1\nfixtures: [{written}]", FixturesFile, "f.yaml")
    [fixture] = documents.parse(documents.dump(loaded), FixturesFile, "f.yaml").fixtures
    call = Call(dependency="pay", method="POST", path="/", headers={}, body=f'{{"n": {other}}}'.encode())
    assert (fixture.stated_hash == args_hash(literal_args(call))) == same
