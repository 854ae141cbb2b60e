import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultcap.judge.compare import canonical
from faultcap.judge.compare.scopes import compare_tables

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
# A float with no fraction is written as the integer that it equals, so the two are one value here.
floats = st.floats(allow_nan=False, allow_infinity=False).filter(lambda number: not number.is_integer())
scalars = st.none() | st.booleans() | st.integers() | floats | st.text(max_size=4)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=4,
)
rows = st.fixed_dictionaries(
    {"kept": values, "recordedAt": scalars}, optional={"id": st.integers(0, 2) | st.sampled_from("ab") | scalars}
)


def table(plain, volatile=("recordedAt",)):
    return canonical.in_key_order(plain, ["id"], volatile)


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample(list(value), len(value))}
    return [shuffled(item, chance) for item in value] if isinstance(value, list) else value


@seeded
@given(st.lists(rows, max_size=6), st.randoms(), scalars)
def test_row_order_key_order_and_volatile_fields_never_change_a_digest(plain, chance, later):
    others = [shuffled({**row, "recordedAt": later}, chance) for row in chance.sample(plain, len(plain))]

    assert canonical.digest(table(others)) == canonical.digest(table(plain))


@seeded
@given(st.lists(rows, min_size=1, max_size=5), values)
def test_any_change_to_a_kept_field_changes_the_digest_and_shows_in_the_diff(plain, new):
    if json.dumps(new, sort_keys=True) == json.dumps(plain[0]["kept"], sort_keys=True):
        new = [new]

    scope = compare_tables("findings", plain, [{**plain[0], "kept": new}, *plain[1:]], "id", ["recordedAt"])

    assert scope.sha256_a != scope.sha256_b
    assert [row["fieldNames"] for row in scope.diff["changed"]] == [["kept"]]


def test_the_canonical_form_byte_for_byte():
    given_rows = [
        {"z": {"b": 0.1, "a": 1e21, "recordedAt": 1}, "id": "b", "recordedAt": 5},
        {"id": "a", "n": [2**70 + 1, 1.0, 1e-5, -0.0], "text": "é\n"},
    ]
    expected = (
        '[{"id":"a","n":[1180591620717411303425,1,1.0000000000000001E-05,-0],"text":"é\\n"},'
        '{"id":"b","z":{"a":1E+21,"b":0.10000000000000001,"recordedAt":1}}]'
    )

    assert canonical.digest(table(given_rows)) == "sha256:" + hashlib.sha256(expected.encode()).hexdigest()


@pytest.mark.parametrize("keys", [[2, 10], [2.5, 10, "1", "a", None]])
def test_numbers_sort_by_value_and_before_strings(keys):
    assert [json.loads(row)["id"] for row in table([{"id": key} for key in reversed(keys)])] == keys


def test_a_duplicate_row_counts():
    row = {"id": "a"}

    assert compare_tables("findings", [row], [row, row], "id", []).diff["onlyInB"] == ["a"]


def test_a_nested_field_is_volatile_only_if_a_path_declares_it():
    assert table([{"id": 1, "meta": {"at": 1, "by": 2}, "at": 3}], ["$.meta.at"]) == [
        b'{"at":3,"id":1,"meta":{"by":2}}'
    ]


def test_a_long_list_is_hashed_as_one_array():
    plain = [{"id": number} for number in range(canonical.BATCH * 2 + 1)]
    whole = json.dumps(plain, separators=(",", ":")).encode()

    assert canonical.digest(table(plain)) == "sha256:" + hashlib.sha256(whole).hexdigest()
