"""The route against real loopback upstreams, and against runs in the store."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from django.db import connection
from django.test import Client

from capsules import runs, vault
from faultcap.spec.files import documents
from faultcap.spec.loading import recipe_from
from faultcap.spec.policy import policy_from
from investigations.comparisons.policies import save_policy
from projects.actors.members import restrict_to
from tests.judge.journals import Story
from tests.support.runs import chat_recipe, stored_run

ROUTE = "/api/v1/tester/replay-and-compare"
THEIRS = "Bearer their-own-token"
ROW = {"findingId": "f-1", "severity": "low"}


class Service(ThreadingHTTPServer):
    """Answers by `runId`, or by path on a later page, with rows, or with (status, body, headers)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests, self.released = {}, [], threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        url = urlsplit(self.path)
        answer = self.server.answers.get(parse_qs(url.query).get("runId", [url.path])[0], (404, {}, {}))
        if answer == "hang":
            self.server.released.wait()
            return
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *args):
        pass


def serving():
    with Service() as service:
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        yield service
        service.released.set()
        service.shutdown()


upstream = pytest.fixture(serving, name="upstream")
elsewhere = pytest.fixture(serving, name="elsewhere")


@pytest.fixture
def declare(upstream, settings, tmp_path):
    def write(**changes):
        findings = {
            "service": "Findings",
            "url": f"{upstream.url}/findings?tenant=all",
            "run_id_filtering": True,
            "key": "findingId",
            "volatile": ["recordedAt"],
            "next": "$.next",
        }
        packs = {"service": "EvidenceLocker", "url": upstream.url, "run_id_filtering": False, "reason": "No runId."}
        settings.FAULTCAP_SCOPES = tmp_path / "scopes.yaml"
        scopes = {"findings": findings | changes, "evidence-packs": packs}
        settings.FAULTCAP_SCOPES.write_text(documents.dump({"format": 1, "scopes": scopes}))

    write()
    return write


@pytest.fixture
def ask(declare, store):
    def post(scope=("findings",), a="a", b="b", authorization=THEIRS, **headers):
        body = {"runIdA": str(a), "runIdB": str(b), "scope": scope}
        headers |= {"Authorization": authorization} if authorization is not None else {}
        return Client().post(ROUTE, body, content_type="application/json", headers=headers)

    return post


def only_scope(answer):
    assert answer.status_code == 200, answer.content
    [scope] = answer.json()["perScopeDiffs"]
    assert answer.json()["verdict"] == scope["verdict"]
    return scope


def reason_of(answer):
    scope = only_scope(answer)
    assert scope.keys() == {"scope", "verdict", "runIdFilteringSupported", "service", "reason"}
    assert scope["verdict"] == "indeterminate"
    return scope["reason"]


def test_no_request_is_made_without_a_bearer(ask, upstream):
    upstream.answers = {"a": [ROW], "b": [ROW]}

    for authorization in (None, "", "Bearer ", "Basic YTpi"):
        answer = ask(authorization=authorization)
        assert (answer.status_code, answer.json()) == (401, {"error": "authorization_required"})

    assert upstream.requests == []
    assert only_scope(ask())["verdict"] == "identical"
    assert len(upstream.requests) == 2


def test_the_callers_credentials_and_opaque_run_ids_are_relayed_as_given(ask, upstream):
    odd = " run/1?x=&y#é+"
    upstream.answers = {odd: (200, [ROW], {"Set-Cookie": "session=1"}), "b": [ROW]}

    answer = ask(a=odd, **{"X-StellaOps-TenantId": "Tenant 7", "Cookie": "ours=1"})

    assert answer.json()["runIdA"] == odd
    assert parse_qs(urlsplit(upstream.requests[0][0]).query) == {"tenant": ["all"], "runId": [odd]}
    for _, headers in upstream.requests:
        assert (headers["Authorization"], headers["X-StellaOps-TenantId"], headers["Cookie"]) == (
            THEIRS,
            "Tenant 7",
            None,
        )


def test_a_faultcap_token_is_never_relayed(ask, upstream, api):
    token = api().token

    for headers in (
        {"authorization": f"Bearer {token}"},
        {"authorization": f'bearer  "{token}"'},
        {"X-StellaOps-TenantId": token},
    ):
        assert "never relayed" in reason_of(ask(**headers))

    assert upstream.requests == []


def test_a_scope_without_run_id_filtering_is_never_fetched(ask, upstream):
    answer = ask(["evidence-packs", "timeline-events", "linksets"]).json()

    assert answer["verdict"] == "indeterminate"
    assert answer["perScopeDiffs"][0] == {
        "scope": "evidence-packs",
        "verdict": "indeterminate",
        "runIdFilteringSupported": False,
        "service": "EvidenceLocker",
        "reason": "No runId.",
    }
    assert all("not declared" in scope["reason"] for scope in answer["perScopeDiffs"][1:])
    assert upstream.requests == []


def test_every_envelope_gives_the_same_digest(ask, upstream):
    rows = [{"score": 0.1, "findingId": "f-2", "recordedAt": 1}, ROW]
    canonical = b'[{"findingId":"f-1","severity":"low"},{"findingId":"f-2","score":0.10000000000000001}]'
    digest = "sha256:" + hashlib.sha256(canonical).hexdigest()

    for name in ("items", "packs", "findings", "events", "linksets", "data"):
        upstream.answers = {"a": rows, "b": {name: [ROW, rows[0] | {"recordedAt": 2}], "total": 2, "next": None}}
        assert ask().json() == {
            "verdict": "identical",
            "runIdA": "a",
            "runIdB": "b",
            "perScopeDiffs": [
                {
                    "scope": "findings",
                    "verdict": "identical",
                    "runIdFilteringSupported": True,
                    "sha256A": digest,
                    "sha256B": digest,
                    "rowCountA": 2,
                    "rowCountB": 2,
                }
            ],
        }


def test_drift_names_rows_and_fields_and_outranks_indeterminate(ask, upstream):
    upstream.answers = {
        "a": [ROW, {"findingId": "f-2"}, {"findingId": "f-4"}],
        "b": [ROW | {"severity": "high", "requestId": 1}, {"findingId": "f-3"}, *[{"findingId": "f-4"}] * 2],
    }

    answer = ask(["evidence-packs", "findings"]).json()

    assert answer["verdict"] == "drift"
    assert answer["perScopeDiffs"][1]["diff"] == {
        "onlyInA": ["f-2"],
        "onlyInB": ["f-3", "f-4"],
        "changed": [{"findingId": "f-1", "fieldNames": ["requestId", "severity"]}],
    }
    upstream.answers["b"] = upstream.answers["a"]
    assert ask(["evidence-packs", "findings"]).json()["verdict"] == "indeterminate"


def test_pages_are_followed_on_the_declared_origin_only(ask, upstream, elsewhere):
    second = {"findingId": "f-2"}
    elsewhere.answers = {"/more": [second]}
    upstream.answers = {"a": {"items": [ROW], "next": "/more", "total": 2}, "/more": [second], "b": [second, ROW]}
    assert only_scope(ask())["verdict"] == "identical"

    host = elsewhere.url.removeprefix("http://")
    for following in (f"{elsewhere.url}/more", f"//{host}/more", f"{upstream.url}@{host}/more"):
        upstream.answers["a"]["next"] = following
        assert "not on the declared origin" in reason_of(ask())
    upstream.answers["a"] = (302, [ROW], {"Location": f"{elsewhere.url}/more"})
    assert ask().status_code == 502
    assert elsewhere.requests == []


def test_what_proves_nothing_is_indeterminate(ask, upstream):
    for rows, reason in [
        ([], "Both lists are empty"),
        ({"items": [ROW], "total": 2}, "cut short"),
        ({"items": [ROW], "meta": {"has_more": True}}, "cut short"),
        ({"items": [ROW], "nextCursor": "abc"}, "cut short"),
        ({"items": [ROW], "next": "/findings?runId=a"}, "do not end"),
        ((200, [ROW], {"Link": '</more>; rel="next"'}), "cut short"),
        ((200, [ROW], {"X-Total-Count": "9"}), "cut short"),
        ((206, [ROW], {}), "cut short"),
        ([ROW | {"runId": "a"}], "did not filter"),
    ]:
        upstream.answers = {"a": rows, "b": rows}
        assert reason in reason_of(ask()), rows

    upstream.answers = {"a": [ROW], "b": []}
    assert "with itself" in reason_of(ask(b="a"))
    assert only_scope(ask())["verdict"] == "drift"


def test_a_bad_request_is_refused_before_any_call(ask, upstream):
    for scope in ([], None):
        assert (ask(scope).status_code, ask(scope).json()) == (400, {"error": "scope_required"})
    unknown = ask(["findings", "verdicts"])
    assert (unknown.status_code, unknown.json()) == (400, {"error": "unsupported_scope", "scope": "verdicts"})
    assert [ask("findings").json()["error"], ask(a="").json()["error"]] == ["invalid_request"] * 2
    assert upstream.requests == []


def test_what_the_upstream_does_wrong_has_its_own_answer(ask, upstream, declare):
    names = {"scope": "findings", "service": "Findings"}
    unavailable = 502, {"error": "upstream_unavailable", **names}

    def answered(answer):
        upstream.answers = {"a": [ROW], "b": answer}
        reply = ask()
        return reply.status_code, reply.json()

    assert answered((404, {}, {})) == (404, {"error": "run_not_found", "runId": "b", "scope": "findings"})
    for status in (401, 403):
        assert answered((status, {}, {})) == (status, {"error": "upstream_denied", **names})
    for answer in (
        (500, [ROW], {}),
        b"<html>",
        b"[NaN]",
        b"[1e999]",
        b'["\xff"]',
        {"rows": []},
        {"items": [], "next": "/x"},
    ):
        assert answered(answer) == unavailable, answer
    declare(timeout="200ms")
    assert answered("hang") == unavailable
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        declare(url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert answered([ROW]) == unavailable


def test_a_bad_scopes_file_is_logged_with_its_line_and_not_shown(ask, declare, caplog):
    declare(url="ftp://127.0.0.1/findings")

    answer = ask()

    assert (answer.status_code, answer.json()["error"]) == (503, "invalid_scopes")
    assert "scopes.yaml" not in answer.content.decode()
    assert "scopes.yaml, line" in caplog.text


def test_built_in_scopes_show_drift_when_a_runs_input_changes(ask, api, approver):
    client = api()

    def run(text, at=1):
        story = (
            Story()
            .answer("send", {"text": text, "at": at})
            .effect("push", text)
            .probe("rows", [{"id": 1, "text": text}])
        )
        return stored_run(client.actor, story=story).id

    def verdicts(a, b):
        answer = ask(["state", "effects", "responses", "streams"], a, b, f"Bearer {client.token}").json()
        return [scope["verdict"] for scope in answer["perScopeDiffs"]]

    first, later = run("hello"), run("hello", at=2)
    assert verdicts(first, run("hello")) == ["identical"] * 3 + ["indeterminate"]
    assert verdicts(first, run("goodbye")) == ["drift"] * 3 + ["indeterminate"]
    assert verdicts(first, later)[2] == "drift"
    save_policy(
        policy_from({"format": 1, "ignore": [{"scope": "responses", "path": "$.json.at"}]}, "p"), actor=approver
    )
    assert verdicts(first, later)[2] == "identical"


def test_a_run_that_is_unfinished_gone_or_itself_is_indeterminate(ask, api, chat_target):
    client = api()
    done, gone = stored_run(client.actor), stored_run(client.actor)
    queued = runs.start_run(runs.Plan(chat_target, "faulty", recipe_from(chat_recipe())), actor=client.actor)

    def against(other):
        return ask(["responses"], done.id, other, f"Bearer {client.token}")

    assert only_scope(against(gone.id))["verdict"] == "identical"
    vault.destroy(gone.project, [gone.content])
    assert "was deleted" in reason_of(against(gone.id))
    assert "queued" in reason_of(against(queued.id))
    assert "with itself" in reason_of(against(str(done.id).upper()))


def test_built_in_scopes_keep_to_the_tokens_project_and_rights(ask, api, analyst, other_project):
    ours, restricted = stored_run(analyst), stored_run(analyst, scope=restrict_to(analyst))
    theirs = stored_run(other_project.operator())
    token = f"Bearer {api('viewer').token}"

    for missing in (theirs.id, restricted.id, "no-such-run"):
        answer = ask(["state"], ours.id, missing, token)
        assert (answer.status_code, answer.json()) == (
            404,
            {"error": "run_not_found", "runId": str(missing), "scope": "state"},
        )
    assert ask(["state"], ours.id, ours.id, f"Bearer {api('reporter').token}").status_code == 403
    assert ask(["state"], ours.id, ours.id, THEIRS).status_code == 401


def test_in_a_mixed_request_each_credential_serves_its_own_scopes(ask, api, upstream):
    client = api()
    a, b = (str(stored_run(client.actor).id) for _ in range(2))
    upstream.answers = {a: [ROW], b: [ROW]}

    def verdicts(authorization):
        return [
            scope["verdict"] for scope in ask(["responses", "findings"], a, b, authorization).json()["perScopeDiffs"]
        ]

    assert verdicts(f"Bearer {client.token}") == ["identical", "indeterminate"]
    assert upstream.requests == []
    assert verdicts(THEIRS) == ["indeterminate", "identical"]


def test_an_edited_ledger_row_is_a_broken_chain_and_not_drift(ask, api, command):
    client = api()
    a, b = (stored_run(client.actor).id for _ in range(2))
    assert command("verify", "--deep").code == 0

    with connection.cursor() as cursor:
        cursor.execute("update capsules_ledgerentry set object_id = 'edited' where object_id = %s", [str(a)])

    verified = command("verify", "--deep")
    assert verified.code == 1
    assert "was changed or moved" in verified.out
    assert "2 journals replayed twice, with the same result" in verified.out
    assert only_scope(ask(["responses"], a, b, f"Bearer {client.token}"))["verdict"] == "identical"
