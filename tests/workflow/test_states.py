"""Every move of an anomaly, from every state, through every entrance."""

import itertools

import pytest
from django.urls import reverse

from faultcap.importers.types import Failure
from investigations.anomalies import triage
from investigations.anomalies.models import Anomaly
from investigations.intake.reporting import report
from investigations.workflow.admission import admit
from investigations.workflow.models import Investigation
from tests.support.runs import chat_recipe
from tests.support.store import drain, signed_in

MOVES = ("admit", "dismiss", "resolve", "reopen", "merge", "unmerge")
OPEN = {"admit": "investigating", "dismiss": "dismissed", "resolve": "resolved"}
# The steps that lead to a state, and where each move goes from there. Any other is refused.
STATES = {
    "": OPEN | {"merge": "merged"},
    "resolve again": OPEN | {"merge": "merged"},
    "resolve": {"reopen": "untriaged", "merge": "merged"},
    "dismiss": {"reopen": "untriaged", "merge": "merged"},
    "resolve again dismiss": {"reopen": "regressed", "merge": "merged"},
    "merge": {"unmerge": "untriaged"},
    "dismiss merge": {"unmerge": "dismissed"},
    "admit": OPEN,
    "admit resolve": {"reopen": "investigating"},
    "admit dismiss": {"reopen": "investigating"},
    "admit resolve again": OPEN,
}
NUMBERS = itertools.count()


def reported_as(title, actor):
    return report(Failure(title=title, fingerprint=[title]), "ci", actor=actor).anomaly


def brought_to(steps, taker, actor, member_ids):
    title = f"bug {next(NUMBERS)}"
    id = reported_as(title, actor)
    ways = {
        "again": lambda: reported_as(title, actor),
        "admit": lambda: admit(id, actor=actor, member_ids=member_ids),
        "resolve": lambda: triage.resolve(id, actor=actor),
        "dismiss": lambda: triage.dismiss(id, "Noise", actor=actor),
        "merge": lambda: triage.merge([id], into=taker, actor=actor),
    }
    for step in steps.split():
        ways[step]()
    return id


def by_api(client, move, id, taker):
    route, body = (f"{taker}/merge", {"ids": [id]}) if move == "merge" else (f"{id}/{move}", {"reason": "Noise"})
    return client.post(f"anomalies/{route}", body if move in ("merge", "dismiss") else {})


def by_page(client, move, id, taker):
    if move == "merge":
        return by_inbox(client, move, id, taker)
    return client.post(f"/p/shop/anomalies/{id}/{move}", {"reason": "Noise"})


def by_inbox(client, move, id, taker):
    if move == "admit":
        return by_page(client, move, id, taker)
    ids = [taker, id] if move == "merge" else [id]
    return client.post("/p/shop/anomalies", {"action": move, "ids": ids, "reason": "Noise"})


def by_admin(client, move, id, taker):
    given = {"action": f"{move}_selected", "_selected_action": [taker, id] if move == "merge" else [id]}
    return client.post(reverse("admin:investigations_anomaly_changelist"), given | {"confirmed": 1, "reason": "Noise"})


@pytest.mark.parametrize("enter", [by_api, by_page, by_inbox, by_admin])
def test_each_entrance_makes_the_same_moves_and_a_non_member_makes_none(enter, member, api):
    insider, outsider, token = member(), member(), api()
    inside, outside = (token, api()) if enter is by_api else (signed_in(insider), signed_in(outsider))
    taker = reported_as("the one that others are merged into", insider)
    admit(taker, actor=insider, member_ids=[token.actor.id])

    def status(id):
        return Anomaly.objects.get(pk=id).status

    for steps, allowed in STATES.items():
        id = brought_to(steps, taker, insider, [token.actor.id])
        before = status(id)
        for move in MOVES:
            for client in [
                *([outside] if "admit" in steps or "merge" in steps else []),
                *([] if move in allowed else [inside]),
            ]:
                assert enter(client, move, id, taker).status_code in (302, 400, 409)
                assert status(id) == before, (steps, move)
        for move, after in allowed.items():
            id = brought_to(steps, taker, insider, [token.actor.id])
            assert enter(inside, move, id, taker).status_code < 400
            assert status(id) == after, (steps, move)


def test_a_non_member_is_told_to_ask_a_member(member):
    first, second, outsider = member(), member(), member()
    id = reported_as("bug", first)
    admit(id, actor=first, member_ids=[second.id])
    triage.dismiss(id, "Noise", actor=second)
    triage.reopen(id, actor=second)

    page = signed_in(outsider).get(f"/p/shop/anomalies/{id}").text

    assert f"Ask {first} to add you" in page
    assert [word for word in ("Dismiss", "Resolve", "Admit to") if word in page] == []


def test_an_anomaly_whose_investigation_is_erased_waits_again(reported, analyst, command):
    reported.do("/recipes", {"recipe": chat_recipe() | {"title": "As bob@corp.io saw it"}})

    assert command("erase", "--project", "shop", "--subject", "bob@corp.io", "--yes").code == 0

    assert not Investigation.objects.get().content.is_live
    assert reported.analyst.get(f"anomalies/{reported.anomaly}").json()["status"] == "untriaged"
    assert "Admit to investigation" in signed_in(analyst).get(f"/p/shop/anomalies/{reported.anomaly}").text
    assert admit(reported.anomaly, actor=analyst).content.is_live


def test_a_recipe_makes_one_case_which_takes_the_title_and_whose_retirement_undoes_the_promotion(recorded, approver):
    team, admin = recorded, signed_in(approver)
    team.do("/members", {"id": approver.id})
    team.analyst.post(f"anomalies/{team.anomaly}/rename", {"title": "A retry is stored twice"})
    team.do("/verify")

    def reproduce():
        team.do("/reproduce", {"build": "faulty", "repeat": 1, "recipe": chat_recipe()})
        drain()

    reproduce()
    listed = admin.get(reverse("admin:investigations_investigation_changelist"), {"q": "RETRY stor"}).text
    shown = admin.get(reverse("admin:investigations_investigation_change", args=[team.id])).text
    assert "A retry is stored twice" in listed
    assert ("Reproduction: met" in shown, "retry_of" in shown, "Sealed object" in shown) == (True, True, False)
    case = "regression-cases/" + team.do("/promote", by=team.approver)["id"]
    reproduce()
    assert team.refusal("/promote", by=team.approver) == (409, "already_promoted")
    labelled = team.analyst.get(case).json()
    assert (labelled["title"], "a-retry-is-stored" in labelled["name"]) == ("A retry is stored twice", False)
    renamed = team.approver.post(f"{case}/rename", {"title": "Stored twice"}).json()
    assert (renamed["title"], renamed["name"]) == ("Stored twice", labelled["name"])

    team.approver.post(f"{case}/retire")

    assert (team.get()["stage"], team.get()["regression_case"]) == ("reproduced", None)
    team.do("/promote", by=team.approver)
    assert team.get()["stage"] == "promoted"
