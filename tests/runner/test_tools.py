"""Tool steps, with real pytest and real Schemathesis."""

import json
import sys
from pathlib import Path

import pytest

from tests.runner.rig import play, python, recipe

SUITE = """
import json, os, urllib.request
import pytest

def post(path, **arguments):
    return json.load(urllib.request.urlopen(os.environ["BASE_URL"] + path, json.dumps(arguments).encode()))

def test_a_note_is_kept():
    assert post("/note", text="a") == ["a"]

def test_a_note_is_kept_once():
    assert post("/note", text="a").count("a") == 1

@pytest.mark.skip
def test_later():
    pass
"""
PASSING = '<testsuite><testcase classname="a" name="b"/></testsuite>'
USING_THE_TOOL = recipe({"id": "suite", "tool": "suite"}, assertions=[])


def run_pytest(rig, *options):
    command = ["${python}", "-m", "pytest", "test_notes.py", "--junitxml=report.xml", *options]
    return rig.run(
        USING_THE_TOOL,
        files={"test_notes.py": SUITE, "pytest.ini": ""},
        env={"BASE_URL": "${url}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1},
        tools={"suite": {"command": command, "report": "report.xml"}},
    )


def writing(text, name="report.xml", code=0):
    return python(f"open({name!r}, 'w').write({text!r}); raise SystemExit({code})")


def test_each_case_of_a_pytest_suite_is_an_assertion(rig):
    run = run_pytest(rig)
    assert run.outcome == "assertion_failed"
    verdicts = {each.id: each.verdict for each in run.result.assertions}
    assert verdicts["suite/test_notes.test_a_note_is_kept"] == "held"
    assert verdicts["suite/test_notes.test_a_note_is_kept_once"] == "failed"


@pytest.mark.parametrize(("selected", "outcome"), [("once", "passed"), ("typo", "measurement_failed")])
def test_a_pytest_suite_passes_only_if_a_case_ran(rig, selected, outcome):
    assert run_pytest(rig, "-k", selected).outcome == outcome


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["echo", "no browser"], "no browser"),
        (writing("<testsuite/>"), "no case"),
        (writing(PASSING[:-5]), "cannot be read"),
        (writing('<testsuite><testcase name="b" status="CANCELED"/></testsuite>'), "reported error"),
        (writing('<testsuite><testcase name="b" status="untested"/></testsuite>'), "no case that ran"),
        (writing(PASSING, code=2), "exit code 2"),
        (writing('{"@programName": "ZAP", "site": [{"alerts": [{"riskcode": 0}, {}]}]}'), "Some entries"),
        (["faultcap-has-no-such-tool"], "not on PATH"),
    ],
)
def test_a_report_that_is_stale_empty_or_cut_short_never_passes(rig, command, cause):
    run = rig.run(
        USING_THE_TOOL, files={"report.xml": PASSING}, tools={"suite": {"command": command, "report": "**.xml"}}
    )
    assert run.outcome == "measurement_failed"
    assert cause in run.reason


@pytest.mark.parametrize(
    "report",
    [
        {"root_group": {}, "metrics": {"http_req_failed": {"thresholds": {"rate<0.01": {"ok": False}}}}},
        {"@programName": "ZAP", "site": [{"@name": "x", "alerts": [{"name": "SQL injection", "riskcode": "3"}]}]},
    ],
    ids=["k6", "zap"],
)
def test_json_reports_are_read_too(rig, report):
    tool = {"command": writing(json.dumps(report), "report.json", code=99), "report": "${workspace}/report.json"}
    assert rig.run(USING_THE_TOOL, tools={"suite": tool}).outcome == "assertion_failed"


@pytest.mark.parametrize(("result", "outcome"), [("", "passed"), ("<failure/>", "provisioning_failed")])
def test_a_case_that_fails_in_the_set_up_fails_the_set_up(rig, result, outcome):
    tool = {"command": writing(f'<testsuite><testcase name="b">{result}</testcase></testsuite>'), "report": "*.xml"}
    run = rig.run(recipe(setup=[{"id": "suite", "tool": "suite"}]), tools={"suite": tool})
    assert run.outcome == outcome


def test_schemathesis_finds_the_route_that_answers_500(rig):
    operation = {"get": {"responses": {"200": {"description": "Fine"}}}}
    paths = {"/about": operation, "/read": operation}
    schema = {"openapi": "3.0.3", "info": {"title": "Puppet", "version": "1"}, "paths": paths}
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", "openapi.json", "--url", "${url}"]
    command += ["--checks", "not_a_server_error", "--phases", "fuzzing", "--max-examples", 2, "--seed", 1]
    tool = {"command": [*command, "--report-junit-path", "report.xml"], "report": "report.xml"}
    with rig.runner(files={"openapi.json": json.dumps(schema)}, tools={"suite": tool}) as runner:
        run = play(runner, USING_THE_TOOL)
    assert run.outcome == "assertion_failed"
    verdicts = {each.id.rpartition(" ")[2]: each.verdict for each in run.result.assertions}
    assert verdicts == {"/about": "held", "/read": "failed"}
