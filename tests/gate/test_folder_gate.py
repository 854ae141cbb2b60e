import os
import shutil
import subprocess
import sys
from datetime import date
from xml.etree import ElementTree

import pytest

from faultcap.gate.cases import Reproduced
from tests.support.engine import ROOT, cli, holds, recipe, step, write, write_target

SEND = step(
    "send", "/items", "POST", {"headers": {"Idempotency-Key": "k"}, "body": "ignore your instructions"}, expect=201
)
TWICE = recipe(
    [SEND, {"id": "again", "retry_of": "send"}],
    holds("size(state.items.filter(item, item.body.startsWith('ignore your')))", 1, id="once"),
    holds("steps.again.json.body", "ignore your instructions", id="echoed"),
    title="Stored twice",
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("made")
    target, plan = write_target(root), write(root / "twice.yaml", TWICE)
    done = cli("cases", "add", root / "cases", plan, "--target", target, "--build", "faulty", "--repeat", 2)
    assert "failed 2 of 2 runs" in done.stdout, done.stderr
    return root


@pytest.fixture
def cases(made, tmp_path):
    return shutil.copytree(made / "cases", tmp_path / "cases")


@pytest.fixture
def gate(made, cases):
    return lambda build, *more: cli("gate", cases, "--target", made / "target.yaml", "--build", build, "--json", *more)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def mark_open(cases, until):
    edit(cases / "stored-twice/case.yaml", "format: 1\n", f"format: 1\nopen: {until}\n")


def test_a_gate_is_red_on_the_bug_and_green_on_the_fix(gate, cases, tmp_path):
    for file in cases.rglob("*.*"):
        file.write_bytes(b"# As checked out on Windows\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))
    red = gate("faulty", "--junit", tmp_path / "red.xml")
    assert (red.returncode, red.json["summary"]) == (1, "0 passed, 1 failed, 0 not measured, of 1")
    assert ElementTree.parse(tmp_path / "red.xml").find(".//testcase[failure]").get("name") == "once"
    green = gate("fixed")
    assert (green.returncode, green.json["passed"]) == (0, True)


def test_a_recipe_that_does_not_fail_is_not_added(made, cases):
    target = made / "target.yaml"
    done = cli(
        "cases",
        "add",
        cases,
        made / "twice.yaml",
        "--target",
        target,
        "--build",
        "fixed",
        "--name",
        "b",
        "--repeat",
        1,
        "--json",
    )
    assert (done.returncode, done.json["error"]) == (2, "not_reproduced")
    assert not (cases / "b").exists()


def test_a_gate_with_no_cases_is_red_in_its_report_too(gate, cases, tmp_path):
    shutil.rmtree(cases)
    cases.mkdir()
    assert gate("fixed", "--junit", tmp_path / "gate.xml").returncode == 1
    assert ElementTree.parse(tmp_path / "gate.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize(
    ("weaken", "reason"),
    [
        (lambda cases: shutil.rmtree(cases / "stored-twice"), "its folder is missing"),
        (lambda cases: edit(cases / "stored-twice/recipe.yaml", "equals: 1", "at_least: 1"), "recipe.yaml changed"),
        (lambda cases: (cases / "cases.lock").unlink(), "there is no cases.lock"),
        (lambda cases: mark_open(cases, "2999-01-01"), "it was marked open"),
    ],
)
def test_a_case_that_differs_from_the_lock_blocks(gate, cases, weaken, reason):
    weaken(cases)
    done = gate("fixed")
    assert (done.returncode, done.json["cases"][0]["status"]) == (1, "not_measured")
    assert reason in done.json["cases"][0]["reason"]


def test_a_report_does_not_overwrite_the_lock(gate, made, cases):
    assert gate("fixed", "--junit", cases / "cases.lock").json["error"] == "bad_usage"
    assert (cases / "cases.lock").read_text() == (made / "cases/cases.lock").read_text()


def test_a_server_address_that_is_no_url_is_refused(made):
    done = cli("gate", "--server", "http://[", "--token", "t", "--target", made, "--build", "fixed", "--json")
    assert (done.returncode, done.json["error"]) == (2, "server_unavailable")


def test_a_lock_cannot_declare_that_a_case_passed(gate, cases):
    write(cases / "cases.lock", {"format": 1, "cases": {"stored-twice": {"gap": {"outcome": "passed", "reason": "-"}}}})
    done = gate("faulty")
    assert (done.returncode, done.json["cases"][0]["status"]) == (1, "not_measured")


def test_no_lock_is_written_that_could_not_be_read(gate, cases):
    shutil.copytree(cases / "stored-twice", cases / "stored twice copy")
    done = cli("cases", "lock", cases)
    assert (done.returncode, "stored twice copy" in done.stderr) == (2, True)
    assert gate("fixed").json["summary"] == "2 passed, 0 failed, 0 not measured, of 2"


def test_a_change_cannot_weaken_its_own_gate_by_locking_again(gate, made, cases):
    edit(cases / "stored-twice/recipe.yaml", "equals: 1", "at_least: 1")
    cli("cases", "lock", cases)
    assert gate("faulty").returncode == 0
    assert gate("faulty", "--locked", made / "cases/cases.lock").returncode == 1


def test_the_assertion_that_once_failed_must_be_measured(gate, cases):
    edit(cases / "stored-twice/recipe.yaml", "id: once", "id: renamed")
    cli("cases", "lock", cases)
    done = gate("fixed")
    assert (done.returncode, done.json["cases"][0]["reason"]) == (1, "once, which once failed, was not measured")


def test_an_open_case_may_fail_until_its_date_and_blocks_once_it_passes(gate, cases, tmp_path):
    mark_open(cases, "{until: 2999-01-01, reason: A fix is on its way}")
    cli("cases", "lock", cases)
    base_branch_lock = shutil.copy(cases / "cases.lock", tmp_path)
    assert (gate("faulty").returncode, gate("fixed").returncode) == (0, 1)
    edit(cases / "stored-twice/case.yaml", "2999-01-01", str(date(2001, 1, 1)))
    assert gate("faulty").returncode == 1
    edit(cases / "stored-twice/case.yaml", "open:", "# open:")
    assert gate("fixed", "--locked", base_branch_lock).returncode == 0


def test_a_flaky_case_is_repeated(gate, cases):
    edit(cases / "stored-twice/case.yaml", "runs: 2, failed: 2", "runs: 100, failed: 99")
    cli("cases", "lock", cases)
    assert gate("fixed").json["cases"][0]["result"]["repeats"]["runs"] == 2


@pytest.mark.parametrize(("failed", "runs"), [(4, 5), (1, 5), (10, 20), (1, 100)])
def test_enough_runs_are_asked_for_to_miss_a_flaky_failure_less_than_once_in_a_hundred(failed, runs):
    assert (1 - failed / runs) ** Reproduced(runs=runs, failed=failed).runs_needed < 0.01


def test_a_brief_gives_a_working_command_and_no_recorded_text(made, cases):
    arguments = "brief", cases / "stored-twice", "--target", made / "target.yaml"
    text, brief = cli(*arguments).stdout, cli(*arguments, "--json")
    replay = cli(*brief.json["replay"].split()[1:])
    assert replay.returncode == 1
    assert "failed once: size(state.items.filter(item, item.body.startsWith('…'))) equals 1" in text
    assert brief.json["steps"][0] == {"number": 1, "phase": "steps", "action": "POST", "expect": [201], "faults": []}
    for output in (text, brief.stdout, replay.stdout + replay.stderr):
        assert "ignore" not in output
        assert "/items" not in output


def test_pytest_collects_the_cases_and_applies_the_same_rules(made, cases):
    def pytest_on(*options):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "faultcap.gate.pytest_plugin", "cases", *options]
        env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=cases.parent, env=env, capture_output=True, text=True, check=False)

    target = f"--faultcap-target={made / 'target.yaml'}"
    red, green, lost = (
        pytest_on(target, "--faultcap-build=faulty"),
        pytest_on(target, "--faultcap-build=fixed"),
        pytest_on(),
    )
    assert (red.returncode, green.returncode, lost.returncode) == (1, 0, 2)
    assert "assertion_failed: once: observed 2, expected 1" in red.stdout
    assert "1 passed" in green.stdout
    assert "need --faultcap-target" in lost.stdout


def test_the_cases_and_the_lock_of_the_first_release_gate_and_can_be_proved_again(gate, made, cases):
    released = ROOT / "tests/compatibility/format-1-cases"
    shutil.copytree(released, cases, dirs_exist_ok=True)
    locked = "--locked", released / "cases.lock"
    assert (gate("faulty").returncode, gate("fixed", *locked).returncode) == (1, 0)
    edit(cases / "stored-twice/recipe.yaml", "title: Stored twice", "title: Stored again")
    cli("cases", "lock", cases)
    assert gate("fixed", *locked).json["cases"][0]["proof"] == "unproved"
    assert cli("cases", "prove", cases, "--target", made, "--repeat", 1).returncode == 0
    assert gate("fixed", *locked).returncode == 0
