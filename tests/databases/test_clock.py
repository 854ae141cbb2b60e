"""A recipe's clock, as real programs see it."""

import subprocess

import pytest

from faultcap.errors import InvalidFile
from faultcap.runner.runner import Runner
from faultcap.spec.loading import recipe_from
from faultcap.trial import run_trial
from tests.databases.targets import sql, sql_target
from tests.support.engine import holds, recipe

needs_a_compiler = pytest.mark.servers
CLOCK = "2031-01-31T12:00:00Z"
SEED = """
import json, socket, ssl, sys, threading, time
began = time.monotonic()
time.sleep(0.2), threading.Event().wait(0.2)
context = ssl.create_default_context(cafile=sys.argv[1])

with socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as connection:
    connection.sendall(bytes.fromhex("0000000804d2162f")), connection.recv(1)
    context.wrap_socket(connection, server_hostname="localhost")
waited = 0.4 <= time.monotonic() - began < 60
print(json.dumps({"captures": {"day": time.strftime("%F", time.gmtime()), "waited": waited}}))
"""
NODE = "setTimeout(() => console.log(JSON.stringify({captures: {node: new Date().toISOString().slice(0, 10)}})), 50)"


def run(tmp_path, engine, plan, **target):
    runner = Runner(sql_target(engine, **target), "old", cache=tmp_path)
    return run_trial(runner, recipe_from(plan, target=runner.target)).result


@needs_a_compiler
@pytest.mark.parametrize(
    ("engine", "today"),
    [("postgres", "select to_char(now(), 'YYYYMMDD')"), ("mysql", "select curdate() + 0 + sleep(0.1)")],
)
def test_the_target_its_seeds_and_its_database_share_a_clock_that_steps_can_move(tmp_path, engine, today):
    seeds = {"node": {"command": ["node", "-e", NODE]}}
    steps = [sql("before", today), {"id": "later", "advance": "36h"}, sql("after", today), {"id": "js", "seed": "node"}]
    checks = [holds("steps.before.json + steps.after.json", [20310201, 20310203]), holds("captured.node", "2031-02-03")]
    if engine == "postgres":
        seeds["python"] = {"command": ["${python}", "-c", SEED, "${ca_file}", "${databases.main.port}"]}
        steps.append({"id": "py", "seed": "python"})
        checks.append(holds("[captured.day, captured.waited]", ["2031-02-03", True]))
    plan = recipe(steps, *checks, clock=CLOCK, setup=[{"id": "a_day", "advance": "1d"}])

    result = run(tmp_path, engine, plan, seeds=seeds, base="copy")

    assert result.outcome == "passed", result.reason


@needs_a_compiler
@pytest.mark.parametrize("how", ["static", "cleared_environment"])
def test_a_process_that_does_not_follow_it_is_named(tmp_path, how):
    (tmp_path / "idle.c").write_text("#include <unistd.h>\nint main() { pause(); }")
    subprocess.run(
        ["cc", "-o", "stubborn", "idle.c", *(["-static"] if how == "static" else [])], cwd=tmp_path, check=True
    )
    start = [*([] if how == "static" else ["env", "-i"]), str(tmp_path / "stubborn")]
    plan = recipe([sql("read", "select 1")], holds("steps.read.status", 200), clock=CLOCK)

    result = run(tmp_path / "cache", "sqlite", plan, services={"helper": {"start": start}}, settle="1ms")

    assert (result.outcome, "the process stubborn does not follow" in result.reason) == ("measurement_failed", True)


def test_without_a_compiler_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "needs a C compiler" in run(tmp_path, "sqlite", recipe([sql("read")], clock=CLOCK)).reason


@pytest.mark.parametrize(
    ("clock", "message"), [("2027-01-31", "with its zone"), ("2027-02-30T12:00:00Z", "no such date")]
)
def test_a_time_that_is_not_one_is_refused(clock, message):
    with pytest.raises(InvalidFile, match=message):
        recipe_from(recipe([sql("read")], clock=clock))
