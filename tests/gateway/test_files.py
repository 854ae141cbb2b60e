import json

import pytest

from faultcap.errors import Refusal
from faultcap.runner.gateway import options
from faultcap.spec.journal import FixtureUsed
from tests.support.engine import EXAMPLES, PUSH, cli, holds, recipe, step, write, write_target
from tests.support.gateway import target_with

RATES = {"effect": "read", "mode": "recorded_only", "hosts": ["rates.test"]}
TYPED = "format: 1\nfixtures:\n  - tool: tool\n    args: {}\n    output: {json: 1}\n"
ANALYST = "    provenance: analyst_fixture\n    author: qa\n    basis: policy\n"
REFUNDS = EXAMPLES / "refunds"


def har(*answers, url="https://rates.test/eur"):
    entries = [
        {
            "startedDateTime": f"2026-01-01T00:00:0{n}Z",
            "request": {"method": "GET", "url": url, "headers": []},
            "response": {
                "status": 200,
                "headers": [{"name": "Content-Type", "value": "application/json"}],
                "content": {"size": 9} if text is None else {"text": text},
            },
        }
        for n, text in enumerate(answers)
    ]
    return json.dumps({"log": {"version": "1.2", "entries": entries}})


def cassette(*answers):
    request = {"method": "GET", "uri": "https://rates.test/eur", "body": None, "headers": {}}
    responses = [{"status": {"code": 200}, "headers": {}, "body": {"string": text}} for text in answers]
    return json.dumps({"version": 1, "interactions": [{"request": request, "response": one} for one in responses]})


def keploy(*answers):
    return "---\n".join(
        f"version: api.keploy.io/v1beta1\nkind: Http\nname: mock-{n}\nspec:\n"
        "  req: {method: GET, url: /eur, header: {Host: rates.test}, body: ''}\n"
        f"  resp: {{status_code: 200, header: {{}}, body: '{text}'}}\n"
        for n, text in enumerate(answers)
    )


def answers_from(tmp_path, content, dependency=RATES, prefix="", approve=()):
    (tmp_path / "given").write_text(content)
    return options.answers_from([f"{prefix}{tmp_path / 'given'}"], approve, target_with(tool=dependency))


@pytest.mark.parametrize("recording", [har, cassette, keploy])
def test_a_recording_replays_in_order_and_its_text_stays_text(rig, tmp_path, recording):
    texts = ['{"rate":1.10}', '{"rate":"${url}"}', '{"rate":3}']
    started = rig(RATES, answers=answers_from(tmp_path, recording(*texts)))
    assert [started.call("/eur").body.decode() for _ in texts] == texts
    assert started.call("/eur").status == 503
    used = started.events(FixtureUsed)[1]
    assert (used.provenance, used.evidence) == ("recorded", {"source": "given, entry 2"})


def test_an_answer_that_was_not_kept_leaves_its_place_empty(rig, tmp_path):
    started = rig(RATES, answers=answers_from(tmp_path, har(None, "2")))
    assert [started.call("/eur").status for _ in range(2)] == [503, 200]


def test_a_recording_of_an_undeclared_host_needs_its_dependency_named(rig, tmp_path):
    recorded = har("1", url="https://staging.test/eur")
    with pytest.raises(Refusal, match="DEPENDENCY="):
        answers_from(tmp_path, recorded)
    assert rig(RATES, answers=answers_from(tmp_path, recorded, prefix="tool=")).call("/eur").json == 1
    below_url = RATES | {"url": "https://staging.test/eur"}
    assert rig(below_url, answers=answers_from(tmp_path, recorded, below_url)).call("/").json == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TYPED, "line 3.*'provenance' is missing"),
        (TYPED + "    provenance: analyst_fixture\n    author: ' '\n", "line 6.*needs `author` and `basis`"),
        (TYPED + "    provenance: ai_fixture\n", "needs `model`"),
        (TYPED + "    provenance: simulator\n    simulator: s\n", "needs `simulator_version`"),
        (TYPED + "    provenance: recorded\n    source: my memory\n", "line 6.*typed or edited"),
        (TYPED + "    provenance: live_readonly\n    fetched_at: today\n", "typed or edited"),
        (TYPED + "    provenance: live_explicit\n    approved_by: me\n", "typed or edited"),
        (TYPED.replace("tool: tool", "tool: tol") + ANALYST, "line 3.*Did you mean 'tool'"),
        (TYPED.replace("    args: {}\n", "") + ANALYST, "which call"),
        (TYPED + ANALYST + f"    args_hash: sha256:{'0' * 64}\n", "not the hash of `args`"),
        (TYPED.replace("json: 1", 'headers: {a: "b\\r\\nc: d"}') + ANALYST, "a line break"),
        (TYPED.replace("json: 1", "json: 1, body: x") + ANALYST, "cannot go together"),
        ("", "empty"),
    ],
    ids=range(13),
)
def test_a_bad_fixtures_file_is_refused_with_its_fix(tmp_path, content, message):
    with pytest.raises(Refusal, match=message):
        answers_from(tmp_path, content)


@pytest.mark.parametrize("saved", ["\ufeff{}", "# A comment\r{}", "---\r\n{}"])
def test_a_fixtures_file_is_known_however_it_was_saved(rig, tmp_path, saved):
    assert (
        rig(RATES | {"mode": "sandbox"}, answers=answers_from(tmp_path, saved.format(TYPED + ANALYST))).call().json == 1
    )


def test_only_a_live_explicit_dependency_can_be_approved(tmp_path):
    with pytest.raises(Refusal, match="live_explicit"):
        answers_from(tmp_path, TYPED + ANALYST, approve=["tool"])


def test_the_command_writes_recorded_fixtures_without_secrets_and_an_edit_loses_the_provenance(rig, tmp_path):
    source, out = tmp_path / "rates.har", tmp_path / "fixtures.yaml"
    source.write_text(har('{"rate":7,"password":"hunter2hunter2"}', url="https://rates.test/eur?api_key=k3y9f8e7d6c5"))
    target = write_target(tmp_path, dependencies={"tool": RATES})
    assert cli("fixtures", source, "--target", target, "--out", out, "--json").json["fixtures"] == 1
    written = out.read_text()
    assert not any(secret in written for secret in ("hunter2", "k3y9f8"))
    assert rig(RATES, answers=answers_from(tmp_path, written)).call("/eur?api_key=k3y9f8e7d6c5").json["rate"] == 7
    with pytest.raises(Refusal, match="typed or edited"):
        answers_from(tmp_path, written.replace("rate: 7", "rate: 8"))


def test_a_live_run_is_blocked_until_approved_and_its_journal_then_replays_as_recorded(tmp_path, upstream):
    def run(mode, *more):
        dependencies = {"push": {"effect": "write", "mode": mode, "url": upstream.url}}
        target = write_target(tmp_path, dependencies=dependencies, env=PUSH["env"])
        return cli("run", case, "--target", target, "--build", "fixed", "--json", *more).json

    steps = [step("call", "/call", "POST", {"json": {"user": "${fresh.user}"}})]
    case = write(tmp_path / "recipe.yaml", recipe(steps, holds("steps.call.json.status", 200)))
    assert (run("live_explicit")["outcome"], upstream.seen) == ("policy_blocked", [])
    journal = tmp_path / "journal.json"
    assert run("live_explicit", "--approve", "push", "--repeat", 2, "--journal", journal)["outcome"] == "passed"
    replayed = run("recorded_only", "--fixtures", journal)
    assert (replayed["outcome"], replayed["fixtures_used"][0]["provenance"]) == ("passed", "recorded")
    assert len(upstream.seen) == 1


def test_dropping_the_refund_clause_asks_for_a_fixture_that_then_answers_a_new_order(tmp_path):
    def run(build, *fixtures):
        given = [word for path in fixtures for word in ("--fixtures", path)]
        target = REFUNDS / "target.yaml"
        return cli("run", REFUNDS / "recipe.yaml", "--target", target, "--build", build, "--json", "--journal",
                   tmp_path / f"{build}.json", *given)  # fmt: skip

    assert run("fixed", REFUNDS / "fixtures.yaml").json["outcome"] == "passed"
    missed = run("faulty", tmp_path / "fixed.json")
    [need] = missed.json["requirements"]
    assert (missed.returncode, need["tool"], need["args"]["body"]["order"]) == (4, "lookup_policy", "${order}")
    # Replaying a journal leaves a typed answer as weak as it was.
    assert (need["nearest"][0]["field"], need["nearest"][0]["provenance"]) == ("body.clauses", "analyst_fixture")

    answered = run("faulty", REFUNDS / "no-refund-clause.yaml").json
    assert answered["outcome"] == "assertion_failed"
    assert [(use["args_hash"], use["provenance"]) for use in answered["fixtures_used"]] == [
        (need["args_hash"], "analyst_fixture")
    ]


def test_a_secret_that_an_answer_only_repeats_is_not_written_to_fixtures(tmp_path):
    source, out = tmp_path / "rates.har", tmp_path / "fixtures.yaml"
    recorded = json.loads(har('"unknown key Zebulon71, in session Quillfox38"'))
    [entry] = recorded["log"]["entries"]
    entry["request"]["headers"] = [{"name": "X-Api-Key", "value": "Zebulon71"}]
    entry["response"]["headers"].append({"name": "Set-Cookie", "value": "sid=Quillfox38"})
    source.write_text(json.dumps(recorded))
    cli("fixtures", source, "--target", write_target(tmp_path, dependencies={"tool": RATES}), "--out", out)
    assert ["unknown key" in out.read_text(), "Zebulon" in out.read_text(), "Quill" in out.read_text()] == [
        True,
        False,
        False,
    ]
