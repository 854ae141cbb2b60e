import io
import json
from datetime import timedelta
from unittest import mock

import pytest

from capsules import vault
from capsules.jobs import attempts
from capsules.jobs.models import Job
from capsules.lifecycle.erasure import searching, services
from capsules.lifecycle.erasure.models import SEARCH_JOB, SearchPart
from capsules.sanitizing.rules import add_rule
from capsules.vault.keystore import keys
from capsules.vault.matching.subjects import Hasher, Identifier
from capsules.vault.models import DataKey, Sealed
from capsules.vault.removals import log
from faultcap import seam
from faultcap.privacy.policy import Rule
from faultcap.privacy.pseudonyms import Pseudonyms
from investigations.anomalies.models import Occurrence
from investigations.intake.importing import import_file
from tests.lifecycle.support import erase, snapshot, state_of


def report(client, **payload):
    return client.post("anomalies", {"title": f"Failed for {payload}", "source": "support", "payload": payload})


def previewed(project, *subjects):
    return services.do_here(services.preview(services.describe(actor=project.operator(), subjects=subjects)))


@pytest.fixture
def format_1(project, monkeypatch):
    """Pseudonyms as a project that format 1 made holds them."""
    monkeypatch.setattr(keys, "PSEUDONYM_KEY", keys.FORMAT_1_PSEUDONYM_KEY)
    return Pseudonyms(vault.pseudonym_key(project), format_1=True).of


@pytest.mark.parametrize(
    ("field", "value", "typed"),
    [
        ("email", "user{}@example.test", "{}"),
        ("email", "{}@example.test", "{}"),
        ("ip", "10.0.0.{}", "{}"),
        ("full_name", "Test User {}", "{}"),
        ("user_id", "{}", "user_id:{}"),
    ],
)
def test_of_people_with_like_identifiers_only_one_is_erased_and_turned_away(api, project, field, value, typed):
    add_rule(Rule(field="user_id", treat="personal"), actor=project.operator())
    client, people = api(), [value.format(number) for number in range(10)]
    stored = {person: report(client, **{field: person}).json()["occurrence"] for person in people}

    preview = previewed(project, typed.format(people[7])).preview
    receipt = erase(project, typed.format(people[7])).receipt

    assert {str(each.id) for each in Occurrence.objects.all()} == set(stored.values()) - {stored[people[7]]}
    assert (preview["shared"], preview["undecided"], preview["total"]) == (0, 0, receipt["total"])
    assert [person for person in people if report(client, **{field: person}).status_code >= 400] == [people[7]]


def test_pseudonyms_of_format_1_cost_nobody_else_their_data(project, format_1):
    people = [f"user{number}@example.test" for number in range(10)]
    reports = {each: vault.seal(project, "note", format_1(each), subjects=[each]) for each in people}
    copies = {each: vault.seal(project, "run", format_1(each), refers_to=[reports[each]]) for each in people}
    uploads = {each: vault.seal(project, "raw_artifact", each, subjects=[each]) for each in people}
    hers, shown = people[7], format_1(people[7])
    assert shown in people
    typed = vault.seal(project, "note", f"Ask {shown}")

    preview, receipt = previewed(project, hers), erase(project, hers).receipt

    for held in (reports, copies, uploads):
        assert [each for each in people if state_of(held[each]) != "live"] == [hers]
    assert (preview.preview["undecided"], preview.preview["lookalikes"]) == (1, 2)
    assert (receipt["undecided"], state_of(typed)) == ([str(typed.id)], "live")
    assert "Undecided" in [each["store"] for each in receipt["stores"]]
    assert erase(project, f"pseudonym:{shown}").receipt["counts"] == {"note": 1}
    assert state_of(typed) == "erased"


def test_a_suppression_of_format_1_turns_away_only_its_subject(project, api, format_1):
    hers, hasher = "user7@example.test", Hasher(keys.store_secret(), project.pk)
    people = [hers, format_1(hers), format_1(format_1(hers))]
    needles = [needle for each in people for needle in hasher.needles(Identifier.parse(each))]
    facts = {"scope": "subject", "actor": str(project.operator().id), "capsule": None, "sealed": None}
    sought = [{"type": "email", "needles": needles}]
    log.append(project.pk, "erasure_begun", [seam.new_id()], needles, sought=sought, **facts)

    assert [report(api(), email=each).status_code == 201 for each in people] == [False, True, True]


@pytest.mark.parametrize(
    ("typed", "hers", "anothers"),
    [
        ("Ann Okafor", {"last_name": "Okafor", "zip": "1", "first_name": "Ann"}, {"first_name": "Ann", "surname": "O"}),
        ("Ann Okafor", {"full_name": "Okafor, Ann"}, {"full_name": "Smith, Ann"}),
        ("Okafor, Ann", {"full_name": "Ann Okafor"}, {"full_name": "Ann Smith"}),
        ("(415) 555-2671", {"phone": "+14155552671"}, {"phone": "+49 4155 552671"}),
        ("+1 415 555 2671", {"phone": "415.555.2671"}, {"phone": "415.555.2672"}),
        ("020 7946 0958", {"phone": "+44 (0)20 7946 0958"}, {"phone": "+44 20 7946 0959"}),
        ("phone:+442079460958", {"phone": "02079460958"}, {"phone": "02079460959"}),
    ],
)
def test_a_person_is_found_as_records_hold_them(project, analyst, api, typed, hers, anothers):
    def uploaded(body):
        posted = {"mimeType": "application/json", "text": json.dumps(body)}
        request = {"method": "POST", "url": "http://shop.test/", "headers": [], "postData": posted}
        entry = {"startedDateTime": "2026-01-01T00:00:00Z", "request": request, "response": {"status": 500}}
        upload = import_file(io.BytesIO(json.dumps({"log": {"entries": [entry]}}).encode()), "a.har", actor=analyst)
        return [
            upload.raw,
            upload.recording,
            Occurrence.objects.get(id=report(api(), **body).json()["occurrence"]).content,
        ]

    going, staying = uploaded(hers), uploaded(anothers)

    erase(project, typed)

    assert [vault.unseal_many([each], bytes) != {} for each in (*going, *staying)] == [False] * 3 + [True] * 3
    assert report(api(), **hers).json()["error"] == "subject_suppressed"


def test_the_preview_counts_the_snapshots_that_the_receipt_lists(project, tmp_path):
    with seam.pinned(project.created_at - timedelta(days=1)):
        snapshot(tmp_path)
    Sealed.objects.filter(id=vault.seal(project, "note", "in a later snapshot").id)._raw_delete("default")
    snapshot(tmp_path)
    assert DataKey.objects.filter(makes_pseudonyms=False).exists()

    assert (
        previewed(project, "Ann Lee").preview["snapshots"] == len(erase(project, "Ann Lee").receipt["snapshots"]) == 1
    )


def test_a_search_in_parts_misses_nothing_whatever_the_workers_do(project, monkeypatch):
    monkeypatch.setattr(searching, "ROWS_IN_A_PART", 3)
    notes = [vault.seal(project, "note", "ann@corp.io" if number % 2 else "bob") for number in range(14)]
    work, parts = attempts.work, []

    def every_other_worker_dies(job_id):
        parts.append(job_id)
        if len(parts) % 2:
            work(job_id)
        else:
            Job.objects.filter(id=job_id).update(state=Job.State.RUNNING, due_at=seam.now())

    with mock.patch.object(attempts, "work", every_other_worker_dies):
        erase(project, "ann@corp.io")

    assert len(parts) > 5
    assert [state_of(note) for note in notes] == ["live", "erased"] * 7
    assert not SearchPart.objects.exists()
    assert not Job.objects.filter(kind=SEARCH_JOB).exists()
