"""Nothing outlives a run, and a target cannot stall or flood the runner."""

import os
import signal
import socket
import sys
import threading

import pytest

from faultcap.runner.sandbox.folders import sweep
from faultcap.runner.sandbox.supervisor.client import Supervisor
from faultcap.spec.journal import Effect, Logged, ProcessStarted
from tests.runner.rig import ask, play, processes_naming, python, recipe, wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow a daemon")
HOOK = {"hook": {"effect": "write", "mode": "sandbox", "respond": {"status": 202}}}


@linux_only
def test_a_pass_leaves_no_daemon_port_or_folder(rig, isolation):
    alive = []

    def look(event):
        if event.type == "step.finished":
            alive.extend(processes_naming(rig.root / "daemon"))

    with rig.runner() as runner:
        run = play(runner, recipe(ask("daemon", mark=str(rig.root / "daemon"))), on_event=look)
    assert (run.outcome, run.result.isolation) == ("passed", isolation)
    assert alive
    assert rig.leftovers() == []
    socket.create_server(("127.0.0.1", int(run.workspace.url.rpartition(":")[2]))).close()


def test_a_run_past_its_time_limit_is_stopped(rig, isolation, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_RUN_SECONDS", "1")
    run = rig.run(recipe({**ask("hang"), "timeout": "10m"}))
    assert run.outcome == "measurement_failed"
    assert "FAULTCAP_LIMIT_RUN_SECONDS" in run.reason
    assert rig.leftovers() == []


def test_cancelling_frees_a_run_that_waits_and_fails_no_assertion(rig):
    cancel = threading.Event()
    waiting = recipe({**ask("hang"), "timeout": "10m", "expect": [200, "no_answer"]})
    with rig.runner() as runner:
        run = play(runner, waiting, cancel=cancel, on_event=lambda event: event.type == "request.sent" and cancel.set())
    assert run.outcome == "measurement_failed"
    assert "cancelled" in run.reason
    assert rig.leftovers() == []


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_runner_that_is_interrupted_or_killed_leaves_nothing(rig, isolation, number):
    flag = rig.project / "hanging"
    steps = ask("daemon", mark=str(rig.root / "daemon")), {**ask("hang", flag=str(flag)), "timeout": "10m"}
    with rig.command(steps) as runner:
        wait_until(lambda: flag.exists() or runner.poll() is not None)
        assert processes_naming(rig.root / "daemon")
        assert list(rig.scratch.glob("*/*"))
        os.killpg(runner.pid, number)
    wait_until(lambda: not processes_naming(rig.root) and not list(rig.scratch.glob("*/*")))


def test_the_sweep_takes_an_abandoned_workspace_and_spares_a_live_one(tmp_path):
    (tmp_path / "ws-abandoned" / "locked").mkdir(parents=True, mode=0o500)
    with Supervisor(tmp_path / "ws-live"):
        for folder in tmp_path.iterdir():
            os.utime(folder, (0, 0))
        sweep(tmp_path)
        assert [folder.name for folder in tmp_path.iterdir()] == ["ws-live"]


def test_a_target_that_never_gets_ready(rig, isolation):
    stubborn = (
        "import signal, time; signal.signal(15, signal.SIG_IGN); print('warming up', flush=True); time.sleep(600)"
    )
    run = rig.run(recipe(), start=python(stubborn, "${target_dir}"), ready={"within": "2s"})
    assert run.outcome == "provisioning_failed"
    assert "not ready within 2s" in run.reason
    assert "warming up" in run.reason
    assert rig.leftovers() == []


def test_an_answer_of_500_is_not_ready(rig):
    run = rig.run(recipe(), ready={"path": "/missing", "within": "3s"})
    assert run.outcome == "provisioning_failed"
    assert "GET /missing answers 500" in run.reason


def test_a_target_that_ends_at_once_shows_its_log(rig):
    run = rig.run(recipe(), start=python("raise SystemExit('no such setting')"))
    assert run.outcome == "provisioning_failed"
    assert "exit code 1" in run.reason
    assert "no such setting" in run.reason


def test_a_target_that_ends_mid_run(rig, isolation):
    run = rig.run(recipe(ask("leave", code=3), ask("about")))
    assert run.outcome == "measurement_failed"
    assert "last words" in run.log()


def test_a_target_that_hangs(rig):
    assert rig.run(recipe({**ask("hang"), "timeout": "200ms"})).outcome == "measurement_failed"
    assert rig.leftovers() == []


def test_an_endless_body(rig, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "100000")
    assert rig.run(recipe(ask("endless"))).outcome == "capture_incomplete"


def test_a_flood_of_output_keeps_its_end_within_the_limit(rig, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_LOG_BYTES", "10000")
    run = rig.run(recipe(*(ask("shout", id=f"shout{number}", lines=1000 + number) for number in range(8))))
    assert run.outcome == "passed"
    assert len(run.log()) < 40_000
    assert "line 1006 " in run.log()
    assert run.journal.of(Logged)[-1].truncated


def test_endless_output_from_a_target_that_never_listens(rig, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_LOG_BYTES", "10000")
    run = rig.run(recipe(), start=["yes", "again"], ready={"within": "500ms"})
    assert run.outcome == "provisioning_failed"
    assert "again" in run.reason
    assert len(run.log()) <= 10_000


def test_a_call_made_while_stopping_is_an_effect(rig):
    run = rig.run(recipe(ask("call_when_stopped", url="${dependencies.hook}")), dependencies=HOOK)
    assert len(run.journal.of(Effect)) == 1


def test_a_crash_kills_without_warning_and_restarts_on_the_same_files(rig, isolation):
    steps = ask("note", text="a"), ask("read", path="stopped"), ask("note", id="again", text="b")
    run = rig.run(recipe(*steps, faults=[{"kind": "crash", "at": "note"}]))
    assert run.outcome == "passed"
    assert run.answer("read") == "FileNotFoundError"
    assert run.answer("again") == ["a", "b"]
    assert len(run.journal.of(ProcessStarted)) == 2


@pytest.mark.parametrize(
    ("program", "advice"),
    [
        ("redis-server", "apt install redis-server"),
        ("npm", "Install Node.js"),
        ("npm start", "not a shell line"),
        ("./server", "${target_dir}"),
        ("${target_dir}/puppet.py", "chmod +x"),
    ],
)
def test_a_missing_program_says_how_to_get_it(rig, program, advice):
    run = rig.run(recipe(), start=[program], env={"PATH": "/nowhere"})
    assert run.outcome == "provisioning_failed"
    assert advice in run.reason
