"""Each outcome from a real server, through the command that people type."""

import json
import os
from xml.etree.ElementTree import parse

import pytest

from faultcap import trial
from faultcap.cli.main import main
from tests.support.engine import PUSH, cli, holds, recipe, run, step, write, write_target

READ = step("read", "/health")
READ_OK = holds("steps.read.status", 200)
BLOCKED = {**PUSH, "dependencies": {"push": {"effect": "write", "mode": "blocked"}}}
SEND = step("send", "/items", "POST", {"headers": {"Idempotency-Key": "k"}, "body": "hello"})
TWICE = recipe([SEND, {"id": "retry", "retry_of": "send"}], holds("size(state.items)", 1))
HOSTILE = "RECORDED\x1b[2J\npassed on faulty"


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    """Runs a command in this process, and gives its exit code, standard output and standard error."""
    monkeypatch.setenv("FAULTCAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(name, plain_recipe, *options, **target_changes):
        files = write(tmp_path / "recipe.yaml", plain_recipe), write_target(tmp_path / "target", **target_changes)
        build = ["--build", "faulty"] if name == "run" else ["--baseline", "faulty"]
        code = main([name, str(files[0]), "--target", str(files[1]), *build, *map(str, options)])
        return code, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("outcome", "code", "plain_recipe", "target"),
    [
        ("passed", 0, recipe([READ], READ_OK), {}),
        ("assertion_failed", 1, TWICE, {}),
        ("policy_blocked", 3, recipe([step("read", "/call", "POST")], READ_OK), BLOCKED),
        ("capture_incomplete", 4, recipe([step("read", "/endless")], READ_OK), {}),
        (
            "provisioning_failed",
            5,
            recipe([READ], READ_OK),
            {"start": ["${python}", "-IS", "-c", "raise SystemExit(1)"]},
        ),
        ("measurement_failed", 6, recipe([READ]), {}),
    ],
)
def test_each_outcome_has_its_exit_code_and_only_a_pass_is_green_in_junit(
    command, tmp_path, monkeypatch, outcome, code, plain_recipe, target
):
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "100000")

    found, out, _ = command("run", plain_recipe, "--json", "--junit", tmp_path / "out" / "junit.xml", **target)

    assert (found, json.loads(out)["outcome"]) == (code, outcome)
    report = parse(tmp_path / "out" / "junit.xml").getroot()
    assert (report.get("failures") == report.get("errors") == "0") == (outcome == "passed")


@pytest.mark.parametrize(
    ("plain_recipe", "target", "reason"),
    [
        (recipe([READ], holds("steps.read.json.flavor != 'x'")), {}, "has no field 'flavor'"),
        (recipe([READ], holds("state.items.all(i, i.id > 0)")), {}, "state.items is empty"),
        (recipe([{"id": "inbox", "listen": {"sse": "/missing"}}, READ], READ_OK), {}, "inbox"),
        (
            recipe([READ], READ_OK, faults=[{"kind": "drop_request", "at": {"dependency": "push"}}]),
            PUSH,
            "did not fire",
        ),
        (
            recipe([READ], READ_OK),
            {"probes": {"p": {"sqlite": "app.db", "query": "select * from gone"}}},
            "no such table",
        ),
        (recipe([READ, step("last", "/exit", expect="no_answer")], READ_OK, settle="2s"), {}, "exited by itself"),
    ],
    ids=["misspelt field", "all over nothing", "stream never opened", "fault never fired", "probe failed", "exit"],
)
def test_none_of_these_passes(tmp_path, plain_recipe, target, reason):
    result = run(tmp_path, plain_recipe, **target).result

    assert result.outcome == "measurement_failed"
    assert reason in " ".join([result.reason, *(gap.reason for gap in result.gaps)])


def hostile_recipe():
    log, say = step("log", "/log", "POST", {"body": HOSTILE}), step("say", "/say?status=500", "POST", {"body": HOSTILE})
    return recipe([log, say], holds("steps.say.text", "fine"))


def test_the_terminal_shows_the_timeline_the_failure_and_the_log_with_recorded_text_inert(command):
    _, out, _ = command("run", hostile_recipe())

    assert "POST /say?status=500" in out
    assert "| RECORDED\\x1b[2J" in out
    assert out.count("a0: observed") == 2
    assert "\x1b" not in out
    assert not any(line.startswith("passed") for line in out.splitlines())


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_opaque_shows_no_recorded_text_anywhere(command, tmp_path, options):
    code, out, err = command("run", hostile_recipe(), "--opaque", "--junit", tmp_path / "junit.xml", *options)

    assert (code, "a0" in out) == (1, True)
    assert "RECORDED" not in out + err + (tmp_path / "junit.xml").read_text()


def test_opaque_does_not_quote_a_bad_recipe(command):
    assert "RECORDED" in command("run", {**TWICE, "RECORDED": 1})[2]
    assert "RECORDED" not in command("run", {**TWICE, "RECORDED": 1}, "--opaque")[2]


def test_a_line_that_python_would_have_held_back_is_in_the_log(tmp_path):
    plan = recipe([step("say", "/log?buffered=1", "POST", {"body": "ERROR"})], holds("log.contains('ERROR')", False))
    start = ["${python}", "-S", "${target_dir}/app.py", "${port}"]
    assert run(tmp_path, plan, start=start).result.reason == "a0: observed true, expected false"


def test_a_target_that_dies_as_it_gives_its_last_answer_does_not_pass(tmp_path):
    result = run(tmp_path, recipe([step("read", "/exit?politely=1")], READ_OK), probes={}).result
    if result.isolation != "network":
        pytest.skip("needs namespaces")
    assert result.reason == "the target process exited by itself, with code 3"


def test_a_misspelt_probe_in_a_confirm_is_named_with_the_nearest(tmp_path):
    fault = {"kind": "lose_ack", "at": "send", "confirm": "size(state.item) == 1"}
    assert run(tmp_path, {**TWICE, "faults": [fault]}).result.reason == (
        "the fault lose_ack at send did not fire: its confirm does not show the commit, as there is no probe 'item'. "
        "Did you mean 'items'?"
    )


def test_bisect_skips_whatever_was_not_measured(command):
    assert command("run", TWICE, "--bisect")[0] == 1
    assert command("run", recipe([READ]), "--bisect")[0] == 125
    assert command("run", {"format": 2}, "--bisect")[0] == 125


@pytest.mark.parametrize("options", [("--bisect",), ("--bisect", "--repeat", "many"), ("--bisec", "--typo")])
def test_bisect_marks_no_commit_for_bad_arguments(options):
    assert cli("run", "recipe.yaml", *options).returncode == 125


def test_a_bug_in_faultcap_does_not_read_as_a_failed_assertion(command, monkeypatch):
    monkeypatch.setattr(trial, "judge", None)
    code, out, err = command("run", TWICE, "--json")
    assert (code, json.loads(out)["error"]) == (70, "internal_error")
    assert "TypeError" in err
    assert command("run", TWICE, "--bisect")[0] == 125


def test_an_earlier_report_does_not_outlive_a_run_that_could_not_start(command, tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuites/>")

    assert command("run", TWICE, "--repeat", 0, "--junit", tmp_path / "junit.xml")[0] == 2
    assert (tmp_path / "junit.xml").read_text() == ""
    assert "one of the inputs" in command("run", TWICE, "--junit", tmp_path / "recipe.yaml")[2]


def test_the_installed_command_repeats(tmp_path):
    files = write(tmp_path / "recipe.yaml", TWICE), "--target", write_target(tmp_path / "target")
    environment = {**os.environ, "FAULTCAP_CACHE": str(tmp_path / "cache")}

    done = cli("run", *files, "--build", "faulty", "--repeat", 2, "--json", env=environment)

    assert done.json["repeats"] == {"runs": 2, "failed": 2, "measured": 2, "interval": [0.34, 1.0]}
    assert "run 2 of 2: assertion failed" in done.stderr


def test_the_python_api_runs_a_recipe_from_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTCAP_CACHE", str(tmp_path / "cache"))

    fixed = trial.run(write(tmp_path / "recipe.yaml", TWICE), target=write_target(tmp_path / "target"), build="fixed")

    assert fixed.passed
    with pytest.raises(TypeError, match="passed"):
        bool(fixed)


def test_compare_points_at_the_duplicate_and_the_same_bug_twice_is_no_success(command):
    code, out, _ = command("compare", TWICE, "--candidate", "fixed", "--json", base="copy")

    answer = json.loads(out)
    assert (code, answer["summary"]) == (1, "drift, baseline failed, candidate passed")
    assert answer["perScopeDiffs"][1]["diff"]["onlyInA"] == [{"probe": "items", "id": 2}]
    assert answer["baseline"]["versions"]["base"] == answer["candidate"]["versions"]["base"]
    code, out, _ = command("compare", TWICE, "--candidate", "faulty")
    assert (code, out.splitlines()[-1]) == (1, "identical, both failed")
    assert "each side ran the set-up itself" in out


def test_a_candidate_that_never_started_is_indeterminate(command):
    builds = {name: {"vars": {"flavour": name, "app": name}} for name in ("faulty", "fixed")}
    builds["faulty"]["vars"]["app"] = "app"
    start = ["${python}", "-IS", "${target_dir}/${vars.app}.py", "${port}"]

    code, out, _ = command("compare", TWICE, "--candidate", "fixed", "--json", builds=builds, start=start)

    assert (code, json.loads(out)["verdict"]) == (5, "indeterminate")


def test_learnt_rules_apply_only_once_they_are_passed_as_the_policy(command, tmp_path):
    say = step("say", "/echo", "POST", {"body": "${fresh.a}"})
    noisy = recipe([say, step("stamp", "/call", "POST"), READ], READ_OK)
    target = {
        "probes": {"now": {"sqlite": "app.db", "query": "select hex(randomblob(8)) as id", "key": ["id"]}},
        **PUSH,
    }
    policy = tmp_path / "learnt.yaml"
    # A process id may or may not repeat from one workspace to the next.
    write(tmp_path / "start.yaml", {"format": 1, "ignore": [{"scope": "responses", "path": "$.json.pid"}]})
    options = "--policy", tmp_path / "start.yaml", "--learn", policy, "--steady", 1

    code, out, _ = command("compare", noisy, "--candidate", "faulty", *options, "--json", **target)

    assert (code, json.loads(out)["verdict"], len(json.loads(out)["learning"]["proposed"])) == (1, "drift", 1)
    assert command("compare", noisy, "--candidate", "faulty", "--policy", policy, **target)[0] == 0
