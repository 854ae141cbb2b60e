"""More processes in a workspace: their order, logs and crashes, and real PostgreSQL and Redis."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from faultcap.errors import InvalidFile
from faultcap.runner.sandbox import programs
from faultcap.spec.journal import ProbeRead, ProcessStarted
from tests.runner.rig import START, Rig, ask, play, processes_naming, recipe, require, wait_until

ADDRESS = "postgresql://app@127.0.0.1:${services.db.port}/postgres"
REDIS = ["redis-cli", "-p", "${services.queue.port}"]
SERVERS = {
    "db": {
        "prepare": [["initdb", "-D", "pg", "-U", "app", "-A", "trust", "--no-sync", "--wal-segsize=1"]],
        "start": ["postgres", "-D", "${workspace}/pg", "-p", "${services.db.port}", "-k", "", "-c", "fsync=off"],
    },
    "queue": {"start": ["redis-server", "--port", "${services.queue.port}", "--bind", "127.0.0.1"]},
}
WITH_SERVERS = {
    "services": SERVERS,
    "settle": "0ms",
    "prepare": [["psql", ADDRESS, "-c", "create table job (id serial, price numeric, at timestamptz, data jsonb)"]],
    "seeds": {
        "job": {"command": ["psql", ADDRESS, "-qAtc", "insert into job values (default) returning '{}'"]},
        "message": {"command": ["sh", "-c", '"$@" >&2; echo {}', "-", *REDIS, "rpush", "queue", "1"]},
    },
    "probes": {
        "jobs": {"postgres": ADDRESS, "query": "select id from job"},
        "queued": {"command": [*REDIS, "--json", "lrange", "queue", 0, -1]},
    },
}
ADDING = [{"id": "job", "seed": "job"}, {"id": "message", "seed": "message"}, ask("about")]


def logging(name, then="exec sleep 600"):
    return ["sh", "-c", f"echo {name} >> order; echo {name} is up; {then}"]


def final(run):
    return {read.probe: read.error or read.rows for read in run.journal.of(ProbeRead) if read.moment == "after"}


def test_services_start_in_order_around_prepare_and_each_has_its_log(rig):
    services = {
        "worker": {"late": True, "start": logging("worker"), "ready": {"log": "is up"}},
        "db": {"prepare": [logging("initdb", "")], "start": logging("db"), "ready": {"log": "is up"}},
    }
    keys = {"services": services, "prepare": [logging("migrate", "")], "settle": "0ms"}
    run = rig.run(recipe(ask("read", path="order")), **keys)
    assert run.answer("read").split() == ["initdb", "db", "migrate", "db", "worker"]
    assert (run.log("worker"), run.log()) == ("worker is up\n", "puppet is up\n")


def test_a_crash_can_name_a_service(rig, isolation):
    helper = {"start": [*START[:-1], "${services.helper.port}"]}
    crashing = recipe(ask("about"), faults=[{"kind": "crash", "at": "about", "service": "helper"}])
    run = rig.run(crashing, services={"helper": helper}, settle="0ms")
    assert run.outcome == "passed"
    assert [each.service for each in run.journal.of(ProcessStarted)] == ["helper", "target", "helper"]


def test_a_worker_that_dies_rules_out_a_pass(rig):
    worker = {"start": logging("worker", "until test -e poison; do sleep 0.02; done; exit 9"), "late": True}
    waiting = {"id": "wait", "until": {"check": "logs.worker.contains('never')", "within": "1s"}}
    run = rig.run(recipe(ask("write", path="poison", text=""), waiting), services={"worker": worker}, settle="0ms")
    assert any("worker process exited by itself, with code 9" in gap.reason for gap in [run.result, *run.result.gaps])


def test_services_with_neither_idle_nor_settle_are_refused(rig):
    with pytest.raises(InvalidFile, match="needs `idle`"):
        rig.runner(services=SERVERS)


def test_a_missing_server_is_named_with_how_to_get_it(rig, monkeypatch):
    monkeypatch.setattr(programs, "POSTGRESQL_FOLDERS", ())
    run = rig.run(recipe(), services=SERVERS, settle="0ms", env={"PATH": "/nowhere"})
    assert run.outcome == "provisioning_failed"
    assert "initdb" in run.reason
    assert "apt install postgresql" in run.reason


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """One frozen database for the tests below."""
    require("initdb", "psql", "redis-server")
    rig = Rig(tmp_path_factory.mktemp("servers"))
    with rig.runner(**WITH_SERVERS) as runner:
        return rig, runner.base_for(recipe())


def shared_memory():
    """The keys of the machine's System V segments. PostgreSQL keys its own by the inode of its data folder."""
    table = Path("/proc/sysvipc/shm")
    return {int(line.split()[0]) for line in table.read_text().splitlines()[1:]} if table.exists() else set()


@pytest.mark.servers
def test_postgresql_is_found_where_the_system_keeps_it_off_path():
    if not any(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        pytest.skip("this is not Debian's PostgreSQL")
    assert programs.find_program("initdb", "/nowhere").startswith("/usr/lib/postgresql/")


@pytest.mark.servers
def test_two_workspaces_at_once_share_no_row_queue_or_port(servers, isolation):
    rig, base = servers
    both_have_added = threading.Barrier(2, timeout=120)

    def meet(event):
        if event.type == "phase.started" and event.phase == "settle":
            both_have_added.wait()

    with rig.runner(**WITH_SERVERS) as runner, ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: play(runner, recipe(*ADDING), base=base, on_event=meet), range(2)))
    assert [final(run) for run in runs] == [{"jobs": [{"id": 1}], "queued": ["1"]}] * 2
    assert isolation == "network" or runs[0].workspace.url != runs[1].workspace.url
    assert rig.leftovers() == []


@pytest.mark.servers
def test_postgresql_keeps_its_commits_through_a_crash(servers, isolation):
    rig, base = servers
    crashing = recipe(*ADDING, faults=[{"kind": "crash", "at": "about", "service": "db"}])
    with rig.runner(**WITH_SERVERS) as runner:
        run = play(runner, crashing, base=base)
    assert (run.outcome, final(run)["jobs"]) == ("passed", [{"id": 1}])


@pytest.mark.servers
def test_a_postgres_probe_only_reads_within_limits_and_gives_plain_json(servers, monkeypatch):
    rig, base = servers
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "10000")
    refused = {
        "delete from job returning id": "read-only",
        "commit; set default_transaction_read_only = off; delete from job": "multiple commands",
        "select pg_sleep(600)": "timeout",
        "select generate_series(1, 1000000000)": "FAULTCAP_LIMIT_BODY_BYTES",
        "select typo from job": "typo",
    }
    typed = (
        """select 2.00 a, 2.5 b, '2030-01-02 03:04+01'::timestamptz c, '{"k": [1]}'::jsonb d, '5%' e, array[1.5] f"""
    )
    queries = [*refused, typed, "select id from job"]
    probes = {f"p{index}": {"postgres": ADDRESS, "query": query} for index, query in enumerate(queries)}
    probes["p2"]["timeout"] = "500ms"
    with rig.runner(**{**WITH_SERVERS, "probes": probes}) as runner:
        *errors, values, jobs = final(play(runner, recipe(*ADDING), base=base)).values()
    assert [cause for cause, error in zip(refused.values(), errors, strict=True) if cause not in error] == []
    assert values == [{"a": 2, "b": 2.5, "c": "2030-01-02T02:04:00Z", "d": {"k": [1]}, "e": "5%", "f": [1.5]}]
    assert jobs == [{"id": 1}]


@pytest.mark.servers
@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes through /proc")
def test_no_database_is_left_after_the_runner_is_killed(rig, isolation):
    require("initdb", "psql", "redis-server")
    flag = rig.project / "hanging"
    with rig.command([{**ask("hang", flag=str(flag)), "timeout": "10m"}], **WITH_SERVERS) as runner:
        wait_until(lambda: flag.exists() or runner.poll() is not None)
        assert any("postgres" in line for line in processes_naming(rig.root))
        (data,) = rig.scratch.glob("*/*/work/pg")
        key = data.stat().st_ino
        assert (key in shared_memory()) == (isolation == "proxy")
        os.killpg(runner.pid, signal.SIGKILL)
    wait_until(lambda: not processes_naming(rig.root) and not list(rig.scratch.glob("*/*")))
    assert key not in shared_memory()
