"""From a report and a source to a case, with real servers on both sides."""

import gzip
import json
import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from faultcap.runner.sandbox.programs import find_program
from faultcap.spec.journal import Logged
from faultcap.spec.loading import load_recipe
from tests.cut.conftest import event_of
from tests.support.engine import cli

POSTGRES, MYSQL = (pytest.param(engine, marks=pytest.mark.servers) for engine in ("postgres", "mysql"))


def planted_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "report.json"]
    return [path for path in files if b"canary" in path.read_bytes().lower()]


def gate(source, folder, build):
    return cli("gate", folder / "cases", "--target", source.target, "--build", build).returncode


@pytest.mark.parametrize("engine", [POSTGRES, MYSQL, "sqlite"])
def test_two_reports_become_two_cases_that_share_a_schema_and_hold_nobodys_data(production, cut, tmp_path, engine):
    source = production(engine)

    twice, no_desk = cut(source, event_of("borrowed")), cut(source, event_of("desks"))

    assert twice.json["reason"] == "Fails when two rows of loan have the same member_id. With one, it answers 200."
    assert no_desk.json["reason"] == "Fails when a row of loan has no desk. With one, it answers 200."
    assert no_desk.json["deciding"] == [{"table": "loan", "key": {"id": 60}, "column": "desk"}]
    assert (twice.returncode, twice.json["rows"]["kept"], no_desk.json["rows"]["kept"]) == (0, 6, 4)
    assert (planted_in(tmp_path), "canary" in (twice.stdout + twice.stderr).lower()) == ([], False)
    assert len(list((tmp_path / "cases" / "_schemas").iterdir())) == 1
    data = load_recipe(tmp_path / "cases" / twice.json["case"] / "recipe.yaml").data["main"]
    assert (sorted(data.standard), data.reported_at) == (["role", "schema_migrations"], "2026-05-01T09:00:00+00:00")
    assert [gate(source, tmp_path, build) for build in ("faulty", "later")] == [1, 0]


@pytest.mark.parametrize("engine", [POSTGRES, "sqlite"])
def test_an_unusual_value_is_a_near_miss(production, cut, tmp_path, engine):
    source = production(engine)

    made = cut(source, event_of("fee")).json

    assert (
        made["reason"]
        == "Fails when a row of book has an unusual value for published. With a usual one, it answers 200."
    )
    assert made["deciding"] == [{"table": "book", "key": {"id": 77}, "column": "published"}]
    assert (made["rows"]["kept"], planted_in(tmp_path)) == (2, [])
    assert [gate(source, tmp_path, build) for build in ("faulty", "fixed")] == [1, 0]


@pytest.mark.parametrize("engine", [POSTGRES, "sqlite"])
def test_a_repaired_source_gives_no_case(production, cut, tmp_path, engine):
    source = production(engine)
    source.change("update loan set desk = 'Canarydesk' where id = 60")
    try:
        done = cut(source, event_of("desks"))
    finally:
        source.change("update loan set desk = null where id = 60")

    assert (done.returncode, done.json["reproduced"], (tmp_path / "cases").exists()) == (4, False, False)
    assert "it answered 200" in done.json["reason"]
    assert "may have moved on" in done.json["reason"]


def test_another_exception_is_not_the_reported_one(production, cut):
    event = event_of("borrowed")
    event["exception"]["values"][0]["stacktrace"]["frames"][0]["function"] = "elsewhere"

    assert (
        "ValueError in elsewhere (library.py) was neither in its log" in cut(production("sqlite"), event).json["reason"]
    )


def test_cutting_again_with_the_fix_replaces_the_case(production, cut, tmp_path):
    source = production("sqlite")

    names = {cut(source, event_of("borrowed"), *more).json["case"] for more in ([], ["--passes-on", "fixed"])}

    assert [path.parent.name for path in tmp_path.glob("cases/*/recipe.yaml")] == list(names)


def test_what_a_report_lacks_is_asked_for(production, cut):
    event = event_of("borrowed", user={})
    event["request"] |= {"method": "POST", "query_string": "member=[Filtered]"}

    done = cut(production("sqlite"), event)

    assert (done.returncode, sorted(need["name"] for need in done.json["needs"])) == (4, ["body", "member", "user"])
    event["request"]["method"] = "GET"
    assert cut(production("sqlite"), event, "--user", "1", "--value", "member=7").returncode == 0


def test_a_trace_is_a_report(production, cut):
    def attributes(**given):
        return [{"key": key.replace("__", "."), "value": {"stringValue": value}} for key, value in given.items()]

    stack = (
        'Traceback (most recent call last):\n  File "/app/library.py", line 9, in borrowed\n    x\nValueError: too many'
    )
    span = {
        "traceId": "1" * 32,
        "spanId": "2" * 16,
        "name": "GET",
        "kind": 2,
        "status": {"code": 2},
        "attributes": attributes(
            http__request__method="GET", url__path="/borrowed", url__query="member=7", user__id="1"
        ),
        "events": [
            {"name": "exception", "attributes": attributes(exception__type="ValueError", exception__stacktrace=stack)}
        ],
    }

    assert cut(production("sqlite"), {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).json["reproduced"]


@pytest.mark.servers
def test_the_sources_own_log_shows_one_connection_and_only_reads(production, cut):
    source = production("postgres")
    for setting in ("log_statement = 'all'", "log_line_prefix = '[%p %a] '"):
        source.change(f"alter system set {setting}")
    source.change("select pg_reload_conf()")

    assert cut(source, event_of("borrowed")).returncode == 0

    source.change("alter system reset log_statement")
    source.change("select pg_reload_conf()")
    source.system.services.collect(flush=True)
    log = "".join(event.text for event in source.events if isinstance(event, Logged))
    sent = re.findall(r"\[(\d+) faultcap cut\] LOG:  statement:\s+(\w+)", log)
    assert len({process for process, _ in sent}) == 1
    assert {word.lower() for _, word in sent} == {"set", "begin", "select"}


@pytest.mark.parametrize("engine", [POSTGRES, MYSQL])
def test_a_dump_is_a_source(production, cut, tmp_path, tmp_path_factory, engine):
    source = production(engine)
    client = [
        "mysqldump",
        "--no-defaults",
        "-h127.0.0.1",
        f"-P{urlsplit(source.address).port}",
        "-ufaultcap",
        "-pfaultcap",
    ]
    command = [find_program("pg_dump"), source.address] if engine == "postgres" else [*client, "main"]
    dump = tmp_path_factory.mktemp("dump") / "nightly.sql.gz"
    dump.write_bytes(gzip.compress(subprocess.run(command, capture_output=True, check=True).stdout))

    assert cut(source, event_of("borrowed"), address=dump).json["rows"]["kept"] == 6
    assert planted_in(tmp_path) == []


@pytest.mark.servers
def test_a_source_that_cannot_be_used_says_why_and_nothing_is_written(production, cut, tmp_path):
    source = production("postgres")

    def refusal(*more, address=None):
        done = cut(source, event_of("desks"), *more, address=address)
        assert (done.returncode, "faultcap:faultcap" in done.stdout + done.stderr) == (2, False)
        return done.json["detail"]

    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"postgresql://faultcap:faultcap@127.0.0.1:{silent.getsockname()[1]}/main"
        assert "cannot be reached" in refusal("--source-timeout", "1", address=address)
    assert "Raise --max-rows" in refusal("--max-rows", "30")
    assert "the source is sqlite" in refusal(address=production("sqlite").address)
    source.change("create role guest login; grant select on member, role, visit, schema_migrations, book to guest")
    assert "lacks a grant: permission denied for table loan" in refusal(
        address=source.address.replace("faultcap:", "guest:")
    )
    source.change("begin; lock table loan")
    try:
        assert "too slow" in refusal("--source-timeout", "0.5")
    finally:
        source.change("rollback")
    source.change("insert into schema_migrations values ('003_future')")
    try:
        assert "newer than the build, which lacks its migration 003_future" in refusal()
    finally:
        source.change("delete from schema_migrations where name = '003_future'")
    assert not (tmp_path / "cases").exists()


def test_a_cut_past_its_time_limit_writes_nothing(production, cut, tmp_path, monkeypatch):
    source = production("sqlite")
    monkeypatch.setenv("FAULTCAP_LIMIT_CUT_SECONDS", "0")

    done = cut(source, event_of("desks"))

    assert (done.returncode, (tmp_path / "cases").exists()) == (4, False)
    assert "FAULTCAP_LIMIT_CUT_SECONDS" in done.json["reason"]


def test_draft_makes_one_request_of_an_event(production, tmp_path):
    event = event_of("borrowed")
    event["request"] |= {"method": "POST", "data": {"note": "hello", "password": "[Filtered]"}}
    (tmp_path / "event.json").write_text(json.dumps(event))

    cli("draft", tmp_path / "event.json", "--target", production("sqlite").target, "--out", tmp_path / "recipe.yaml")

    recipe = load_recipe(tmp_path / "recipe.yaml")
    [seed], [step] = recipe.setup, recipe.steps
    assert (seed.seed, seed.arguments, seed.principal) == ("sign_in", {"user": "1"}, step.principal)
    assert (step.request.path, step.request.json["note"], [need.name for need in recipe.needs]) == (
        "/borrowed",
        "hello",
        ["password"],
    )


def test_a_recording_that_starts_mid_session_is_a_report(production, cut):
    request = {
        "method": "GET",
        "url": "https://library.test/borrowed?member=7",
        "headers": [{"name": "Authorization", "value": "Bearer 4f9a1c7e2b8d40aa91c3e5f7"}],
    }
    entry = {"startedDateTime": "2026-05-01T09:00:00Z", "request": request, "response": {"status": 500, "headers": []}}
    har = {"log": {"version": "1.2", "entries": [entry]}}

    assert [need["name"] for need in cut(production("sqlite"), har).json["needs"]] == ["user"]
    assert cut(production("sqlite"), har, "--user", "1").json["rows"]["kept"] == 6
