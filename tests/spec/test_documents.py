import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultcap.errors import InvalidFile
from faultcap.spec.files import documents
from faultcap.spec.loading import load_recipe, parse_recipe, parse_target, recipe_from

RECIPE = """\
format: 1
principals:
  alice: {headers: {Authorization: "Bearer ${token}"}}
setup:
  - id: register
    request: {method: POST, path: /users, json: {password: "${fresh.alice}"}}
    capture: {token: $.token}
steps:
  - id: send
    as: alice
    request: {method: POST, path: /messages, headers: {X-Key: k}}
    timeout: 5s
  - id: retry
    retry_of: send
faults:
  - {kind: lose_ack, at: send}
assertions:
  - {id: once, observe: "size(state.messages)", equals: 1}
"""
TARGET = """\
format: 1
name: app
builds:
  old: {vars: {release: 1.10}}
  new: {vars: {release: 2}}
start: [serve, "${port}", "${vars.release}"]
probes:
  messages: {sqlite: app.db, query: select 1}
"""


def depending(answers):
    return f"name: app\ndependencies: {{pay: {{effect: write, mode: sandbox, {answers}}}}}"


def refusal(parse, text):
    with pytest.raises(InvalidFile) as caught:
        parse(text, "file.yaml")
    return caught.value


@pytest.mark.parametrize(
    ("old", "new", "line", "advice"),
    [
        ("retry_of: send", "retry_off: send", 14, "Did you mean 'retry_of'?"),
        ("retry_of: send", "retry_of: register", 14, "no earlier request 'register'"),
        ('"${fresh.alice}"', "${fresh.alice}", 6, "a value with a placeholder needs quotes"),
        ("${token}", "${tokn}", 3, "Did you mean 'token'?"),
        ("${fresh.alice}", "${workspace}", 6, "no earlier step captures ${workspace}"),
        ("${fresh.alice}", "${vars.secret}", 6, "no earlier step captures ${vars.secret}"),
        ("size(state.messages)", "size(state.messages", 18, "not valid CEL"),
        ("size(state.messages)", "steps.send.headers.content-type", 18, "headers['content-type'][0]"),
        ("size(state.messages)", "steps.send.headers.etag != 'x'", 18, "Add [0]"),
        ("size(state.messages)", "steps.send.text == '${token}'", 18, "Write captured.NAME"),
        (", equals: 1", "", 18, "exactly one of"),
        ("equals: 1", "equals: .nan", 18, "no infinity or NaN"),
        ("equals: 1", "at_most: one", 18, "must be a number"),
        ("at: send", "at: snd", 16, "Did you mean 'send'?"),
        ("kind: lose_ack", "kind: lose-ack", 16, "Did you mean 'lose_ack'?"),
        ("kind: lose_ack", "kind: delay", 16, "needs 'for'"),
        ("kind: lose_ack", "kind: error, status: 500", 16, "only a dependency"),
        ("timeout: 5s", "timeout: 5", 12, "a duration with its unit"),
        ("as: alice", "as: alcie", 10, "Did you mean 'alice'?"),
        ("id: retry", "id: send", 13, "two steps are called 'send'"),
        ("id: retry", "id: in", 13, "CEL keyword"),
        ("$.token", "token", 7, "not a JSONPath"),
        ("$.token", "{regex: token}", 7, "needs a group"),
        ("    as: alice", "\tas: alice", 10, "spaces, not tabs"),
        ("    timeout: 5s", "    as: alice", 12, "appears twice"),
        ("timeout: 5s", "timeout: !!python/object:os.system 5s", 12, "is not allowed"),
        ("path: /messages", 'path: "http://127.0.0.1:1/"', 11, "never names a host"),
        ("path: /messages", "path: //127.0.0.1/x", 11, "never names a host"),
        ("path: /messages", 'path: "${url}@127.0.0.1/"', 11, "never names a host"),
        ("X-Key: k", r'X-Key: "k\r\nHost: other"', 11, "line break"),
        ("format: 1", "format: 2", 1, "must be 1"),
        ("format: 1", 'format: "1"', 1, "write 1 without quotes"),
        ("format: 1", "format:\u00a01", 2, "non-breaking space"),
        ("format: 1", "```yaml\nformat: 1", 1, "Markdown fence"),
        ("id: retry", "id: try-again", 13, "lower-case letters, digits and _"),
        ("headers: {X-Key: k}", "body_base64: abcde", 11, "not Base64"),
        ("headers: {X-Key: k}", "multipart: {file: {body_base64: '%%%%'}}", 11, "not Base64"),
        ("lose_ack, at: send", "error, status: 100, at: {dependency: push}", 16, "a final status"),
        ("at: send", "at: {dependency: push, path: v1/send}", 16, "such as /v1/charges/*"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_line_and_the_fix(old, new, line, advice):
    assert old in RECIPE
    error = refusal(parse_recipe, RECIPE.replace(old, new))
    assert advice in error.detail
    assert error.detail.startswith(f"file.yaml, line {line}: ")


@pytest.mark.parametrize(
    ("old", "new", "line", "advice"),
    [
        ('[serve, "${port}", "${vars.release}"]', "serve --port 80", 6, "with each argument as an item"),
        ("${port}", "${prot}", 6, "Did you mean 'port'?"),
        ("{vars: {release: 2}}", "{}", 5, "no value for ${vars.release}"),
        (", query: select 1", "", 8, "needs a query"),
        ("name: app", "name: app\nfiles: {../outside: x}", 3, "inside the workspace"),
        ("name: app", "name: app\nservices: {worker: {start: [work]}}", 3, "needs `idle`"),
        ("name: app", "name: app\nidle: size(state.mesages) == 0", 3, "Did you mean 'messages'?"),
        ("name: app", 'name: app\ninstall: [[make, "${fresh.key}"]]', 3, "not a placeholder here"),
        ("name: app\n", "", 1, "'name' is missing"),
        ("name: app", "name: my app", 2, "ASCII letters, digits"),
        ("name: app", depending("routes: [{path: v1/charges, respond: {}}]"), 3, "such as /v1/charges/*"),
        ("name: app", depending("routes: [{path: '/charges?live=1', respond: {}}]"), 3, "no query"),
        ("name: app", depending("routes: [{path: '/${vars.release}', respond: {}}]"), 3, "no query or ${…}"),
        ("name: app", depending("routes: [{method: GET|POST, path: /, respond: {}}]"), 3, "one HTTP method"),
        ("name: app", depending("respond: {status: 100}"), 3, "a final status"),
        ("name: app", depending("respond: {headers: {a b: c}}"), 3, "cannot hold a space"),
        ("name: app", depending("respond: {body_base64: '!'}"), 3, "not Base64"),
    ],
)
def test_a_bad_target_is_refused_with_its_line_and_the_fix(old, new, line, advice):
    error = refusal(parse_target, TARGET.replace(old, new))
    assert advice in error.detail
    assert error.line == line


def test_scalars_follow_yaml_1_2_and_keep_their_spelling_where_they_are_text():
    recipe = parse_recipe(
        "format: 1\ntitle: 500\nsteps:\n  - id: a\n    request:\n      path: /\n"
        "      query: {zip: 01234, v: 1.10, n: 5}\n"
        "      json: {a: no, on: 2026-01-02, c: 1e3, d: 0o17, e: 12:30, f: ~, 7: true}\n"
    )
    assert recipe.title == "500"
    assert recipe.steps[0].request.query == {"zip": "01234", "v": "1.10", "n": 5}
    expected = {"a": "no", "on": "2026-01-02", "c": 1000.0, "d": 15, "e": "12:30", "f": None, "7": True}
    assert recipe.steps[0].request.json == expected
    assert parse_target(TARGET).builds["old"].vars == {"release": "1.10"}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"---\n# A note\n{text}\n\n---\n",
        lambda text: text.replace("\n", "  \n").rstrip(),
        lambda text: json.dumps(documents.parse(text, dict, "x"), indent="\t"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(save):
    assert parse_recipe(save(RECIPE)) == parse_recipe(RECIPE)


def test_json_may_escape_an_emoji_but_not_half_of_one():
    assert parse_recipe(json.dumps({"format": 1, "title": "\U0001f600", "steps": []})).title == "\U0001f600"
    assert "surrogate" in refusal(parse_recipe, json.dumps({"format": 1, "title": "\ud83d", "steps": []})).detail


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("# nothing\n", "only comments"),
        (RECIPE.encode("utf-16"), "Save it as UTF-8"),
        (RECIPE + "---\n" + RECIPE, "second document"),
        ("a: " + "[" * 200 + "]" * 200, "deeper than 100"),
        ("[" * 50_000 + "]" * 50_000, "deeper than 100"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases expanded"),
        ("a: &a [*a]", "names no earlier anchor"),
        ("title: a\x07b", "control character"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_a_usable_document_is_refused_with_the_cause(text, cause):
    assert cause in refusal(parse_recipe, text).detail


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidFile, match=r"nope\.yaml: it cannot be read: No such file"):
        load_recipe(tmp_path / "nope.yaml")


def test_the_number_of_steps_is_limited(monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_STEPS", "2")
    assert "2 steps at most (FAULTCAP_LIMIT_STEPS)" in refusal(parse_recipe, RECIPE).detail


texts = st.text().filter(lambda text: "${" not in text) | st.sampled_from(["1e3", "0o7", "no", "~", "007", "<<", "a\n"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(values)
def test_a_written_recipe_reads_back_the_same(value):
    recipe = recipe_from({"format": 1, "steps": [{"id": "a", "request": {"path": "/", "json": value}}]})
    assert parse_recipe(documents.dump(recipe)) == recipe
