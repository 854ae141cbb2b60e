import pytest

from faultcap.spec.cel import bounded, paths
from faultcap.spec.cel.expressions import Unmeasured, evaluate, problem_with, reads
from faultcap.spec.placeholders import Unbound, escape, expand, expand_json

SEEN = {"state": {"none": [], "some": [{"tags": []}]}, "steps": {"a": {"json": None, "headers": {}}}}


def test_reads_ignores_strings_comments_and_fields_that_share_a_name():
    expression = "state.a.size() + steps['b'].json.state.c + 'effects.d'.size() + responses.size() // streams.e"
    assert reads(expression) == {("state", "a"), ("steps", "b"), ("responses", None)}


@pytest.mark.parametrize(
    "expression",
    [
        "state.none.all(row, false)",
        "state['none'].filter(row, (true)).map(row, row).all(row, false)",
        "(state.none).all(row, false)",
        "state.none.all(row, false) || true",
        "(state.none + []).all(row, false)",
        "(state.none.map(row, 1) + state.none.map(row, 2)).all(number, false)",
        "(true ? state.none : state.some).all(row, false)",
        "[state.none][0].all(row, false)",
        "{'rows': state.none}.rows.all(row, false)",
        "[state.some, state.none].all(rows, rows.all(row, true))",
        "state.all(name, state[name].all(row, true))",
        "state.some.filter(row, row in state.none).all(row, false)",
        "true in [!!state.none // a note, with .all(x, \n . all ( row , row.a == ')')]",
        "state.some.all(row, state.none.all(other, false))",
    ],
)
def test_all_over_no_observations_has_no_value_unless_that_is_allowed(expression):
    with pytest.raises(Unmeasured, match=r"state\.none is empty"):
        evaluate(expression, SEEN)
    assert evaluate(expression, SEEN, may_be_empty=True) is True


@pytest.mark.parametrize(
    "expression",
    [
        "state.some.all(row, row.tags.all(tag, false))",
        "size(state.none) == 0 || state.none.all(row, false)",
        "size(state.none) == 0 && state.some.filter(row, false).all(row, false)",
        "(state.none + state.some).all(row, row.tags.all(tag, false))",
        "state.some.all(row, !(row in state.none))",
        "state.some.filter(row, !(row in state.none)).all(row, true)",
    ],
)
def test_all_over_something_that_was_observed_has_a_value(expression):
    assert evaluate(expression, SEEN) is True


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("steps.a.json.id", "steps.a.json is null, so it has no field 'id'"),
        ("size(steps.a.json)", "steps.a.json is null"),
        ("steps.a.headers.etag[0]", "steps.a.headers has no field 'etag'"),
        ("state.some.exists(row, row.nmae == 1)", "no field 'nmae'"),
        ("sizee(state.some)", "'sizee' is not known"),
        ("0.0 / 0.0", "not a finite number"),
    ],
)
def test_an_error_names_the_field(expression, reason):
    with pytest.raises(Unmeasured, match=reason):
        evaluate(expression, SEEN)


def test_a_field_called_headers_inside_a_body_may_be_text():
    assert problem_with("steps.a.json.headers.etag == 'x'") is None


def test_a_costly_expression_or_pattern_is_stopped_and_the_next_one_works(monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_EXPRESSION_SECONDS", "1")
    with pytest.raises(Unmeasured, match="more than 1 s"):
        evaluate("n.all(a, n.all(b, n.all(c, n.all(d, true))))", {"n": list(range(1000))})
    with pytest.raises(bounded.Failed, match="more than 1 s"):
        bounded.call("search", "(a+)+b", "a" * 60)
    with pytest.raises(paths.BadPath, match=r"match\(\) was stopped: .* more than 1 s"):
        paths.find("$[?match(@, '(a|aa)+')]", ["a" * 90 + "b"])
    assert evaluate("1 + 1", {}) == 2
    assert paths.find("$[?match(@, 'a.') || search(@, 'z')]", ["ab", "abc", "xyz", 1]) == ["ab", "xyz"]


def test_a_value_is_never_expanded_again_and_keeps_its_json_type():
    values = {"text": "${secret}", "secret": "s", "n": 0}
    assert expand("${text} $${n} ${n}", values) == "${secret} ${n} 0"
    assert expand_json({"${secret}": ["${n}", "#${n}"]}, values) == {"s": [0, "#0"]}
    assert expand(escape("$${a} ${b} $$"), {}) == "$${a} ${b} $$"
    with pytest.raises(Unbound):
        expand("${other}", values)


def test_integers_past_64_bits_are_not_rounded():
    wide = {"a": 2**64 + 1, "b": [2**64 + 2]}
    assert evaluate("[a == b[0], a == a, b]", wide) == [False, True, [2**64 + 2]]


def test_json_that_nests_too_deeply_is_unmeasured():
    deep = []
    for _ in range(20_000):
        deep = [deep]
    with pytest.raises(Unmeasured, match="nests too deeply"):
        evaluate("size(a)", {"a": deep})


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("[[1, 2], [3]].map(x, x.filter(x, x > 1).map(y, [y, 'a.map(b, )']))[1]", [[3, "a.map(b, )"]]),
        ("!([1].filter(x, x > 1) == []) || 2 in[1, 2].map(x, x > 1, x) // .filter(", True),
        ("size([1, 2].filter(x, x > 1)) + size([1].filter(x, true) + [2]) + size([[]].filter(x, true)[0])", 3),
        ("true ? {'a': 1}.filter(key, true) : [0].map(x, 1 / x)", ["a"]),
        ("[{'n': 2}, {'n': 1}].sortBy(row, row.n).map(row, row.n)", [1, 2]),
        ("[1, true, {'a': [1]}, 1, {'a': [1]}].distinct()", [1, True, {"a": [1]}]),
        ("'%s: %d%% of %.2f, %x'.format([[true, 'a'], 5, 2.0, 255])", "[true, a]: 5% of 2.00, ff"),
        ("string(true) + string(1)", "true1"),
    ],
)
def test_macros_and_extensions(expression, value):
    assert evaluate(expression, {}) == value


@pytest.mark.parametrize("expression", ["[1].filter(x, x)", "[{}].map(x, x.a)", "string(null)", "'%d'.format([])"])
def test_an_error_in_one_is_unmeasured(expression):
    with pytest.raises(Unmeasured):
        evaluate(expression, {})


def test_ten_thousand_rows_can_be_filtered():
    rows = {"state": {"rows": [{"id": number, "name": "n"} for number in range(10_000)]}}
    assert evaluate("size(state.rows.filter(row, row.id > 0).map(row, row.id).distinct())", rows) == 9_999
