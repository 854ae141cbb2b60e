"""The whole promise, in one story."""

import re
import shutil
import subprocess
from collections import Counter
from html import unescape
from urllib.parse import unquote

import pytest
from django.db import connections
from django.urls import get_resolver

from capsules import vault
from capsules.runs.models import Capsule
from capsules.vault.kinds import KINDS
from capsules.vault.models import DataKey, Sealed
from faultcap.privacy.pseudonyms import Pseudonyms
from investigations.corpus.services import add_case
from tests.lifecycle import everywhere
from tests.lifecycle.support import assert_intact, files_holding, kinds_holding, restore, snapshot
from tests.support.refunds import ok, started
from tests.support.services import program
from tests.support.store import drain, signed_in

ANN, JOANN = "annika@example.test", "joannika@example.test"
ID = "[0-9a-f-]{36}"
OF_ONE_SORT = 3


class PlainCopy:
    """The main database as its own tools copy it, with no help from Faultcap."""

    def __init__(self, databases, file):
        self.server, self.file = getattr(databases, "server", None), file
        self.name = connections["default"].settings_dict["NAME"]
        connections.close_all()
        if self.server:
            file.write_bytes(self.server.dump(self.name))
        else:
            shutil.copy(self.name, file)

    def put_back(self):
        connections.close_all()
        if self.server:
            self.server.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
            load = [program("psql"), "-q", "-v", "ON_ERROR_STOP=1", "-f", self.file, self.server.create(self.name)]
            subprocess.run(load, check=True, capture_output=True)
        else:
            shutil.copy(self.file, self.name)


def text_of(answer):
    assert answer.status_code < 500
    body = b"".join(answer.streaming_content) if answer.streaming else answer.content
    return unquote(unescape(body.decode(errors="replace"))).lower()


def every_page(browser):
    """All that links lead to, but only the first few of one sort."""
    pages, waiting, sorts = {}, ["/p/shop/"], Counter()
    for url in waiting:
        if url not in pages and sorts[sort := re.sub(ID, "", url)] < OF_ONE_SORT:
            sorts[sort] += 1
            pages[url] = text_of(browser.get(url))
            waiting += re.findall(r'href="(/p/shop/[^"?#]*)', pages[url])
    return pages


def every_resource(client):
    """Each list, and each route below its newest members."""
    routes = [str(route.pattern) for route in get_resolver().namespace_dict["api"][1].url_patterns]
    answers = {}
    for listing in (route for route in routes if "<" not in route):
        answers[listing] = text_of(client.get(listing))
        for member in re.findall(f'{{"id":"({ID})"', answers[listing])[:OF_ONE_SORT]:
            below = (route.replace("<uuid:id>", member) for route in routes if route.startswith(f"{listing}/<uuid:id>"))
            answers |= {path: text_of(client.get(path)) for path in below if "<" not in path}
    return answers


def naming(texts, forms):
    pattern = re.compile("|".join(rf"(?<![a-z]){re.escape(form)}" for form in forms))
    return [place for place, text in texts.items() if pattern.search(text)]


@pytest.mark.timeout(900)
def test_an_erased_person_can_be_read_from_no_kind_of_thing_and_no_snapshot(
    project, store, databases, admin, api, command, tmp_path
):
    client = api("admin")
    everywhere.register_target(project, tmp_path / "target")
    forms = (ANN, Pseudonyms(vault.pseudonym_key(project)).of(ANN))

    her_neighbour = everywhere.report(client, JOANN)
    run = started(client, {"target": "app", "build": "faulty", "recipe": everywhere.sent_twice(JOANN)})
    kept_case = add_case(client.actor, capsule=Capsule.objects.get(run=run["id"]))
    drain()
    others = list(Sealed.objects.all())
    assert kinds_holding(*forms) == set()

    everywhere.as_evidence(client, ANN, tmp_path)
    capsule, lost_case = everywhere.as_an_investigation(client, ANN)
    early = snapshot(tmp_path)
    everywhere.as_further_work(client, ANN, capsule)
    everywhere.as_odds_and_ends(client, ANN, tmp_path)
    everywhere.as_a_cut(client, ANN, tmp_path)
    late, copy = snapshot(tmp_path), PlainCopy(databases, tmp_path / "copy")

    # A new kind fails here until this story puts her into it. The erasure itself makes the previews,
    # and a regression case has her under a throwaway pseudonym, which only its lineage leads to.
    holding = kinds_holding(*forms)
    assert KINDS.keys() - holding == {"erasure_preview", "regression_case"}
    assert {"journal", "requirement", "evidence"} <= holding
    restore(early)
    assert {"raw_artifact", "occurrence", "base", "capsule", "note"} <= kinds_holding(*forms)
    copy.put_back()
    assert command("restore", "--in-place").code == 0
    assert kinds_holding(*forms) == holding
    restore(late)
    assert kinds_holding(*forms) == holding
    for investigation in ok(client.get("investigations"))["results"]:
        ok(client.post(f"investigations/{investigation['id']}/members", {"id": admin.id}))
    browser = signed_in(admin)
    pages, resources = naming(every_page(browser), forms), naming(every_resource(client), forms)
    assert min(len(pages), len(resources)) > 10
    keys = {key.id: bytes(key.wrapped) for key in DataKey.objects.all()}

    erasure = ok(client.post("erasures", {"subjects": [ANN.upper()]}), 202)["id"]
    drain()

    assert ok(client.get(f"erasures/{erasure}"))["receipt"]["counts"].keys() >= holding | {
        "regression_case",
        "case_form",
    }
    assert naming({url: text_of(browser.get(url)) for url in pages}, forms) == []
    assert naming({path: text_of(client.get(path)) for path in resources}, forms) == []
    destroyed = [wrapped for key_id, wrapped in keys.items() if not DataKey.objects.filter(id=key_id).exists()]
    assert files_holding(store, *destroyed, *(form.encode() for form in forms)) == []
    assert not any(form.encode() in copy.file.read_bytes() for form in forms)

    def she_is_gone_and_only_she():
        assert kinds_holding(*forms) == set()
        assert len(vault.unseal_many(Sealed.objects.filter(id__in=[each.id for each in others]), bytes)) == len(others)
        assert client.get(f"anomalies/{her_neighbour}").status_code == 200
        assert client.get(f"capsules/{capsule.id}").json()["error"] == "erased"
        assert_intact(project)

    she_is_gone_and_only_she()
    for taken in (early, late):
        restore(taken)
        she_is_gone_and_only_she()
    copy.put_back()
    assert kinds_holding(*forms) == set()
    assert command("restore", "--in-place").code == 0
    she_is_gone_and_only_she()

    gate = started_gate(client)
    assert {row["case"]: row["outcome"] for row in gate["runs"]} == {
        str(kept_case.id): "passed",
        lost_case: "capture_incomplete",
    }
    assert not gate["passed"]
    assert client.post("anomalies", {"title": f"Again {ANN}", "source": "support"}).status_code == 409
    everywhere.report(client, JOANN)


def started_gate(client):
    made = ok(client.post("corpus-runs", {"target": "app", "build": "fixed"}))
    drain()
    return ok(client.get(f"corpus-runs/{made['id']}"))
