"""What holds for every API route."""

import io
import itertools
import json
import re
import threading
from datetime import timedelta
from functools import partial
from urllib.parse import quote

import pytest
from django.core.management import call_command
from django.db import connection, connections
from django.test import Client
from django.test.utils import CaptureQueriesContext

from capsules.runs.models import Capsule, Run
from faultcap import seam
from investigations.anomalies.models import Occurrence
from investigations.workflow.models import Investigation
from projects.api.models import IdempotencyRecord
from projects.models import Actor
from tests.lifecycle.support import killed_at
from tests.support.runs import chat_recipe, stored_capsule, stored_run
from tests.support.store import ProjectClient, signed_in

RUN = {"target": "chat", "build": "faulty", "recipe": chat_recipe()}
KEY = {"Idempotency-Key": "k"}


def test_a_token_stops_working_when_it_expires_or_is_revoked(api):
    admin = api("admin")
    made = admin.post("tokens", {"role": "viewer", "name": "ci", "days": 1}).json()
    client = ProjectClient(admin.actor, made["token"])
    assert client.get("me").json()["name"] == "ci"

    with seam.pinned(seam.now() + timedelta(days=2)):
        assert client.get("me").json()["error"] == "invalid_token"
    assert admin.delete(f"tokens/{made['id']}").status_code == 204

    refused = client.get("me")
    assert (refused.status_code, refused["WWW-Authenticate"]) == (401, "Bearer")


def test_a_token_that_sends_too_much_is_told_when_to_come_back(api, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_REQUESTS_PER_MINUTE", "2")
    busy, other, moment = api(), api(), seam.now().replace(second=20, microsecond=0)

    with seam.pinned(moment):
        answers = [busy.get("me") for _ in range(3)]
        assert other.get("me").status_code == 200
    with seam.pinned(moment + timedelta(seconds=40)):
        assert busy.get("me").status_code == 200

    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert answers[-1]["Retry-After"] == "40"


@pytest.mark.parametrize(
    ("body", "status", "error"),
    [
        (b'{"name": NaN}', 400, "invalid_json"),
        (b'{"name": 1e999}', 400, "invalid_json"),
        (b'{"name": "\\ud800"}', 400, "invalid_json"),
        (b'{"name": "\xff"}', 400, "invalid_json"),
        (b"[]", 400, "invalid_json"),
        (b'{"name": "a\\u0000", "role": "viewer"}', 400, "invalid_request"),
        (b'{"name": "ann", "role": ["viewer"]}', 400, "invalid_request"),
        (b'{"name":' + b"[" * 100 + b"]" * 100 + b"}", 413, "limit_exceeded"),
        (b'{"name":' + b"[" * 20_000 + b"]" * 20_000 + b"}", 413, "limit_exceeded"),
        (b'{"name": "' + b"a" * 50_000 + b'"}', 413, "limit_exceeded"),
        (b'\xef\xbb\xbf{"name": "ann",\r\n"role": "viewer"}\r\n', 201, None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_awkward_json(api, monkeypatch, body, status, error):
    monkeypatch.setenv("FAULTCAP_LIMIT_DOCUMENT_BYTES", "50000")

    answer = api("admin").post("members", body, content_type="application/json")

    assert (answer.status_code, answer.json().get("error")) == (status, error)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("runs?build=%00", 400),
        ("runs?cursor=abc", 400),
        ("runs?limit=0", 400),
        ("runs?outcome=green", 400),
        ("runs?updated_since=yesterday", 400),
        ("runs?updated_since=0001-01-01T00:00:00%2B14:00", 400),
        ("runs/", 404),
        ("runs/7", 404),
        ("/api/v2/anything", 404),
    ],
)
def test_every_error_has_one_shape(api, path, status):
    answer = api().get(path)

    assert (answer.status_code, sorted(answer.json()), answer["Cache-Control"]) == (
        status,
        ["detail", "error"],
        "no-store",
    )


def test_a_form_sent_in_place_of_json_is_told_the_header(api):
    answer = api().post("runs", "{}", content_type="application/x-www-form-urlencoded")

    assert answer.status_code == 415
    assert "Content-Type: application/json" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("route", "body", "meant"),
    [
        ("runs", RUN | {"repeats": 5}, "repeat"),
        ("anomalies", {"title": "t", "source": "s", "subject": "user_id:4812"}, "subjects"),
        ("ledger/verify", {"Deep": True}, "deep"),
    ],
)
def test_a_misspelt_key_is_refused_and_another_unknown_one_is_not(api, chat_target, route, body, meant):
    client = api()

    refused = client.post(route, body)

    assert (refused.status_code, refused.json()["detail"].split()[-1]) == (400, f"{meant!r}?")
    *keys, misspelt = body
    corrected = {key: body[key] for key in keys} | {meant: body[misspelt], "sent_by_version": 2}
    assert client.post(route, corrected).status_code in (201, 202)


def test_a_cursor_gives_every_row_once_even_when_their_times_are_equal(api, analyst):
    with seam.pinned(seam.now()):
        made = {str(stored_run(analyst).id) for _ in range(5)}
    client, seen, url = api("viewer"), [], "runs?limit=2"

    while url:
        page = client.get(url).json()
        seen += [row["id"] for row in page["results"]]
        url = page["next"]
        stored_run(analyst)

    assert sorted(seen) == sorted(made)


def test_updated_since_sees_a_change_of_state(api, chat_target):
    client = api()
    with seam.pinned(seam.now() - timedelta(hours=1)):
        changed, _ = (client.post("runs", RUN).json()["id"] for _ in range(2))
    since = (seam.now() - timedelta(minutes=1)).isoformat()

    client.post(f"runs/{changed}/cancel")

    for written in (since, quote(since)):
        assert [row["id"] for row in client.get(f"runs?updated_since={written}").json()["results"]] == [changed]


def test_a_list_makes_as_many_queries_for_many_rows_as_for_one(api, admin, chat_target):
    client, browser = api("admin"), signed_in(admin)
    lists = ("runs", "capsules", "jobs", "tokens", "members")

    def grow_and_count():
        stored_capsule(admin)
        client.post("runs", RUN)
        client.post("members", {"name": f"user-{Actor.objects.count()}", "role": "viewer"})
        api()
        with CaptureQueriesContext(connection) as main, CaptureQueriesContext(connections["keys"]) as keys:
            assert all(client.get(name).json()["results"] and browser.get(f"/p/shop/{name}").text for name in lists)
            return len(main), len(keys)

    assert grow_and_count() == grow_and_count() == grow_and_count()


def test_a_retried_post_makes_one_thing_and_gets_the_same_answer(api, chat_target):
    client = api()

    first, again = (client.post("runs", RUN, headers=KEY) for _ in range(2))

    assert (again.status_code, again.json(), again["Location"]) == (202, first.json(), first["Location"])
    assert again["Idempotent-Replayed"] == "true"
    assert client.post("runs", RUN | {"build": "fixed"}, headers=KEY).json()["error"] == "idempotency_key_reused"
    assert Run.objects.count() == 1
    assert api().post("runs", RUN, headers=KEY).json()["id"] != first.json()["id"]


@pytest.mark.parametrize(("route", "body"), [("runs", RUN), ("tokens", {"role": "viewer"})])
def test_posts_sent_at_once_with_one_key_make_one_thing(api, chat_target, route, body):
    client, start, answers = api("admin"), threading.Barrier(4), []

    def post():
        own = ProjectClient(client.actor, client.token)
        start.wait()
        answers.append(own.post(route, body, headers=KEY))
        connections.close_all()

    threads = [threading.Thread(target=post) for _ in range(start.parties)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert len({answer.json()["id"] for answer in answers}) == 1
    assert sorted(answer.has_header("Idempotent-Replayed") for answer in answers) == [False, True, True, True]


@pytest.mark.parametrize(("route", "good"), [("runs", RUN), ("tokens", {"role": "viewer"})])
def test_a_refused_post_leaves_its_key_free(api, chat_target, route, good):
    client = api("admin")

    assert client.post(route, {}, headers=KEY).status_code == 400
    assert client.post(route, good, headers=KEY).status_code in (201, 202)


@pytest.mark.parametrize("model", [Run, Occurrence, Investigation, Capsule])
def test_a_post_that_is_killed_at_any_step_and_sent_again_makes_one_thing(api, analyst, model):
    client = api()
    stored_run(analyst)

    for step in itertools.count(1):
        report, key = {"title": f"Failure {step}", "source": "ci"}, {"Idempotency-Key": f"k{step}"}
        route, body = "runs", RUN
        if model is Occurrence:
            route, body = "anomalies", report
        elif model is Investigation:
            route, body = f"anomalies/{client.post('anomalies', report).json()['id']}/admit", {}
        elif model is Capsule:
            route, body = "capsules", {"run": stored_run(analyst).id}
        post, before = partial(client.post, route, body, headers=key), model.objects.count()

        was_killed = killed_at(step, post)

        assert (post().status_code, model.objects.count()) == (202 if model is Run else 201, before + 1)
        if not was_killed:
            break
    assert step > 2


def test_no_lock_is_held_while_a_body_with_a_key_is_arriving(api):
    body, in_transaction = b'{"title": "Slow", "source": "ci"}', []

    class Arriving(io.BytesIO):
        def read(self, *size):
            in_transaction.append(connection.in_atomic_block)
            return super().read(*size)

    answer = api().generic("POST", "anomalies", body, "application/json", headers=KEY, **{"wsgi.input": Arriving(body)})

    assert (answer.status_code, set(in_transaction)) == (201, {False})


def test_a_replay_is_read_again_so_that_no_payload_is_kept(api, analyst):
    client, body = api(), {"run": stored_run(analyst, title="Ann's order").id}

    first, again = (client.post("capsules", body, headers=KEY) for _ in range(2))

    assert (again.status_code, again.json()) == (201, first.json())
    assert again.json()["title"] == "Ann's order"
    assert "Ann" not in repr(list(IdempotencyRecord.objects.values()))


def test_a_verification_can_be_read_back_from_the_list(api, chat_target):
    made = api("viewer").post("ledger/verify").json()

    assert api("viewer").get("ledger/verifications").json()["results"] == [made]


def test_the_schema_is_valid_and_has_no_warnings(store, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")

    schema = Client().get("/api/v1/schema")
    paths, components = json.loads(schema.text)["paths"], json.loads(schema.text)["components"]["schemas"]
    assert "Idempotency-Key" in {
        each["name"] for each in paths["/api/v1/projects/{project}/runs"]["post"]["parameters"]
    }
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', schema.text)) <= set(components)
    of_investigations = [
        each for path in paths if re.search("/(investigations|imports)", path) for each in paths[path].values()
    ]
    said = [each["description"].rpartition("\n\n")[0] for each in of_investigations]
    assert len(set(said)) == len(said) > 20
    assert all(said)
